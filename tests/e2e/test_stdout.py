"""Readers of stdout and stderr that are slow, stop reading or exit."""
import os
import pty
import socket
import subprocess
import sys
import termios

import pytest

from command import join_lines, make_bodies

ECHO_WORKER = """
import json, sys
for message in map(json.loads, sys.stdin):
    print(json.dumps({"id": message["id"], "verdict": "done", "body": message["body"]}), flush=True)
"""

# Each prints a message's body as a line.
WORKFLOWS = {
    "print": [],
    "command": ["--", "sh", "-c", "cat; echo"],
    "worker": ["--worker", "--", sys.executable, "-S", "-c", ECHO_WORKER],
}
STALL_CAUSE = "the reader of stdout has stopped reading"


def open_channel(kind, directory):
    """Returns the descriptors of the read end and the write end."""
    if kind == "pipe":
        return os.pipe()
    if kind == "socket":
        return tuple(end.detach() for end in socket.socketpair())
    os.mkfifo(directory / "fifo")
    read_fd = os.open(directory / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(read_fd, True)
    return read_fd, os.open(directory / "fifo", os.O_WRONLY)


def start_listener(warren, queue, *words, channel="pipe", streams=("stdout",)):
    """Returns the listener and an unbuffered reader of `streams`."""
    read_fd, write_fd = open_channel(channel, warren.directory)
    listener = warren.listen(queue, "--attempts", 1, *words, **dict.fromkeys(streams, write_fd))
    os.close(write_fd)
    return listener, open(read_fd, "rb", buffering=0)


@pytest.mark.threads
@pytest.mark.parametrize("workflow, channel, read_count", [
    ("print", "pipe", 1), ("print", "pipe", 700), ("print", "fifo", 1), ("print", "socket", 1),
    ("command", "pipe", 3), ("worker", "pipe", 300),
])
def test_unread_lines_are_requeued(warren, amqp, queue, workflow, channel, read_count):
    bodies = make_bodies(2000)
    amqp.fill_queue(queue, *bodies)
    listener, reader = start_listener(warren, queue, *WORKFLOWS[workflow], channel=channel)
    with reader:
        lines = [reader.readline().strip() for _ in range(read_count)]
    assert "cannot write the output" in listener.wait(1).err
    listener.wait_until(lambda: amqp.count_consumers(queue) == 0)
    # Of a socket, a line that was read just before the close may come again.
    min_depth = len(bodies) - read_count
    remaining = amqp.consume_bodies(queue, min_depth) + amqp.consume_bodies(queue)
    assert set(lines + remaining) == set(bodies)
    assert channel != "pipe" or len(remaining) == min_depth
    assert "attempt" not in listener.err


def test_buffering_reader_consumes_only_lines_it_uses(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(1000))
    shell = warren.spawn("sh", "-c", f'warren listen --url "$BROKER_URL" --queue {queue} | head -5')
    assert shell.wait().lines == make_bodies(5)
    amqp.wait_for_idle_queue(queue, 995)


@pytest.mark.parametrize("workflow", WORKFLOWS)
def test_count_exits_after_reader_has_read_all_output(warren, amqp, queue, workflow):
    bodies = [b"a", b"b" * (3 << 20), b"c"]
    amqp.fill_queue(queue, *bodies, b"d")
    listener, reader = start_listener(warren, queue, "--count", 3, *WORKFLOWS[workflow])
    with reader:
        assert reader.readall() == join_lines(bodies)
    listener.wait()
    amqp.wait_for_idle_queue(queue, 1)


@pytest.mark.threads
@pytest.mark.parametrize("workflow", WORKFLOWS)
def test_stalled_reader_pauses_flow_and_consumes_no_attempt(warren, amqp, queue, workflow):
    bodies = [b"a" * (4 << 20), b"b"]
    amqp.fill_queue(queue, *bodies)
    timeout = ["--timeout", "2s"] if workflow == "command" else []
    listener, reader = start_listener(warren, queue, *timeout, *WORKFLOWS[workflow])
    with reader:
        listener.wait_for_health(503, f"listen input: paused: {STALL_CAUSE}")
        assert listener.get_metrics("state", 'state="paused"') == [1]
        assert f"paused: {STALL_CAUSE}" in listener.err
        with open(reader.fileno(), "rb", closefd=False) as buffered:
            assert buffered.read(len(join_lines(bodies))) == join_lines(bodies)
        listener.wait_for_health(200, "ready")
        listener.stop()
    amqp.wait_for_idle_queue(queue, 0)
    assert "attempt" not in listener.err


@pytest.mark.parametrize("workflow, streams", [
    ("print", ["stdout", "stderr"]), ("command", ["stdout"]),
])
def test_sigterm_does_not_wait_for_stalled_reader(warren, amqp, queue, workflow, streams):
    amqp.fill_queue(queue, bytes(4 << 20))
    listener, reader = start_listener(warren, queue, "--drain-timeout", "1h", *WORKFLOWS[workflow],
                                      streams=streams)
    with reader:
        listener.wait_for_health(503, STALL_CAUSE)
        listener.stop(1)
    amqp.wait_for_idle_queue(queue, 1)


def test_stalled_reader_of_stderr_is_reported_and_blocks_no_run(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(3))
    listener, reader = start_listener(warren, queue, "--", "sh",
                                      "-c", "head -c 7000000 /dev/zero >&2; cat; echo",
                                      streams=["stderr"])
    with reader:
        assert listener.wait_for_lines(3) == make_bodies(3)
        listener.wait_for_health(503, "the reader of stderr has stopped reading")
        log = warren.spawn("tr", "-d", "\\0", stdin=reader)
    listener.wait_for_health(200, "ready")
    listener.stop()
    assert b"bytes of the log, as stderr was not being read" in log.wait().out


def test_suspended_terminal_blocks_neither_healthz_nor_sigterm(warren, amqp, queue):
    terminal, line = pty.openpty()
    termios.tcflow(line, termios.TCOOFF)
    amqp.fill_queue(queue, b"work")
    listener = warren.listen(queue, stdout=line, stderr=line)
    listener.wait_for_health(503, STALL_CAUSE)
    listener.stop(1)
    amqp.wait_for_idle_queue(queue, 1)
    os.close(terminal)
    os.close(line)


@pytest.mark.parametrize("redirection, cause", [
    (">/dev/full", "No space left on device"), (">&-", "Bad file descriptor"),
])
def test_broken_stdout_consumes_no_attempt(warren, amqp, queue, redirection, cause):
    amqp.fill_queue(queue, *make_bodies(5))
    shell = warren.spawn("sh", "-c", f'exec warren listen --url "$BROKER_URL" --queue {queue} '
                                     f"--attempts 1 -- cat {redirection}")
    assert f"cannot write the output: {cause}" in shell.wait(1).err
    amqp.wait_for_idle_queue(queue, 5)


def test_full_output_file_consumes_no_attempt(warren, amqp, queue):
    amqp.fill_queue(queue, *[bytes(3000)] * 5)
    shell = warren.spawn("sh", "-c", f'ulimit -f 8; exec warren listen --url "$BROKER_URL" '
                                     f"--queue {queue} --attempts 1 -- cat")
    shell.wait_for_log("paused, and probing: cannot write to stdout: File too large").stop()
    amqp.wait_for_idle_queue(queue, 4)


def test_output_of_background_process_passes_through(warren, amqp, queue):
    amqp.fill_queue(queue, b"first", b"second")
    listener, reader = start_listener(warren, queue, "--", "sh", "-c", """
        if [ "$(cat)" = first ]; then (until [ -e go ]; do sleep 0.02; done; echo late) &
        else echo second; fi""")
    with reader:
        assert reader.readline() == b"second\n"
        warren.touch("go")
        assert reader.readline() == b"late\n"
        listener.stop()


def test_send_with_stalled_reader_of_replies_stops_on_signal(warren, queue):
    warren.listen(queue, script="cat").wait_until_ready()
    sender = warren.start("send", "--url", warren.url, "--queue", queue, "--request",
                          "--reply-timeout", "1m", input=bytes(4 << 20), stdout=subprocess.PIPE)
    sender.popen.stdout.read(1)
    assert STALL_CAUSE in sender.stop(1).err
    sender.popen.stdout.close()
