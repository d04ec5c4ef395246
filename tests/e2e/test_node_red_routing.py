"""Bindings, forwarded properties, replies and deferred messages in the Node-RED nodes."""
import pytest

from command import make_bodies
from node_red import LONG_TIMEOUT, Flow, assert_all_acknowledged, make_settings
from test_rpc import send_reply

pytest_plugins = ["node_red_fixtures"]
pytestmark = [pytest.mark.long, pytest.mark.xdist_group("node-red-routing")]


def edit_settings(node, **settings):
    edited = make_settings(settings)
    names = {setting["name"] for setting in edited}
    node["settings"] = [
        setting for setting in node["settings"] if setting["name"] not in names
    ] + edited


# ---- Bindings ----

def add_subscriber(flow, queue, exchange, keys, **settings):
    return flow.add_input(
        queue,
        flow.add_finish(),
        exchange=exchange,
        exchange_type="direct",
        routing_key=list(keys),
        **settings,
    )


def find_bound_keys(red, amqp, queue, exchange):
    """Stops the flows, and returns those of the keys a to e that reach `queue`."""
    red.deploy([])
    amqp.wait_for_idle_queue(queue, 0)
    for key in "abcde":
        amqp.publish(key, key.encode(), exchange=exchange)
    return b"".join(amqp.consume_bodies(queue)).decode()


def deploy_and_connect(red, flow, kind, *inputs):
    red.deploy(flow, kind)
    for node in inputs:
        red.wait_for_status(node, "green")


@pytest.mark.parametrize("kind", ["full", "nodes"])
def test_edit_removes_only_dropped_binding(red, flow, amqp, queue, exchange, kind):
    source = add_subscriber(flow, queue, exchange, "ab")
    deploy_and_connect(red, flow, "full", source)
    amqp.channel.queue_bind(queue, exchange, "e")
    edit_settings(flow[source], routing_key=["b", "c"])
    deploy_and_connect(red, flow, kind, source)
    red.wait_for_log("removed the binding")
    assert find_bound_keys(red, amqp, queue, exchange) == "bce"

    # The removal is not repeated once another program has made that binding.
    amqp.channel.queue_bind(queue, exchange, "a")
    deploy_and_connect(red, flow, "full", source)
    assert find_bound_keys(red, amqp, queue, exchange) == "abce"


def test_edit_during_outage_is_applied_after_crash(red, amqp, proxy, queue, exchange):
    flow = Flow(proxy.url)
    source = add_subscriber(flow, queue, exchange, "a")
    deploy_and_connect(red, flow, "full", source)
    proxy.refusing = True
    edit_settings(flow[source], routing_key="b")
    edit_settings(flow[flow.connection], url=f"localhost:{proxy.port}")
    red.deploy(flow).wait_for_status(source, "red disconnected")
    red.process.kill()
    proxy.heal()
    red.start().wait_for_status(source, "green")
    assert find_bound_keys(red, amqp, queue, exchange) == "b"


def test_binding_is_kept_while_another_node_declares_it(red, flow, amqp, queue, exchange):
    first, second, disabled, deleted = (add_subscriber(flow, queue, exchange, keys)
                                        for keys in ("acde", "b", "c", "d"))
    deploy_and_connect(red, flow, "full", first, second, disabled, deleted)
    edit_settings(flow[first], routing_key="b")
    edit_settings(flow[second], routing_key="a")
    flow[disabled]["d"] = True
    flow.nodes.remove(flow[deleted])
    deploy_and_connect(red, flow, "nodes", first, second)
    assert red.log.count("removed the binding") == 2
    assert find_bound_keys(red, amqp, queue, exchange) == "abc"


def test_pending_removal_is_cancelled_when_another_node_declares_binding(
        red, broker, amqp, proxy, queue, exchange):
    flow = Flow(proxy.url)
    first = add_subscriber(flow, queue, exchange, "a")
    deploy_and_connect(red, flow, "full", first)
    proxy.refusing = True
    edit_settings(flow[first], routing_key="b")
    red.deploy(flow).wait_for_status(first, "red disconnected")
    second = add_subscriber(flow, queue, exchange, "a", connection=flow.add_connection(broker.url))
    deploy_and_connect(red, flow, "nodes", second)
    proxy.heal()
    red.wait_for_status(first, "green")
    assert find_bound_keys(red, amqp, queue, exchange) == "ab"


# ---- Forwarding ----

@pytest.mark.parametrize("code", ["", "msg.routingKey += '.out';"], ids=["same key", "new key"])
def test_output_settings_override_received_values(red, flow, amqp, queue, code):
    amqp.fill_queue(queue, b"", delivery_mode=1, app_id="sender", type="order",
                    headers={"stage": "new", "route": {"hops": 1}, "trace": "t-1"})
    output = flow.add_output(
        flow.add_finish(),
        queue=queue + ".out",
        app_id="relay",
        header=["stage=after-${header.stage}", "route=none"],
    )
    flow.add_input(queue, flow.add_function(code + "return msg", output))
    red.deploy(flow)
    properties = amqp.consume(queue + ".out", 1)[0].properties
    assert (properties.delivery_mode, properties.app_id, properties.type) == (2, "relay", "order")
    assert properties.headers == {"stage": "after-new", "route": "none", "trace": "t-1"}


def test_values_set_by_flow_override_output_settings(red, flow, amqp, queue):
    amqp.fill_queue(queue, b"", app_id="sender",
                    headers={"stage": "new", "route": {"hops": 1}, "to": "a"})
    output = flow.add_output(
        flow.add_finish(),
        queue=queue + ".out",
        app_id="relay",
        type="${header.to}",
        header=["stage=relayed", "route=none"],
    )
    flow.add_input(queue, flow.add_function("""
        Object.assign(msg.properties, {appId: "flow", deliveryMode: 1});
        Object.assign(msg.properties.headers, {stage: "checked", to: "b"});
        msg.properties.headers.route.hops++;
        return msg""", output))
    red.deploy(flow)
    properties = amqp.consume(queue + ".out", 1)[0].properties
    assert (properties.delivery_mode, properties.app_id, properties.type) == (1, "flow", "b")
    assert properties.headers == {"stage": "checked", "route": {"hops": 2}, "to": "b"}


def test_forwarded_transient_reply_is_published_persistent(red, flow, amqp, queue):
    amqp.fill_queue(queue, b"question")
    flow.add_input(
        queue,
        flow.add_output(
            flow.add_output(flow.add_finish(), queue=queue + ".out"),
            queue=queue + ".calls",
            request="true",
            reply_timeout=LONG_TIMEOUT,
        ),
    )
    red.deploy(flow)
    request = amqp.consume(queue + ".calls", 1)[0].properties
    amqp.publish(request.reply_to, b"answer", correlation_id=request.correlation_id,
                 delivery_mode=1)
    response, = amqp.consume(queue + ".out", 1)
    assert (response.body, response.properties.delivery_mode) == (b"answer", 2)


# ---- Replies ----

@pytest.mark.parametrize("verdict, settings, expected", [
    ("done", {}, []), ("done", {"reply": "always"}, []), ("reply", {}, [b"text"]),
    ("reply", {"reply": "always"}, [b"", b"text"]), ("reply", {"reply": "never"}, [])])
def test_only_finish_node_with_reply_verdict_replies(
    red, flow, amqp, queue, verdict, settings, expected
):
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"", b"text", reply_to=queue + ".replies")
    flow.add_input(queue, flow.add_logger("msg.payload", flow.add_finish(verdict)), **settings)
    red.deploy(flow).wait_for_values(2)
    assert_all_acknowledged(red, amqp, queue)
    assert amqp.consume_bodies(queue + ".replies") == expected


def test_forwarding_flow_leaves_reply_to_next_consumer(red, flow, amqp, queue):
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"ping", reply_to=queue + ".replies", correlation_id="c-1")
    flow.add_input(queue, flow.add_output(flow.add_finish(), queue=queue + ".out"), reply="never")
    red.deploy(flow)
    send_reply(amqp, amqp.consume(queue + ".out", 1)[0], b"pong")
    assert_all_acknowledged(red, amqp, queue)
    assert amqp.consume_bodies(queue + ".replies") == [b"pong"]


# ---- Deferred messages ----

@pytest.mark.parametrize("concurrency", [1, 100])
def test_one_row_that_is_always_deferred_does_not_block_others(red, flow, amqp, queue, concurrency):
    amqp.fill_queue(queue, b"bad")
    insert = flow.add_function(
        "if (msg.payload === 'bad') throw 'constraint violated'; return msg",
        flow.add_logger("Number(msg.payload)", flow.add_finish()),
    )
    flow.add("catch", flow.add_finish("later"), scope=[insert])
    source = flow.add_input(queue, insert, attempts=1, retry_delay="10ms", concurrency=concurrency)
    red.deploy(flow).wait_for_status(source, "yellow paused")
    amqp.publish(queue, *make_bodies(300))
    assert sorted(red.wait_for_values(300)) == list(range(300))
    red.deploy([])
    assert amqp.consume_bodies(queue, 1) == [b"bad"]
