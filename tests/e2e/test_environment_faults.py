"""Environment faults are reported, and consume no attempts of a message."""
import pytest

import oauth
from amqp_client import AmqpClient
from broker import run_broker, wait_until
from command import Warren, http_get, make_bodies
from parking import list_parked_bodies, park


@pytest.mark.parametrize("flags", [[], ["--batch-size", 4, "--batch-wait", "50ms"],
                                   ["--order-by", "header.key"], ["--no-synchronous"]], ids=str)
def test_single_deferred_message_does_not_block_others(warren, amqp, queue, kind, flags):
    amqp.declare(queue, kind)
    for body in [b"bad-1", b"bad-2", b"bad-3", *make_bodies(5)]:
        amqp.publish(queue, body, headers={"key": body.decode()})
    listener = warren.listen(queue, *flags, "--attempts", 1, "--retry-delay", "20ms",
                             script="""input=$(cat)
        case $input in *bad-*) [ -e repaired ] || exit 75; esac
        echo "$input" | wc -l""")

    def count_done():
        return sum(int(line) for line in listener.lines)
    listener.wait_until(lambda: count_done() == 5, "the good messages")
    listener.wait_for_log("deferred while others succeed")
    listener.wait_for_health(200)
    warren.touch("repaired")
    listener.wait_until(lambda: count_done() == 8, "the deferred messages", 120)
    assert warren.list_failures(queue) == []


def test_probes_respect_order_by(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(3))
    listener = warren.listen(queue, "--order-by", "queue", "--retry-delay", "10ms",
                             script="cat; echo; exit 75")
    assert set(listener.wait_for_lines(5)) == {b"0"}


@pytest.mark.long
@pytest.mark.parametrize("flags, bad_count", [([], 80), (["--order-by", "queue"], 1)],
                         ids=["memory", "order"])
def test_input_blocked_by_failing_messages_reports_stall(warren, amqp, queue, flags, bad_count):
    amqp.fill_queue(queue, *[b"secret".ljust(1 << 20)] * bad_count, b"good")
    listener = warren.listen(queue, *flags, "--on-failure", "keep", "--max-retry-delay", "4s",
                             script="grep good || [ -e repaired ] || { echo secret >&2; exit 1; }")
    listener.wait_for_health(503, "stalled").wait_for_log("last failure: exit 1: secret")
    health = http_get(listener.metrics_port, "/healthz")[1]
    assert "stalled" in health and "secret" not in health
    warren.touch("repaired")
    assert listener.wait_for_lines(1) == [b"good"]
    listener.wait_for_health(200)


def test_output_without_permission_pauses_flow(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    amqp.declare(queue + ".out")
    flow = warren.write_flow({"queue": queue, "attempts": 1}, output={
        "queue": queue + ".out", "login": "read-only", "password": "secret-of-read-only"})
    host = warren.start_flows(flow).wait_for_state("paused")
    host.wait_for_health(503, "ACCESS_REFUSED")
    host.stop()
    amqp.wait_for_idle_queue(queue, 1)
    assert warren.list_failures(queue) == []


def test_full_output_queue_pauses_flow(warren, amqp, queue):
    amqp.declare(queue + ".out", max_length=2, overflow="reject-publish")
    amqp.fill_queue(queue, *make_bodies(6))
    flow = warren.write_flow({"queue": queue, "attempts": 1, "retry-delay": "20ms"},
                             output={"queue": queue + ".out"})
    warren.start_flows(flow).wait_for_state("paused")
    assert sorted(amqp.consume_bodies(queue + ".out", 6)) == make_bodies(6)
    assert warren.list_failures(queue) == []


@pytest.mark.parametrize("key", ["${header.key}", "denied.always"])
def test_topic_refusal_fails_message_only_if_key_depends_on_message(warren, amqp, queue, key):
    amqp.declare(queue)
    amqp.declare(queue + ".out")
    amqp.channel.queue_bind(queue + ".out", "amq.topic", f"allowed.{queue}")
    for word in "denied", "allowed":
        amqp.publish(queue, word.encode(), headers={"key": f"{word}.{queue}"})
    host = warren.start_flows(warren.write_flow({"queue": queue, "attempts": 1}, output={
        "exchange-type": "topic", "exchange": "amq.topic", "routing-key": key,
        "login": "topic-limited", "password": "secret-of-topic-limited"}))
    if key == "denied.always":
        host.wait_for_state("paused").stop()
        amqp.wait_for_idle_queue(queue, 2)
    else:
        assert set(amqp.consume_bodies(queue + ".out", 1)) == {b"allowed"}
        host.wait_for_metric("parked_total").stop()
        assert list_parked_bodies(warren, queue) == [b"denied"]


# ---- On a dedicated broker ----

@pytest.fixture(scope="module")
def own_broker():
    advanced = f"""
        {{rabbit, [{oauth.AUTH_BACKENDS},
                   {{quorum_relaxed_checks_on_redeclaration, true}},
                   {{channel_tick_interval, 200}}]}},
        {oauth.PLUGIN_CONFIG}"""
    with run_broker("consumer_timeout = 1500\n", advanced, oauth.PLUGIN) as broker:
        broker.ctl("set_policy", "limit", "^limit-", '{"delivery-limit": 2}')
        yield broker


@pytest.mark.long
@pytest.mark.xdist_group("own_broker")
class TestOnOwnBroker:
    @pytest.fixture
    def warren(self, tmp_path, own_broker):
        warren = Warren(tmp_path, own_broker.url)
        yield warren
        warren.finish()

    @pytest.fixture
    def amqp(self, own_broker):
        amqp = AmqpClient(own_broker.port)
        yield amqp
        amqp.close()

    def test_expired_token_of_output_is_looked_up_again(self, warren, amqp, queue):
        def store_token(lifetime):
            warren.run("credentials", "add", "token", "--login", "service",
                       input=oauth.create_token(lifetime))
        store_token(8)
        flow = warren.write_flow({"queue": queue, "attempts": 1},
                                 output={"queue": queue + ".out", "credential": "token"})
        host = warren.start_flows(flow).wait_until_ready()
        sent = []

        def publish_until_paused():
            sent.append(b"%d" % len(sent))
            amqp.publish(queue, sent[-1])
            return host.get_metrics("state", 'side="input",state="paused"') == [1]
        host.wait_until(publish_until_paused, "the token to expire")
        host.wait_for_health(503, "has expired")
        warren.run("credentials", "remove", "token")
        store_token(3600)
        host.wait_for_health(200)
        received = set()
        host.wait_until(lambda: received.update(amqp.consume_bodies(queue + ".out"))
                        or received == set(sent))
        assert warren.list_failures(queue) == []

    def test_consumer_timeouts_during_outage_delete_and_park_nothing(self, warren, amqp, queue):
        queue = "limit-" + queue
        amqp.declare(queue, "quorum", delivery_limit=4)
        amqp.publish(queue, *make_bodies(3))
        # The probes are slow, so that some are in progress when the broker closes the channel.
        listener = warren.listen(queue, "--count", 3, "--retry-delay", "10ms",
                                 script="[ -e up ] || { sleep 0.4; exit 75; }; cat; echo")
        listener.wait_for_log("listening on", 7, timeout=120)
        warren.touch("up")
        assert sorted(listener.wait().lines) == make_bodies(3)

    def test_run_beyond_the_consumer_timeout_is_parked_with_that_cause(self, warren, amqp, queue,
                                                                       kind):
        amqp.fill_queue(queue, b"slow", kind=kind)
        listener = warren.listen(queue, "--attempts", 2, script="sleep 2.5")
        listener.wait_for_metric("parked_total").stop()
        failure, = warren.list_failures(queue)
        assert failure["attempts"] == 2 and "consumer timeout" in failure["reason"]

    def test_quorum_queue_is_recognized_with_relaxed_redeclaration(self, warren, amqp, queue):
        queue = "limit-" + queue
        amqp.fill_queue(queue, b"work", kind="quorum")
        assert b"(quorum) exists" in warren.run("test", "--url", warren.url, "--queue", queue).out
        for _ in range(5):
            amqp.wait_for_idle_queue(queue, 1)
            warren.run("peek", "--url", warren.url, "--queue", queue, "--messages", 1)
        assert warren.listen(queue, "--count", 1).wait().lines == [b"work"]

    def test_restore_during_alarm_is_uncertain(self, warren, own_broker, amqp, queue):
        park(warren, amqp, queue, make_bodies(3)).stop()
        own_broker.ctl("set_vm_memory_high_watermark", "0.0000001")
        try:
            wait_until(lambda: "memory" in own_broker.ctl("eval", "rabbit_alarm:get_alarms()."),
                       "the alarm")
            restore = warren.run_failed("restore", queue, "--all", "--confirm-timeout", "1s",
                                        status=1)
        finally:
            own_broker.ctl("set_vm_memory_high_watermark", "0.5")
        assert restore.lines == [b"restored 0"] and "the outcome is uncertain" in restore.err
        assert list_parked_bodies(warren, queue) == make_bodies(3)

    def test_forwarded_transient_messages_survive_restart(self, warren, own_broker, amqp, queue):
        amqp.fill_queue(queue, *make_bodies(100), kind="quorum", delivery_mode=1)
        host = warren.start_flows(warren.write_flow({"queue": queue},
                                                    output={"queue": queue + ".out"}))
        amqp.wait_for_depth(queue + ".out", 100)
        host.stop()
        own_broker.ctl("eval", "rabbit:stop(), rabbit:start().")
        amqp.discard_connection()
        amqp.wait_for_depth(queue + ".out", 100)
