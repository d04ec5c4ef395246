"""The operator actions. Each returns a context manager for the injection of the round's fault.

Each calls `publish_backlog` once, at the point from which it needs messages in the input queue.
"""
from contextlib import contextmanager
from dataclasses import replace

from .scenario import FLOW_FILE, TIMEOUT
from .workflow import OUTAGE_FILE

LIST_ARGUMENTS = "failed", "list", FLOW_FILE, "--json"
RESTORE_ARGUMENTS = "failed", "restore", FLOW_FILE, "--all"
PEEK_COUNT = 10
PEEK_ARGUMENTS = "peek", FLOW_FILE, "--messages", PEEK_COUNT
# With the two concurrent calls, this exceeds the lower delivery limits.
REPEAT_COUNT = 3


def repeat_command(scenario, *arguments):
    for _ in range(REPEAT_COUNT):
        scenario.run_until_success(*arguments)


@contextmanager
def run_concurrently(scenario, *arguments):
    """Runs two instances of a subcommand during the block."""
    processes = [scenario.warren.start(*arguments) for _ in range(2)]
    yield
    for process in processes:
        scenario.run_until_success(*arguments, process=process)


def list_failures(scenario, publish_backlog):
    repeat_command(scenario, *LIST_ARGUMENTS)
    publish_backlog()
    return run_concurrently(scenario, *LIST_ARGUMENTS)


def peek_messages(scenario, publish_backlog):
    publish_backlog()
    repeat_command(scenario, *PEEK_ARGUMENTS)
    return run_concurrently(scenario, *PEEK_ARGUMENTS)


def restore_failures(scenario, publish_backlog):
    """The restored messages fail again, since the workflow is not yet repaired."""
    repeat_command(scenario, *RESTORE_ARGUMENTS)
    publish_backlog()
    return run_concurrently(scenario, *RESTORE_ARGUMENTS)


@contextmanager
def edit_and_restart(scenario, publish_backlog):
    """Applies one or more edits. The next round reverts them, which is another restart."""
    edits = [("hostname", "localhost"), ("concurrency", scenario.random.randint(2, 8)),
             ("is_synchronous", not scenario.settings.is_synchronous)]
    selected = scenario.random.sample(edits, scenario.random.randint(1, len(edits)))
    scenario.apply_settings(replace(scenario.settings, **dict(selected)))
    publish_backlog()
    yield


@contextmanager
def stop_during_outage(scenario, publish_backlog):
    """Sends SIGTERM to a host whose workflow defers every message, and starts it again."""
    outage_file = scenario.directory / OUTAGE_FILE
    with scenario.expect_log("paused"):
        outage_file.touch()
        publish_backlog()
    for _ in range(REPEAT_COUNT + 1):
        scenario.host.wait_for_state("paused", timeout=TIMEOUT).stop()
        scenario.start_host()
    depth = scenario.get_output_depth()
    outage_file.unlink()
    scenario.wait_for_output_depth(depth + 1)
    yield


ACTIONS = {
    "list": list_failures,
    "peek": peek_messages,
    "restore": restore_failures,
    "edit and restart": edit_and_restart,
    "stops during an outage": stop_during_outage,
}
RESTARTING_ACTIONS = {"edit and restart", "stops during an outage"}
