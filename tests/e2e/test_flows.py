"""Flows with an output, and the examples."""
import re

import pytest

from command import BUILD, ROOT, make_bodies


def test_result_keeps_correlation_id_and_empty_result_is_not_published(warren, amqp, queue):
    amqp.fill_queue(queue, b"skip", b"order", correlation_id="c-1", type="t",
                    headers={"region": "eu"})
    flow = warren.start_flows(warren.write_flow({"queue": queue}, "grep -v skip | tr a-z A-Z", {
        "queue": queue + ".out", "header": "from=${header.region}"}))
    result, = amqp.consume(queue + ".out", 1)
    flow.stop()
    assert (result.body, result.properties.correlation_id) == (b"ORDER\n", "c-1")
    assert (result.properties.type, result.properties.headers) == (None, {"from": "eu"})
    amqp.wait_for_idle_queue(queue, 0)
    assert amqp.get_depth(queue + ".out") == 0


def test_result_includes_output_of_child_after_command_exit(warren, amqp, queue):
    amqp.fill_queue(queue, b"")
    script = "(while kill -0 $$ 2>/dev/null; do sleep 0.02; done; printf late) & printf early-"
    warren.start_flows(warren.write_flow({"queue": queue}, script, {"queue": queue + ".out"}))
    assert amqp.consume_bodies(queue + ".out", 1) == [b"early-late"]


@pytest.mark.parametrize("key, expected", [(None, "in.key"), ("new.${routing-key}", "new.in.key")])
def test_forwarding_keeps_routing_key_unless_output_sets_it(warren, amqp, queue, exchange, key,
                                                            expected):
    output = {"exchange-type": "topic", "exchange": exchange, "queue": queue + ".out"}
    warren.start_flows(warren.write_flow({"exchange-type": "fanout", "exchange": exchange + ".in",
                                          "queue": queue}, output={**output, "routing-key": key}
                                         if key else output)).wait_until_ready()
    amqp.publish("in.key", b"", exchange=exchange + ".in")
    assert amqp.consume(queue + ".out", 1)[0].key == expected


@pytest.mark.threads
def test_forwarding_keeps_order(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(10000))
    flow = warren.start_flows(warren.write_flow({"queue": queue}, output={"queue": queue + ".out"}))
    assert amqp.consume_bodies(queue + ".out", 10000) == make_bodies(10000)
    flow.stop()
    amqp.wait_for_idle_queue(queue, 0)


def test_input_is_not_acknowledged_before_output_is_confirmed(warren, amqp, proxy, queue):
    flow = warren.start_flows(warren.write_flow({"queue": queue}, "cat; echo run >>runs",
                                                {"url": proxy.url, "queue": queue + ".out"}))
    flow.wait_until_ready()
    proxy.silence()
    amqp.publish(queue, b"first", b"second")
    flow.wait_until(lambda: len(warren.read_words("runs")) == 2, "the second run")
    flow.kill()
    amqp.wait_for_idle_queue(queue, 2)


def test_failed_publish_is_retried_without_running_command_again(warren, amqp, queue, exchange):
    amqp.fill_queue(queue, b"work")
    flow = warren.start_flows(warren.write_flow(
        {"queue": queue, "attempts": 100, "retry-delay": "50ms", "max-retry-delay": "200ms"},
        "cat; echo run >>runs", {"exchange-type": "fanout", "exchange": exchange}))
    flow.wait_for_metric("retried_total", 2)
    amqp.declare(queue + ".out")
    amqp.channel.queue_bind(queue + ".out", exchange)
    assert amqp.consume_bodies(queue + ".out", 1) == [b"work"]
    assert warren.read_words("runs") == ["run"]
    assert "attempt 2 of 100 failed, next in 100ms: output unroutable" in flow.stop().err


def test_output_redeclares_deleted_queue(warren, amqp, queue):
    warren.start_flows(warren.write_flow({"queue": queue},
                                         output={"queue": queue + ".out"})).wait_until_ready()
    amqp.channel.queue_delete(queue + ".out")
    amqp.publish(queue, b"work")
    assert amqp.consume_bodies(queue + ".out", 1) == [b"work"]


@pytest.mark.threads
def test_unavailable_output_consumes_no_attempts(warren, amqp, proxy, queue):
    flow = warren.start_flows(warren.write_flow(
        {"queue": queue, "attempts": 1}, "cat; echo run >>runs",
        {"url": proxy.url, "queue": queue + ".out", "confirm-timeout": "3s"})).wait_until_ready()
    proxy.refusing = True
    proxy.cut()
    flow.wait_for_state("disconnected", "output")
    amqp.publish(queue, *make_bodies(20))
    flow.wait_for_state("paused").wait_until(lambda: proxy.accepted > 6, "more attempts to connect")
    proxy.heal()
    # A result published just before confirm-timeout is uncertain, and so is published again.
    arrived = []
    flow.wait_until(lambda: arrived.extend(amqp.consume_bodies(queue + ".out"))
                    or len(set(arrived)) == 20)
    assert list(dict.fromkeys(arrived)) == make_bodies(20)
    assert len(warren.read_words("runs")) == 20 and amqp.get_depth(queue + ".failed") == 0


def test_flow_stops_cleanly_while_output_is_unavailable(warren, amqp, proxy, queue):
    flow = warren.start_flows("--drain-timeout", "1h", warren.write_flow({"queue": queue}, output={
        "url": proxy.url, "queue": queue + ".out", "confirm-timeout": "1h"})).wait_until_ready()
    proxy.silence()
    amqp.publish(queue, b"work")
    amqp.wait_for_depth(queue, 0)
    proxy.refusing = True
    proxy.cut()
    flow.wait_for_state("disconnected", "output").stop()
    amqp.wait_for_idle_queue(queue, 1)


def test_nothing_is_consumed_if_output_refuses_login(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    warren.run("run", warren.write_flow({"queue": queue}, output={"queue": "q", "password": "no"}),
               status=1)
    assert not amqp.consume(queue)[0].redelivered


def test_flows_run_concurrently_and_all_stop_if_one_fails(warren, amqp, queue):
    flows = [warren.write_flow({"queue": f"{queue}.{n}"}, name=f"flow{n}") for n in range(3)]
    host = warren.start_flows(*flows).wait_until_ready()
    for n in range(3):
        amqp.publish(f"{queue}.{n}", b"%d" % n)
    assert sorted(host.wait_for_lines(3)) == make_bodies(3)
    host.stop()
    broken = warren.write_flow({"queue": queue, "password": "wrong"}, name="broken")
    assert "broken: " in warren.run("run", *flows, broken, status=1).err


EXAMPLES = re.findall(r"## (\S+\.xml).*?```console\n(.*?)```",
                      (ROOT / "examples/README.md").read_text(), re.S)


def test_every_example_flow_is_documented():
    """orders.xml needs servers, and is run by test_order_pipeline.py."""
    assert {"orders.xml", *(name for name, _ in EXAMPLES)} == {
        path.name for path in ROOT.glob("examples/*.xml")}
    assert len(EXAMPLES) == 4


@pytest.mark.parametrize("name, session", EXAMPLES, ids=[name for name, _ in EXAMPLES])
def test_example_flow_produces_documented_output(warren, name, session):
    flow = warren.start_flows(ROOT / "examples" / name).wait_until_ready()
    *commands, expected = session.splitlines()
    output = [line for command in commands
              for line in warren.spawn("sh", "-c", command.removeprefix("$ ")).wait().lines]
    assert (output or flow.wait_for_lines(1)) == [expected.encode()]
    flow.stop()


def test_example_host_consumes_three_messages(warren, amqp):
    amqp.fill_queue("greetings", b"a", b"b", b"c", b"d")
    host = warren.spawn(BUILD / "examples/host", BUILD / "rabbitmq.so", warren.url)
    assert host.wait().lines == [b"a", b"b", b"c"]
    amqp.wait_for_idle_queue("greetings", 1)
