"""Tests that kill, block or reconfigure a broker. Each starts its own."""
import subprocess

import pytest

from amqp_client import AmqpClient
from broker import run_broker, run_cluster, wait_until
from command import Warren, block_until_file, make_bodies


@pytest.fixture
def broker(request):
    with run_broker(**getattr(request, "param", {})) as broker:
        yield broker


def remove_duplicates(bodies):
    return list(dict.fromkeys(bodies))


@pytest.mark.threads
def test_sender_keeps_order_across_broker_crash(warren, broker, amqp, queue):
    sender = warren.start("send", "--url", warren.url, "--queue", queue, "--lines",
                          "--confirm-timeout", "5m", stdin=subprocess.PIPE, bufsize=0)
    lines = [body + b"\n" for body in make_bodies(20000)]
    sender.popen.stdin.write(b"".join(lines[:10000]))
    wait_until(lambda: amqp.exists(queue) and amqp.get_depth(queue) > 0, "the first messages")
    broker.kill()
    broker.start()
    amqp.discard_connection()
    sender.popen.communicate(b"".join(lines[10000:]))
    assert "lost 127.0.0.1" in sender.wait().err
    assert remove_duplicates(amqp.consume_bodies(queue)) == make_bodies(20000)


def send_to_new_queue(warren, amqp, queue):
    warren.send(queue, "--queue-type", "quorum", input=b"kept")
    return queue


def declare_new_queue(warren, amqp, queue):
    warren.run("declare", "--url", warren.url, "--queue", queue, "--queue-type", "quorum")
    amqp.publish(queue + ".failed", b"kept")
    return queue + ".failed"


def park_in_new_queue(warren, amqp, queue):
    amqp.fill_queue(queue, b"kept", kind="quorum")
    warren.listen(queue, "--attempts", 1, script="false").wait_for_metric("parked_total").kill()
    return queue + ".failed"


@pytest.mark.parametrize("create_queue", [send_to_new_queue, declare_new_queue, park_in_new_queue])
def test_new_quorum_queue_survives_broker_crash(warren, broker, amqp, queue, create_queue):
    new_queue = create_queue(warren, amqp, queue)
    broker.kill()
    broker.start()
    amqp.discard_connection()
    amqp.wait_for_depth(new_queue, 1)
    assert amqp.consume_bodies(new_queue, 1) == [b"kept"]


def test_memory_alarm_is_reported_by_senders_and_does_not_stop_listeners(warren, broker, amqp,
                                                                         queue):
    amqp.fill_queue(queue, b"bad", *make_bodies(100))
    broker.ctl("set_vm_memory_high_watermark", "0.0000001")
    wait_until(lambda: "memory" in broker.ctl("eval", "rabbit_alarm:get_alarms()."), "the alarm")
    large_body = bytes(8 << 20)
    sent = warren.send(queue + ".out", "--confirm-timeout", "10s", input=large_body, status=1)
    assert "uncertain: the broker is blocking publishers: low on memory" in sent.err

    terminated_sender = warren.start("send", "--url", warren.url, "--queue", queue + ".out",
                                     input=large_body)
    terminated_sender.wait_for_log("blocking publishers").wait_until(
        lambda: terminated_sender.popen.terminate() or terminated_sender.popen.poll())
    assert "uncertain" in terminated_sender.err
    tested = warren.run("test", "--url", warren.url, "--queue", queue, "--output", status=1)
    assert b"blocking publishers" in tested.out

    listener = warren.listen(queue, "--attempts", 1, script="grep -v bad")
    assert listener.wait_for_lines(100) == make_bodies(100)
    blocked_sender = warren.start("send", "--url", warren.url, "--queue", queue + ".out",
                                  input=large_body)
    blocked_sender.wait_for_log("blocking publishers")
    broker.ctl("set_vm_memory_high_watermark", "0.5")
    blocked_sender.wait()
    listener.wait_for_metric("parked_total").stop()
    amqp.wait_for_idle_queue(queue, 0)


@pytest.mark.parametrize("broker", [{"config": "consumer_timeout = 4000\n",
                                     "advanced": "{rabbit, [{channel_tick_interval, 200}]}"}],
                         indirect=True)
def test_prefetched_messages_never_reach_consumer_timeout(warren, amqp, queue):
    amqp.declare(queue)
    listeners = [warren.listen(queue, script="sleep 1; cat; echo").wait_until_ready() for _ in "ab"]
    amqp.publish(queue, *make_bodies(16))
    listeners[0].wait_until(lambda: sum(len(listener.lines) for listener in listeners) == 16)
    assert all(6 <= len(listener.lines) <= 10 and "lost" not in listener.stop().err
               for listener in listeners)

    amqp.publish(queue, b"too slow")
    slow = warren.listen(queue, "--count", 1,
                         script=block_until_file("go")).wait_for_log("timed out")
    warren.touch("go")
    slow.wait()


def test_connections_are_named_and_prefetch_grows(warren, broker, amqp, queue):
    flow = warren.write_flow({"queue": queue}, output={"queue": queue + ".out"}, name="orders")
    host = warren.start_flows(flow).wait_until_ready()
    names = broker.ctl("list_connections", "client_properties")
    assert '"orders (input)"' in names and '"orders (output)"' in names

    def get_prefetch():
        """Returns 0 while the consumer is being replaced."""
        listed = broker.ctl("list_consumers", "prefetch_count").split()
        return max((int(word) for word in listed if word.isdigit()), default=0)

    def get_prefetch_after_backlog():
        warren.send(queue, "--lines", input=b"x\n" * 2000)
        return get_prefetch()
    assert get_prefetch() == 1
    # The final prefetch depends on the machine's speed, so the unit tests cover its value.
    host.wait_until(lambda: get_prefetch_after_backlog() > 8, "the prefetch to grow")


@pytest.mark.long
def test_memory_is_bounded_with_gigabyte_backlog(warren, amqp, queue):
    (warren.directory / "big").write_bytes(bytes(4 << 20))
    amqp.declare(queue)
    # Small messages raise the prefetch, which then applies to the large ones.
    warren.send(queue, "--lines", input=b"x\n" * 20000)
    warren.send(queue, *["big"] * 256)
    listener = warren.listen(queue, stdout=subprocess.PIPE)
    assert len(listener.popen.stdout.read(40000 + (20 << 20))) == 40000 + (20 << 20)
    listener.wait_until(lambda: amqp.get_depth(queue) >= 240, "the requeue")
    assert listener.read_status_field("VmHWM") < 200 << 10


@pytest.mark.long
def test_flow_survives_loss_of_quorum_leader(tmp_path, queue):
    with run_cluster(3) as nodes:
        warren = Warren(tmp_path, nodes[0].url)
        leader, survivor = AmqpClient(nodes[0].port), AmqpClient(nodes[2].port)
        leader.fill_queue(queue, *make_bodies(3000), kind="quorum")
        settings = {"url": [node.url for node in nodes], "queue-type": "quorum"}
        # With a fixed prefetch no consumer is replaced; the next test covers replacement.
        flow = warren.write_flow({**settings, "queue": queue, "prefetch": 50}, "cat",
                                 {**settings, "queue": queue + ".out"})
        try:
            hosts = [warren.start_flows(flow).wait_until_ready() for _ in "ab"]
            wait_until(lambda: survivor.get_depth(queue + ".out") > 300, "the first results")
            nodes[0].kill()
            hosts[0].wait_until(lambda: any(f"listening on {queue} at 127.0.0.1:{node.port}"
                                            in hosts[0].err for node in nodes[1:]), "a failover")
            seen = set()
            while len(seen) < 3000:
                seen.update(survivor.consume_bodies(queue + ".out", 3000 - len(seen)))
            assert seen == set(make_bodies(3000))
        finally:
            warren.finish()


@pytest.mark.long
def test_message_of_replaced_consumer_is_redelivered_after_node_restart(tmp_path, queue):
    with run_cluster(3) as nodes:
        warren = Warren(tmp_path, nodes[0].url)
        AmqpClient(nodes[2].port).fill_queue(queue, b"retried", b"passing", kind="quorum")
        try:
            listener = warren.listen(queue, "--retry-delay", "10m",
                                     script="[ -e repaired ] && cat && echo || grep passing")
            assert listener.wait_for_lines(1) == [b"passing"]
            nodes[0].kill()
            warren.touch("repaired")
            nodes[0].start()
            listener.wait_until(lambda: b"retried" in listener.lines, "the held message", 120)
        finally:
            warren.finish()


def test_busy_quorum_queue_is_not_reported_as_empty(warren, broker, amqp, queue):
    parking = queue + ".failed"
    amqp.declare(queue, "quorum")
    amqp.fill_queue(parking, *make_bodies(3), kind="quorum")
    process = f"whereis('%2F_{parking}')"
    broker.ctl("eval", f"sys:suspend({process}).")
    restoring = warren.start("failed", "restore", "--url", warren.url, "--queue", queue, "--all")
    for words in ["peek", "--queue", parking], ["failed", "list", "--queue", queue]:
        result = warren.run(*words, "--url", warren.url, "--confirm-timeout", "3s", status=1)
        assert f"{parking} is too busy to report its message count" in result.err
    broker.ctl("eval", f"sys:resume({process}).")
    assert restoring.wait().out == b"restored 3\n"


def test_unavailable_parking_queue_is_not_reported_as_empty(warren, broker, amqp, queue):
    warren.run("declare", "--url", warren.url, "--queue", queue, "--queue-type", "quorum")
    assert warren.list_failures(queue) == []
    amqp.publish(queue + ".failed", b"parked")
    broker.ctl("eval", f"ra:stop_server(quorum_queues, {{'%2F_{queue}.failed', node()}}).")
    for verb, *words in ["list"], ["restore", "--all"]:
        assert f"{queue}.failed is not available" in warren.run_failed(verb, queue, *words,
                                                                       status=1).err
