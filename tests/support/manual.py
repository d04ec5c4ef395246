"""Runs the commands that a page of the manual shows, in order, in one shell.

    ```sh           each line is a command that must succeed
    ```console      "$ " starts one, and the lines that follow are its stdout; "..." is anything
    ```xml NAME     any block with a name is saved as that file
"""
import os
import re
import signal
import uuid
from contextlib import suppress

from command import ROOT

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```$", re.M | re.S)
QUEUES = re.compile(r"\b(orders|invoices|numbers|welcome|ticks|scratch)\b")


def read_page(name, section=None):
    text = (ROOT / "docs" / name).read_text()
    return text.split(f"\n## {section}\n")[1].split("\n## ")[0] if section else text


def parse_commands(text):
    """Yields each command with its expected output lines, or None for an sh block."""
    for language, name, body in BLOCK.findall(text):
        if language == "sh" and not name:
            yield from ((line, None) for line in body.splitlines())
        if language == "console":
            for entry in re.split(r"^\$ ", body, flags=re.M)[1:]:
                command, *expected = entry.splitlines()
                yield command, expected


def is_output_matching(expected, actual):
    """If the last line of `expected` ends with "...", more lines may follow."""
    pattern = "\n".join(".*".join(map(re.escape, " ".join(line.split()).split("...")))
                        for line in expected)
    rest = r"(\n.*)*" if expected and expected[-1].endswith("...") else ""
    return re.fullmatch(pattern + rest,
                        "\n".join(" ".join(line.split()) for line in actual.splitlines()))


def run_page(warren, text, before="", env={}, timeout=300):
    """`before` is shell code that sets up the preconditions of the page."""
    tag = uuid.uuid4().hex[:8]  # the broker is shared, so each run gets its own queues
    text, before = (QUEUES.sub(rf"\g<1>{tag}", each) for each in (text, before))
    for _, name, body in BLOCK.findall(text):
        if name:
            (warren.directory / name).write_text(body)
    steps = list(parse_commands(text))
    assert steps, "the page shows no commands"
    # set -e would overlook a failure on the left of &&.
    script = f"set -e -x -o pipefail\n{before}\n" + "".join(
        f"{{ {command}\n}} >'{warren.directory}/{tag}-{number}'; [ $? = 0 ] || exit\n"
        for number, (command, _) in enumerate(steps))

    shell = warren.spawn("bash", "-c", script, env=env, start_new_session=True)
    try:
        shell.wait(timeout=timeout)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    for number, (command, expected) in enumerate(steps):
        actual = (warren.directory / f"{tag}-{number}").read_text()
        if expected is not None:
            assert is_output_matching(expected, actual), f"{command} printed:\n{actual}"
