"""Synchronous runs: verdicts, retries, timeouts, outputs and stopping."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from broker import wait_until
from command import block_until_file, make_bodies

SCRIPT_FAILING_ON_BAD = 'body=$(cat); echo "$body $WARREN_ATTEMPT"; [ "${body#bad}" = "$body" ]'


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split(") ")[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_message_is_not_acknowledged_while_its_command_runs(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    listener = warren.listen(queue, script=f"echo $$; {block_until_file('never')}")
    command = int(listener.wait_for_lines(1)[0])
    listener.kill()
    amqp.wait_for_idle_queue(queue, 1)
    wait_until(lambda: not is_alive(command), "the command to end with its host")


def test_message_is_not_acknowledged_if_signal_kills_command(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    listener = warren.listen(queue, script="kill -KILL $$").wait_for_metric("retried_total")
    assert "killed by signal 9" in listener.stop().err
    amqp.wait_for_idle_queue(queue, 1)


def test_command_that_cannot_be_started_loses_nothing(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    assert "no such file" in warren.listen(queue, "--", "./job").wait(2).err
    job = warren.directory / "job"
    job.write_bytes(b"#!/bin/sh\r\ncat\r\n")
    assert "not executable" in warren.listen(queue, "--", "./job").wait(2).err
    job.chmod(0o755)
    listener = warren.listen(queue, "--count", 1, "--attempts", 1, "--", "./job")
    listener.wait_for_state("paused")
    (warren.directory / "repaired").write_bytes(b"#!/bin/sh\ncat\n")
    (warren.directory / "repaired").chmod(0o755)
    os.replace(warren.directory / "repaired", job)
    assert listener.wait().out == b"work" and "paused, and probing: cannot start" in listener.err


@pytest.mark.threads
def test_failing_message_is_retried_five_times_without_blocking_others(warren, amqp, queue, kind):
    amqp.fill_queue(queue, b"bad", b"good", kind=kind)
    # Requests for metrics would count as wake-ups.
    listener = warren.listen(queue, metrics=False,
                             script=SCRIPT_FAILING_ON_BAD + " || { echo it is bad >&2; exit 3; }")
    amqp.wait_for_depth(queue + ".failed", 1)
    assert sorted(listener.lines) == [b"bad 1", b"bad 2", b"bad 3", b"bad 4", b"bad 5", b"good 1"]
    assert listener.lines[-1] == b"bad 5"
    assert re.findall(r"next in (\w+): exit 3: it is bad", listener.err) == ["1s", "2s", "4s", "8s"]
    assert listener.count_wakeups() < 1000
    assert f"parked in {queue}.failed" in listener.stop().err
    amqp.wait_for_idle_queue(queue, 0)
    assert amqp.consume_bodies(queue + ".failed") == [b"bad"]


@pytest.mark.parametrize("prefetch", ["auto", "2"])
def test_retries_get_extra_prefetch(warren, amqp, queue, kind, prefetch):
    amqp.fill_queue(queue, *[b"bad"] * 60, b"good", kind=kind)
    listener = warren.listen(queue, "--prefetch", prefetch, "--retry-delay", "1h",
                             script=SCRIPT_FAILING_ON_BAD)
    assert sorted(listener.wait_for_lines(61)) == [b"bad 1"] * 60 + [b"good 1"]
    listener.stop()
    amqp.wait_for_idle_queue(queue, 60)


def test_on_failure_keep_retries_at_max_retry_delay(warren, amqp, queue):
    amqp.fill_queue(queue, b"bad")
    listener = warren.listen(queue, "--on-failure", "keep", "--attempts", 2, "--retry-delay",
                             "10ms", "--max-retry-delay", "80ms", script=SCRIPT_FAILING_ON_BAD)
    listener.wait_for_log("attempt 6 failed; the message is kept, and tried again in 80ms").stop()
    amqp.wait_for_idle_queue(queue, 1)
    assert not amqp.exists(queue + ".failed")


def test_reject_sends_to_dead_letter_exchange(warren, amqp, queue):
    amqp.declare(queue + ".dead")
    amqp.declare(queue, dead_letter_exchange="", dead_letter_routing_key=queue + ".dead")
    amqp.publish(queue, b"bad")
    listener = warren.listen(queue, "--on-failure", "reject", "--attempts", 1,
                             script=SCRIPT_FAILING_ON_BAD)
    assert "rejected" in listener.wait_for_metric("rejected_total").stop().err
    assert amqp.consume_bodies(queue + ".dead", 1) == [b"bad"]


def test_user_without_parking_permission_is_warned_and_failures_stay_queued(warren, amqp, queue):
    amqp.fill_queue(queue, b"bad", kind="quorum")
    login = "--login", "no-configure", "--password", "secret-of-no-configure"
    tested = warren.run("test", "--url", warren.url, "--queue", queue, *login)
    assert b"at risk: a quorum queue deletes" in tested.out
    listener = warren.listen(queue, *login, "--attempts", 1, script=SCRIPT_FAILING_ON_BAD)
    listener.wait_for_log(
        "at risk: a quorum queue deletes").wait_for_log("the message is kept").stop()
    amqp.wait_for_idle_queue(queue, 1)


def test_message_that_parking_queue_refuses_is_kept(warren, amqp, queue):
    amqp.declare(queue + ".failed", max_length=0, overflow="reject-publish")
    amqp.fill_queue(queue, b"bad")
    listener = warren.listen(queue, "--attempts", 1, script=SCRIPT_FAILING_ON_BAD)
    listener.wait_for_log("cannot park").wait_for_log("the message is kept").stop()
    amqp.wait_for_idle_queue(queue, 1)


@pytest.mark.threads
def test_timeout_kills_whole_process_group(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    listener = warren.listen(queue, "--timeout", "2s", "--attempts", 1,
                             script="trap '' TERM; sleep 1000 & echo $!; wait")
    grandchild = int(listener.wait_for_lines(1)[0])
    listener.wait_for_metric("parked_total")
    wait_until(lambda: not is_alive(grandchild), "the command's child to end")
    assert "after 1 attempt: timed out after 2s" in listener.stop().err


def test_attempt_count_persists_across_reconnect(warren, amqp, proxy, queue):
    amqp.fill_queue(queue, b"bad")
    listener = warren.listen(queue, "--attempts", 3, "--retry-delay", "1h", url=proxy.url,
                             script=SCRIPT_FAILING_ON_BAD)
    for attempt in 1, 2:
        listener.wait_for_metric("retried_total", attempt)
        proxy.cut()
    assert listener.wait_for_metric("parked_total").lines == [b"bad 1", b"bad 2", b"bad 3"]


@pytest.mark.parametrize("seconds", [3, pytest.param(60, marks=pytest.mark.long)])
def test_later_verdict_pauses_probes_and_resumes(warren, amqp, queue, kind, seconds):
    amqp.fill_queue(queue, *make_bodies(200), kind=kind)
    listener = warren.listen(queue, "--attempts", 1, "--prefetch", 100, "--count", 200, script="""
        if [ -e up ]; then cat; echo; else cat >>probes; echo >>probes; exit 75; fi""")
    listener.wait_for_state("paused")
    end = time.monotonic() + seconds
    amqp.wait_for_depth(queue, 198)
    listener.wait_until(lambda: time.monotonic() > end, "the end of the outage", 120)
    warren.touch("up")
    assert sorted(listener.wait().lines) == sorted(make_bodies(200))
    assert warren.read_words("probes")[:2] == ["0", "0"] and len(warren.read_words("probes")) < 40
    assert listener.err.count("paused") == 1 and "paused, and probing: exit 75" in listener.err
    assert amqp.get_depth(queue + ".failed") == 0


def test_heartbeats_continue_during_long_run_and_on_idle_output(warren, amqp, proxy, queue):
    amqp.fill_queue(queue, b"work")
    settings = {"url": proxy.url, "heartbeat": "4s"}
    flow = warren.start_flows(warren.write_flow({"queue": queue, **settings},
                                                "echo run >>runs; sleep 20; cat",
                                                {"queue": queue + ".out", **settings}))
    assert amqp.consume_bodies(queue + ".out", 1) == [b"work"]
    flow.stop()
    assert (proxy.accepted, warren.read_words("runs")) == (2, ["run"])
    amqp.wait_for_idle_queue(queue, 0)


@pytest.mark.threads
def test_sigterm_completes_current_run_and_requeues_other_messages(warren, amqp, queue, kind):
    amqp.fill_queue(queue, *make_bodies(50), kind=kind)
    listener = warren.listen(queue, "--prefetch", 50, script=f"cat; echo; {block_until_file('go')}")
    listener.wait_for_lines(1)
    amqp.wait_for_depth(queue, 0)
    listener.popen.terminate()
    listener.wait_for_log("draining")
    warren.touch("go")
    assert listener.wait().lines == [b"0"]
    amqp.wait_for_idle_queue(queue, 49)
    assert sorted(amqp.consume_bodies(queue)) == sorted(make_bodies(50)[1:])


@pytest.mark.parametrize("flags", [["--drain-timeout", "1h"], ["--drain-timeout", "200ms"]])
def test_second_signal_or_drain_timeout_aborts_drain(warren, amqp, queue, flags):
    amqp.fill_queue(queue, b"work")
    listener = warren.listen(queue, *flags, script="sleep 1000 & echo $!; wait")
    grandchild = int(listener.wait_for_lines(1)[0])
    listener.popen.terminate()
    listener.wait_for_log("draining")
    if "1h" in flags:
        wait_until(lambda: listener.popen.send_signal(signal.SIGINT) or listener.popen.poll(),
                   "the listener to end")
    assert "unfinished messages: 1" in listener.wait(1).err
    amqp.wait_for_idle_queue(queue, 1)
    wait_until(lambda: not is_alive(grandchild), "the command's child to end")


def test_count_limits_number_of_runs(warren, amqp, queue, mode):
    amqp.fill_queue(queue, *make_bodies(1000))
    assert warren.listen(queue, mode, "--count", 300).wait().lines == make_bodies(300)
    amqp.wait_for_idle_queue(queue, 700)


def test_unprintable_message_stays_queued(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(5))
    with open("/dev/full", "wb") as full:
        assert "No space left" in warren.listen(queue, stdout=full).wait(1).err
    amqp.wait_for_idle_queue(queue, 5)


def test_listener_stops_while_stdout_reader_is_blocked(warren, amqp, queue):
    amqp.fill_queue(queue, bytes(1 << 20))
    listener = warren.listen(queue, "--drain-timeout", "0", stdout=subprocess.PIPE)
    listener.popen.stdout.read(1)
    listener.stop(1).popen.stdout.close()
    amqp.wait_for_idle_queue(queue, 1)


@pytest.mark.threads
def test_stop_with_no_ack_runs_every_delivered_message(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(20))
    listener = warren.listen(queue, "--no-ack", script=f"cat; echo; {block_until_file('go')}")
    listener.wait_for_lines(1)
    amqp.wait_for_depth(queue, 0)
    listener.popen.terminate()
    listener.wait_for_log("draining")
    warren.touch("go")
    assert listener.wait().lines == make_bodies(20)
    amqp.wait_for_idle_queue(queue, 0)


def test_command_inherits_only_standard_streams(warren, amqp, queue, mode):
    amqp.fill_queue(queue, b"")
    listener = warren.listen(queue, mode, "--count", 1,
                             script="ls /proc/$$/fd; grep SigIgn /proc/$$/status")
    *descriptors, ignored = listener.wait().lines
    assert descriptors == [b"0", b"1", b"2"]
    assert not int(ignored.split()[1], 16) & 1 << signal.SIGPIPE - 1
