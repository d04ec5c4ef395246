"""Asynchronous mode and its store."""
import random
import resource
import sqlite3
import stat

import pytest

from command import block_until_file, make_bodies

ASYNC = "--no-synchronous"


@pytest.mark.threads
def test_message_is_stored_before_ack_and_survives_crash(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(10))
    listener = warren.listen(queue, ASYNC, script=f"echo started; {block_until_file('never')}",
                             umask=0)
    listener.wait_for_lines(1)
    amqp.wait_for_depth(queue, 0)
    assert {stat.S_IMODE(path.stat().st_mode) for path in warren.home.iterdir()} == {0o600}
    listener.kill()
    restarted = warren.listen(queue, ASYNC)
    restarted.wait_until(lambda: set(restarted.lines) == set(make_bodies(10)), "every message")
    assert restarted.lines[0] == b"0"


def test_backlog_at_stop_is_logged_and_runs_after_restart(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(50))
    listener = warren.listen(queue, ASYNC, "--backlog", 10,
                             script=f"echo; {block_until_file('go')}")
    listener.wait_for_lines(1)
    listener.wait_until(lambda: "to run, from " + queue + " in / at " in (
        stderr := warren.run_failed("list", queue).err) and ": 10\n" in stderr, "a full backlog")
    listener.popen.terminate()
    listener.wait_for_log("draining")
    warren.touch("go")
    assert "have yet to run: 9" in listener.wait().err
    amqp.wait_for_idle_queue(queue, 40)
    assert warren.listen(queue, ASYNC, "--count", 9).wait().lines == make_bodies(10)[1:]


def test_second_host_takes_over_messages_in_shared_store(warren, amqp, queue):
    amqp.fill_queue(queue, b"first")
    first_host = warren.listen(queue, ASYNC, "--backlog", 1,
                               script=f"cat; echo; {block_until_file('never')}")
    first_host.wait_for_lines(1)
    second_host = warren.listen(queue, ASYNC).wait_until_ready()
    amqp.publish(queue, *[b"more"] * 20)
    assert set(second_host.wait_for_lines(10)) == {b"more"}
    first_host.kill()
    second_host.wait_until(lambda: b"first" in second_host.lines, "the takeover")


def test_restored_messages_run_once_among_several_hosts(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(300))
    warren.listen(queue, ASYNC, "--", "false").wait_for_metric("parked_total", 300).stop()
    hosts = [warren.listen(queue, ASYNC).wait_until_ready() for _ in range(3)]
    assert len(warren.run("failed", "list", "--json").records) == 300
    warren.run("failed", "restore", "--all")
    hosts[0].wait_until(lambda: sum(len(host.lines) for host in hosts) >= 300)
    assert sorted(line for host in hosts for line in host.stop().lines) == sorted(make_bodies(300))


def test_full_disk_loses_no_message_and_flow_resumes(warren, amqp, queue):
    bodies = [body.ljust(10000, b".") for body in make_bodies(200)]
    amqp.fill_queue(queue, *bodies)
    flow = warren.write_flow({"queue": queue, "synchronous": "false"},
                             output={"queue": queue + ".out"})
    limit = resource.RLIMIT_FSIZE
    host = warren.start_flows(
        flow, preexec_fn=lambda: resource.setrlimit(limit, (300000, resource.RLIM_INFINITY)))
    host.wait_for_state("paused")
    host.wait_until(lambda: amqp.get_depth(queue) > 50, "the requeue")
    resource.prlimit(host.pid, limit, (resource.RLIM_INFINITY,) * 2)
    assert sorted(amqp.consume_bodies(queue + ".out", 200)) == sorted(bodies)
    log = host.stop().err
    assert "cannot store messages: " in log and "store.db: disk I/O error: File too large" in log
    amqp.wait_for_idle_queue(queue, 0)


def test_store_shrinks_after_messages_are_deleted(warren, amqp, queue):
    amqp.fill_queue(queue, *[bytes(1 << 20)] * 30)
    warren.listen(queue, ASYNC, "--", "false").wait_for_metric("parked_total", 30).stop()
    assert (warren.home / "store.db").stat().st_size > 30 << 20
    warren.run_failed("delete", queue, "--all", "--yes")
    assert sum(path.stat().st_size for path in warren.home.iterdir()) < 2 << 20


def test_newer_or_damaged_store_is_reported_and_nothing_is_consumed(warren, amqp, queue):
    amqp.fill_queue(queue, b"first", b"second")
    warren.listen(queue, ASYNC, "--count", 1).wait()
    store = sqlite3.connect(warren.home / "store.db")
    assert store.execute("PRAGMA user_version").fetchall() == [(2,)]
    store.execute("PRAGMA user_version = 3")
    store.close()
    assert "from a newer warren" in warren.listen(queue, ASYNC).wait(1).err
    (warren.home / "store.db").write_text("this is no database" * 100)
    assert "not a database" in warren.listen(queue, ASYNC).wait(1).err
    amqp.wait_for_idle_queue(queue, 1)


@pytest.mark.long
def test_sigkill_at_random_points_loses_no_message(warren, amqp, queue, mode):
    generator = random.Random(mode)
    amqp.fill_queue(queue, *make_bodies(5000))
    script = 'read -r n; case $n in *00) exit 1;; esac; echo "$n" >>done'
    progress = 0
    while progress < 4500:
        listener = warren.listen(queue, mode, "--attempts", 1, script=script)
        target_count = progress + generator.randrange(1, 300)
        listener.wait_until(lambda: len(set(warren.read_words("done"))) >= target_count, "progress")
        listener.kill()
        progress = len(set(warren.read_words("done")))
    # Each remaining message is restorable, stored or queued.
    warren.run_failed("restore", queue, "--all")
    last_listener = warren.listen(queue, mode)
    last_listener.wait_until(lambda: {
        int(n) for n in warren.read_words("done") + last_listener.lines} == set(range(5000)))
