"""The environment of a run: $WARREN_FAILED, signals, and the limits on memory and descriptors."""
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from command import block_until_file, http_get, make_bodies


def limit_resource(kind, soft_limit):
    """Returns a function for `preexec_fn`."""
    return lambda: resource.setrlimit(kind, (soft_limit, resource.getrlimit(kind)[1]))


@pytest.mark.parametrize("script", [
    'exec 3>>audit.log 4>&3 5>&3; echo "2 bad" >>"$WARREN_FAILED"',
    'exec 3>&-; cd /; echo "2 bad" >"$WARREN_FAILED"',
    'echo "2 bad" >report; mv report "$WARREN_FAILED"',
    f"""{sys.executable} -S -c 'import subprocess
subprocess.run("echo 2 bad >$WARREN_FAILED", shell=True, close_fds=True)'""",
])
def test_warren_failed_does_not_depend_on_descriptors(warren, amqp, queue, script):
    (warren.directory / "tmp").mkdir()
    amqp.fill_queue(queue, *make_bodies(3))
    listener = warren.listen(queue, "--batch-size", 3, "--batch-wait", "1m", "--attempts", 1,
                             script=script, env={"TMPDIR": "tmp"})
    listener.wait_for_metric("parked_total").stop()
    failure, = warren.list_failures(queue)
    assert (failure["message"]["body"], failure["reason"]) == ("1", "bad")
    amqp.wait_for_idle_queue(queue, 0)
    assert not list((warren.directory / "tmp").iterdir())


def test_batch_that_deletes_warren_failed_is_not_acknowledged(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(2))
    listener = warren.listen(queue, "--batch-size", 2, "--attempts", 1,
                             script='echo 1 >"$WARREN_FAILED"; rm "$WARREN_FAILED"')
    listener.wait_for_metric("parked_total", 2).stop()
    assert "the command deleted the file $WARREN_FAILED" in listener.err


@pytest.mark.parametrize("subcommand", ["listen", "run"])
def test_sighup_drains(warren, amqp, queue, subcommand):
    amqp.fill_queue(queue, *make_bodies(5))
    script = f"cat; echo; {block_until_file('go')}"
    host = (warren.listen(queue, script=script) if subcommand == "listen"
            else warren.start_flows(warren.write_flow({"queue": queue}, script)))
    host.wait_for_lines(1)
    host.popen.send_signal(signal.SIGHUP)
    host.wait_for_log("draining")
    warren.touch("go")
    assert host.wait().lines == [b"0"]
    amqp.wait_for_idle_queue(queue, 4)


def test_sighup_makes_send_report_confirmed_count(warren, amqp, queue):
    sender = warren.start("send", "--url", warren.url, "--queue", queue, "--lines",
                          stdin=subprocess.PIPE, bufsize=0)
    with sender.popen.stdin as stdin:
        stdin.write(b"a\nb\n")
        amqp.wait_for_depth(queue, 2)
        sender.popen.send_signal(signal.SIGHUP)
        sender.wait(1)
    assert "stdin:3: nothing from here on was sent" in sender.err
    assert "2 confirmed" in sender.err


def test_ignored_sighup_stays_ignored_in_flow_and_its_commands(warren, amqp, queue):
    listener = warren.listen(queue, "--count", 1, script="kill -HUP $$; cat",
                             preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    listener.wait_until_ready().popen.send_signal(signal.SIGHUP)
    amqp.publish(queue, b"work")
    assert listener.wait().out == b"work"
    assert "draining" not in listener.err


# The sanitizers cannot run under an address limit.
@pytest.mark.long
@pytest.mark.parametrize("script, expected, depth", [
    ("exec yes", "after 1 attempt: its output is above the limit of 512 MiB", 0),
    ("exec head -c 500M /dev/zero", "paused, and probing: out of memory", 1),
])
def test_output_beyond_address_limit_does_not_abort(warren, amqp, queue, script, expected, depth):
    amqp.fill_queue(queue, b"work")
    flow = warren.write_flow({"queue": queue, "attempts": 1, "retry-delay": "1m",
                              "max-retry-delay": "1m"}, script, {"queue": queue + ".out"})
    host = warren.start_flows(flow, metrics=False,
                              preexec_fn=limit_resource(resource.RLIMIT_AS, 900 << 20))
    host.wait_for_log(expected).stop()
    amqp.wait_for_idle_queue(queue, depth)


def test_flows_exceed_soft_descriptor_limit_and_commands_keep_it(warren, amqp, queue):
    flows = [warren.write_flow({"queue": queue}, "ulimit -n", name=f"flow-{n}") for n in range(12)]
    amqp.fill_queue(queue, b"work")
    host = warren.start_flows(*flows, preexec_fn=limit_resource(resource.RLIMIT_NOFILE, 32))
    assert host.wait_until_ready().wait_for_lines(1) == [b"32"]
    host.stop()


@pytest.mark.long
def test_descriptor_exhaustion_pauses_flow_with_cause(warren, amqp, queue):
    listener = warren.listen(queue, "--attempts", 1, "--count", 1, script="cat")
    # Until the limit is reached, an HTTP request would change which descriptors are in use.
    listener.wait_for_log("listening")
    limits = resource.prlimit(listener.pid, resource.RLIMIT_NOFILE)
    used = {int(path.name) for path in Path(f"/proc/{listener.pid}/fd").iterdir()}
    first_free = min(set(range(len(used) + 1)) - used)
    resource.prlimit(listener.pid, resource.RLIMIT_NOFILE, (first_free, limits[1]))
    amqp.publish(queue, b"work")
    listener.wait_for_log("Too many open files")
    status, body = http_get(listener.metrics_port, "/healthz")
    assert status == 503 and "paused: cannot start" in body and "Too many open files" in body
    resource.prlimit(listener.pid, resource.RLIMIT_NOFILE, limits)
    assert listener.wait().out == b"work"
