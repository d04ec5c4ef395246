"""Lost connections and queues, the prefetch, and the metrics."""
import json
import subprocess
import time

import pytest

from broker import reserve_port
from command import ROOT, block_until_file, http_get, make_bodies


@pytest.mark.parametrize("seconds", [2, pytest.param(120, marks=pytest.mark.long)])
def test_listener_retries_unavailable_broker_and_logs_once(warren, amqp, proxy, queue, seconds):
    proxy.refusing = True
    listener = warren.listen(queue, url=proxy.url).wait_for_state("disconnected")
    end = time.monotonic() + seconds
    listener.wait_until(lambda: time.monotonic() > end and proxy.accepted > 2,
                        "the end of the outage", 180)
    assert seconds / 6 < proxy.accepted < 10 + seconds
    proxy.heal()
    listener.wait_until_ready()
    amqp.publish(queue, b"work")
    assert listener.wait_for_lines(1) == [b"work"]
    # A refusal reaches the client as a close or as a reset.
    assert len(listener.err.splitlines()) <= 3 and "trying again" in listener.err


def test_connection_loss_is_fatal_without_reconnect(warren, proxy, queue):
    listener = warren.listen(queue, "--no-reconnect", url=proxy.url).wait_until_ready()
    proxy.cut()
    assert "lost 127.0.0.1" in listener.wait(1).err


@pytest.mark.parametrize("silent", [False, True])
def test_second_node_is_used_if_first_is_unavailable(warren, amqp, proxy, queue, silent):
    proxy.silence()
    first = proxy.url if silent else f"amqp://127.0.0.1:{reserve_port()}"
    warren.run("send", "--url", first, "--url", warren.url, "--queue", queue, input=b"work")
    assert amqp.consume_bodies(queue) == [b"work"]


@pytest.mark.threads
def test_heartbeat_timeout_reconnects_and_redeclares_topology(warren, amqp, proxy, queue, exchange):
    listener = warren.listen(queue, "--heartbeat", "2s", "--connect-timeout", "3s",
                             "--exchange-type", "fanout", "--exchange", exchange,
                             url=proxy.url).wait_until_ready()
    proxy.silence()
    amqp.channel.queue_delete(queue)
    amqp.channel.exchange_delete(exchange)
    listener.wait_for_state("disconnected").wait_for_log("silent for 4s")
    proxy.heal()
    listener.wait_for_reconnect()
    amqp.publish("", b"work", exchange=exchange)
    assert listener.wait_for_lines(1) == [b"work"]


def test_listener_resumes_after_queue_deletion(warren, amqp, queue, kind):
    amqp.declare(queue, kind)
    listener = warren.listen(queue).wait_until_ready()
    amqp.channel.queue_delete(queue)
    listener.wait_for_reconnect().wait_for_log("was deleted")
    amqp.fill_queue(queue, b"work", kind=kind)
    assert listener.wait_for_lines(1) == [b"work"]


@pytest.mark.threads
def test_run_that_outlives_its_connection_acknowledges_nothing(warren, amqp, proxy, queue):
    amqp.fill_queue(queue, b"slow", b"other")
    listener = warren.listen(queue, url=proxy.url, script=f"""
        body=$(cat); echo "start $body"; {block_until_file("$body")}
        rm "$body"; echo "end $body" """)
    listener.wait_for_lines(1)
    proxy.refusing = True
    proxy.cut()
    amqp.wait_for_idle_queue(queue, 2)
    # The order is swapped, so that the old tag now belongs to the other message.
    amqp.publish(queue, *amqp.consume_bodies(queue, 1))
    proxy.heal()
    listener.wait_for_reconnect()
    amqp.wait_for_depth(queue, 1)
    warren.touch("slow")
    assert listener.wait_for_lines(3) == [b"start slow", b"end slow", b"start other"]
    listener.kill()
    amqp.wait_for_idle_queue(queue, 2)


def test_slow_workflow_prefetches_only_running_message(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(20))
    listener = warren.listen(
        queue, script=f'n=$(cat); echo "$n"; sleep 0.3; [ "$n" != 3 ] || {block_until_file("go")}')
    listener.wait_for_lines(4)
    assert amqp.get_depth(queue) == 16


def test_prefetched_messages_are_requeued_when_workflow_slows(warren, amqp, queue, kind):
    amqp.fill_queue(queue, *[b"fast"] * 300, b"slow", kind=kind)
    listener = warren.listen(
        queue, script=f'read -r n; [ "$n" != slow ] || {{ echo; {block_until_file("go")}; }}')
    listener.wait_for_lines(1)
    amqp.publish(queue, *[b"rest"] * 3000)
    listener.wait_until(lambda: amqp.get_depth(queue) >= 2999, "the requeue")


def test_requeued_messages_keep_their_order(warren, amqp, queue):
    warren.spawn("cc", "-shared", "-fPIC", "-o", "slow_send.so",
                 ROOT / "tests/plugins/slow_send.c").wait()
    amqp.fill_queue(queue, *[b"fast"] * 50, b"slow")
    listener = warren.listen(
        queue, script=f'read -r n; echo "$n"; [ "$n" != slow ] || {block_until_file("go")}',
        env={"LD_PRELOAD": "./slow_send.so", "ASAN_OPTIONS": "verify_asan_link_order=0"})
    listener.wait_for_lines(51)
    amqp.publish(queue, *make_bodies(3000))
    listener.wait_until(lambda: amqp.get_depth(queue) >= 2999, "the requeue")
    warren.touch("go")
    assert listener.wait_for_lines(71)[51:71] == make_bodies(20)


def test_single_active_consumer_fails_over_in_order(warren, amqp, queue, kind):
    flags = "--queue-type", kind, "--queue-argument", "x-single-active-consumer=true"
    first = warren.listen(queue, *flags).wait_until_ready()
    second = warren.listen(queue).wait_until_ready()
    amqp.publish(queue, *make_bodies(500))
    assert first.wait_for_lines(500) == make_bodies(500) and second.lines == []
    first.stop()
    amqp.publish(queue, b"after")
    assert second.wait_for_lines(1) == [b"after"]


@pytest.mark.threads
def test_metrics_count_messages_and_healthz_reflects_connection(warren, amqp, proxy, queue):
    amqp.fill_queue(queue, b"good", b"bad", b"good", b"slow")
    flow = warren.write_flow(
        {"url": proxy.url, "queue": queue, "attempts": 2, "retry-delay": "1ms"},
        f'read -r n; [ "$n" != slow ] || {{ touch held; {block_until_file("go")}; }}\n'
        'echo; [ "$n" != bad ]', {"queue": queue + ".out"}, name="a-b")
    host = warren.start_flows(flow, "--log-format", "json").wait_until_ready()
    port = host.metrics_port

    def get_metric(name, side="input"):
        value, = host.get_metrics(name, f'flow="a-b",side="{side}"')
        return value

    host.wait_until(lambda: (warren.directory / "held").exists()
                    and get_metric("oldest_unfinished_seconds") > 0.2)
    warren.touch("go")
    host.wait_until(lambda: (get_metric("done_total"), get_metric("parked_total")) == (3, 1),
                    "the counts")
    assert (get_metric("retried_total"), get_metric("run_seconds_count"),
            get_metric("unfinished")) == (1, 5, 0)
    assert get_metric("received_total") >= 4 and get_metric("confirmed_total", "output") == 3
    assert http_get(port, "/healthz") == (200, "a-b input: ready\na-b output: ready\n")
    assert http_get(port, "/other")[0] == 404

    proxy.refusing = True
    proxy.cut()
    host.wait_for_health(503)
    proxy.heal()
    host.wait_for_health(200)
    assert get_metric("reconnects_total") == 1
    records = [json.loads(line) for line in host.stop().err.splitlines()]
    assert {record["level"] for record in records} == {"info", "warning", "error"}
    assert all(record["time"] and record["message"] for record in records)


@pytest.mark.long
def test_memory_is_bounded_over_million_publishes(warren, amqp, queue, exchange):
    sender = warren.start("send", "--url", warren.url, "--exchange-type", "fanout", "--exchange",
                          exchange, "--no-mandatory", "--lines", stdin=subprocess.PIPE)
    for _ in range(1000):
        sender.popen.stdin.write((b"x" * 255 + b"\n") * 1000)
    assert sender.read_status_field("VmHWM") < 25 << 10
    sender.popen.stdin.close()
    sender.wait()
