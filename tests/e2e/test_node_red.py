"""The Node-RED nodes, in one shared Node-RED to which each test deploys its own flow."""
import json
import struct

import pytest

from amqp_client import RawHeaders, encode_table, prefix_length
from certificates import PASSPHRASE
from command import ROOT, make_bodies
from node_red import LONG_TIMEOUT, Flow, assert_all_acknowledged, make_settings, run_node_red
from test_rpc import send_reply

pytest_plugins = ["node_red_fixtures"]
pytestmark = [pytest.mark.long, pytest.mark.xdist_group("node-red")]


@pytest.fixture(scope="module")
def shared_red(tmp_path_factory):
    with run_node_red(tmp_path_factory, {"BOBS_PASSWORD": "secret-of-bob"}) as red:
        yield red


def wait_for_failure_reasons(warren, amqp, queue, count=1):
    """Waits until `count` messages are parked, and returns their failure reasons."""
    amqp.wait_for_depth(queue + ".failed", count)
    return [failure["reason"] for failure in warren.list_failures(queue)]


# ---- Messages ----

def test_message_has_amqplib_structure(red, flow, amqp, queue):
    amqp.fill_queue(queue, "grüß".encode(), content_type="text/plain", correlation_id="c-1",
                    timestamp=99,
                    headers={"n": -5, "list": [True, None], "__proto__": {"a": "b"}})
    flow.add_input(queue, flow.add_logger("msg", flow.add_finish()))
    msg, = red.deploy(flow).wait_for_values(1)
    assert {key: msg[key] for key in msg if key[0] != "_"} == {
        "payload": "grüß", "routingKey": queue, "attempt": 1,
        "fields": {"exchange": "", "routingKey": queue, "redelivered": False},
        "properties": {"contentType": "text/plain", "correlationId": "c-1", "timestamp": 99,
                       "deliveryMode": 2,
                       "headers": {"n": -5, "list": [True, None], "__proto__": {"a": "b"}}}}
    assert_all_acknowledged(red, amqp, queue)


@pytest.mark.parametrize("format", ["auto", "buffer"])
def test_bodies_pass_through_intact(red, flow, amqp, queue, format):
    bodies = [b"", bytes(range(256)), b"9007199254740993", b"1.10", b"\xef\xbb\xbfa\0b",
              b"\xed\xa0\x80", b"x" * (5 << 20)]
    amqp.fill_queue(queue, *bodies)
    flow.add_input(queue, flow.add_output(flow.add_finish(), queue=queue + ".out"), format=format)
    red.deploy(flow)
    assert amqp.consume_bodies(queue + ".out", len(bodies)) == bodies
    assert_all_acknowledged(red, amqp, queue)


def test_header_values_pass_through(red, flow, amqp, queue):
    deep = b"V"
    for _ in range(63):
        deep = b"A" + prefix_length(deep)
    headers = RawHeaders(encode_table(*sorted([  # as RabbitMQ 4 does
        (b"big", b"l" + struct.pack(">q", -2**63)), (b"real", b"d" + struct.pack(">d", 0.1)),
        (b"time", b"T" + struct.pack(">Q", 7)), (b"price", b"D\x02" + struct.pack(">I", 110)),
        (b"raw", b"x" + prefix_length(b"\xff")), (b"text", b"S" + prefix_length(b"a\0b")),
        (b"deep", deep)])))
    amqp.fill_queue(queue, b"", properties=headers)
    flow.add_input(queue, flow.add_output(flow.add_finish(), queue=queue + ".out"))
    red.deploy(flow)
    assert amqp.consume(queue + ".out", 1)[0].properties.encoded == headers.encoded


def test_message_overrides_output_settings_without_affecting_next(red, flow, amqp, queue):
    amqp.declare(queue + ".other")
    amqp.fill_queue(queue, b"")
    output = flow.add_output(
        flow.add_finish(), queue=queue + ".out", app_id="flow", header=["fixed=a", "level:=5"]
    )
    flow.add_input(queue, flow.add_function("""return [[
        {payload: {n: 1}, routingKey: msg.routingKey + ".other",
         properties: {appId: "own", headers: {fixed: "b", at: new Date(5000)}}},
        {payload: "plain"}]]""", output))
    red.deploy(flow)
    (first,), (second,) = amqp.consume(queue + ".other", 1), amqp.consume(queue + ".out", 1)
    assert (first.body, first.properties.content_type) == (b'{"n":1}', "application/json")
    assert (first.properties.app_id, first.properties.headers["fixed"]) == ("own", "b")
    assert first.properties.headers["at"].second == 5
    assert (second.body, second.properties.content_type) == (b"plain", None)
    assert (second.properties.app_id, second.properties.headers) == (
        "flow", {"fixed": "a", "level": 5})


def test_json_format_parses_bodies_and_bisects_batch_with_invalid_body(
        red, flow, warren, amqp, queue):
    amqp.fill_queue(queue, b'{"n": 1}', b"{oops", b"[2]")
    flow.add_input(
        queue,
        flow.add_logger("[msg.payload, msg.batch[0].routingKey]", flow.add_finish()),
        format="json",
        batch_size=3,
        attempts=1,
    )
    red.deploy(flow)
    assert wait_for_failure_reasons(warren, amqp, queue)[0].startswith("the body is not JSON")
    assert sorted(red.wait_for_values(2), key=str) == [[[[2]], queue], [[{"n": 1}], queue]]


def test_invalid_outgoing_message_fails_with_cause(red, flow, warren, amqp, queue):
    causes = {"delete msg.payload": "msg.payload is missing",
              "msg.properties = 5": "msg.properties must be an object",
              "msg.properties.colour = 'red'": '"colour" is not a message property',
              "msg.properties.headers.self = msg.properties.headers": "nested more than 64 deep",
              "msg.properties.headers.n = {'!': 'int8', value: 300}": "refused"}
    amqp.fill_queue(queue, *make_bodies(len(causes)), b"good")
    code = "".join(f"if (msg.payload === '{n}') {mutation};" for n, mutation in enumerate(causes))
    flow.add_input(queue, flow.add_function(code + "return msg", flow.add_output(
        flow.add_finish(), queue=queue + ".out")), attempts=1, concurrency=1)
    red.deploy(flow)
    for reason, cause in zip(
        wait_for_failure_reasons(warren, amqp, queue, len(causes)), causes.values()
    ):
        assert cause in reason
    assert amqp.consume_bodies(queue + ".out", 1) == [b"good"]


# ---- Failures ----

@pytest.mark.parametrize("code", [
    "throw new Error('no stock')",
    "node.error('no stock', msg); return msg",
    "node.error('no stock'); return msg",
    "await new Promise((resolve) => setTimeout(resolve)); node.error('no stock'); return msg",
])
def test_error_fails_run_without_catch_node(red, flow, warren, amqp, queue, code):
    amqp.fill_queue(queue, b"bad")
    source = flow.add_input(queue, flow.add_logger("msg.attempt", flow.add_function(
        code, flow.add_finish(), name="order")), attempts=2, retry_delay="1ms")
    red.deploy(flow)
    assert wait_for_failure_reasons(warren, amqp, queue) == ['function "order": no stock']
    assert red.wait_for_values(2) == [1, 2]
    red.wait_for_status(source, 'yellow failed: function "order": no stock')


def test_parked_message_is_restored_by_cli(red, flow, warren, amqp, queue):
    amqp.fill_queue(queue, b"bad", b"good")
    flow.add("catch", flow.add_finish())
    check = flow.add_function(
        "if (msg.payload === 'bad' && !flow.get('open')) throw 'no'; return msg",
        flow.add_logger("msg.payload", flow.add_finish()),
    )
    source, opener = flow.add_input(queue, check, attempts=1), flow.add_gate_opener()
    red.deploy(flow)
    assert len(wait_for_failure_reasons(warren, amqp, queue)) == 1 and red.wait_for_values(1) == [
        "good"
    ]
    red.inject(opener)
    warren.run_failed("restore", queue, "--all")
    assert red.wait_for_values(2) == ["good", "bad"]
    red.wait_for_status(source, "green connected")
    assert_all_acknowledged(red, amqp, queue)


def test_unfinished_run_times_out_and_names_last_node(red, flow, warren, amqp, queue):
    amqp.fill_queue(queue, b"dropped")
    flow.add_input(
        queue,
        flow.add_function("return null", flow.add_finish(), name="filter"),
        timeout="1s",
        attempts=1,
    )
    red.deploy(flow)
    reason, = wait_for_failure_reasons(warren, amqp, queue)
    assert reason.startswith("timed out after 1s") and 'function "filter"' in reason


def test_branch_failure_after_finish_node_fails_run(red, flow, warren, amqp, queue):
    amqp.fill_queue(queue, b"both")
    slow = flow.add_gate(flow.add_function("throw 'too late'"))
    flow.add_input(queue, flow.add_logger("'finishing'", flow.add_finish()), slow, attempts=1)
    opener = flow.add_gate_opener()
    red.deploy(flow).wait_for_log("blocked at gate").wait_for_values(1)
    red.inject(opener)
    assert wait_for_failure_reasons(warren, amqp, queue)[0].endswith("too late")


def test_failure_of_one_split_part_fails_run(red, flow, warren, amqp, queue):
    amqp.fill_queue(queue, b"4\n5", b"1\nbad\n3")
    last = flow.add_function("""
        if (msg.payload !== "bad") return {payload: msg.payload};
        await new Promise((resolve) => setTimeout(resolve, 50));
        throw "a bad part" """, flow.add_finish())
    flow.add_input(
        queue,
        flow.add_function("return {payload: msg.payload}", flow.add("split", last)),
        attempts=1,
    )
    red.deploy(flow)
    assert wait_for_failure_reasons(warren, amqp, queue)[0].endswith("a bad part")
    red.deploy([])
    amqp.wait_for_idle_queue(queue, 0)
    assert amqp.consume_bodies(queue + ".failed") == [b"1\nbad\n3"]


def test_caught_error_defers_run_without_counting_attempt(red, flow, amqp, queue):
    amqp.fill_queue(queue, b"row")
    store = flow.add_function(
        "if (!flow.get('open')) throw 'database down'; return msg",
        flow.add_logger("msg.attempt", flow.add_finish()),
    )
    flow.add("catch", flow.add_finish("later"))
    source, opener = (
        flow.add_input(queue, store, attempts=1, retry_delay="10ms"),
        flow.add_gate_opener(),
    )
    red.deploy(flow).wait_for_status(source, "yellow paused")
    red.wait_for_log("database down").inject(opener)
    assert red.wait_for_values(1) == [1]
    assert_all_acknowledged(red, amqp, queue)


def test_invalid_parks_at_once_even_if_another_branch_fails(red, flow, warren, amqp, queue):
    amqp.fill_queue(queue, b"order")
    flow.add_input(queue, flow.add_finish("invalid"), flow.add_finish("failed"))
    red.deploy(flow)
    wait_for_failure_reasons(warren, amqp, queue)
    assert warren.list_failures(queue)[0]["attempts"] == 1


def test_unroutable_publish_parks_message(red, flow, warren, amqp, queue, exchange):
    amqp.fill_queue(queue, b"order")
    output = flow.add_output(exchange_type="direct", exchange=exchange, routing_key="nobody")
    flow.add_input(queue, flow.add_finish(), output, attempts=1)
    red.deploy(flow)
    assert "unroutable" in wait_for_failure_reasons(warren, amqp, queue)[0]
    red.wait_for_status(output, "yellow unroutable")
    amqp.declare(queue + ".out")
    amqp.channel.queue_bind(queue + ".out", exchange, "nobody")
    warren.run_failed("restore", queue, "--all")
    assert amqp.consume_bodies(queue + ".out", 1) == [b"order"]
    red.wait_for_status(output, "green")


def test_output_outage_counts_no_attempts(red, flow, amqp, proxy, queue):
    amqp.declare(queue)
    output = flow.add_output(
        flow.add_finish(), queue=queue + ".out", connection=flow.add_connection(proxy.url)
    )
    source = flow.add_input(queue, output, attempts=1, retry_delay="50ms")
    red.deploy(flow).wait_for_status(output, "green")
    proxy.refusing = True
    proxy.cut()
    red.wait_for_status(output, "red disconnected")
    amqp.publish(queue, *make_bodies(20))
    red.wait_for_status(source, "yellow paused")
    proxy.heal()
    assert set(amqp.consume_bodies(queue + ".out", 20)) == set(make_bodies(20))
    assert_all_acknowledged(red, amqp, queue)


# ---- Joins, wiring and requests ----

@pytest.mark.parametrize("fails", [False, True])
def test_one_verdict_applies_to_all_joined_runs(red, flow, warren, amqp, queue, fails):
    amqp.fill_queue(queue, *make_bodies(200))
    last = flow.add_function("throw 'no room'" if fails else "return {}", flow.add_finish())
    flow.add_input(
        queue,
        flow.add(
            "join",
            flow.add_logger("msg.payload.length", last),
            mode="custom",
            build="array",
            count="100",
        ),
        attempts=1,
    )
    assert red.deploy(flow).wait_for_values(2) == [100, 100]
    if fails:
        assert all(
            reason.endswith("no room")
            for reason in wait_for_failure_reasons(warren, amqp, queue, 200)
        )
    else:
        assert_all_acknowledged(red, amqp, queue)


@pytest.mark.parametrize("join", [
    {"mode": "auto"}, {"mode": "reduce", "reduceExp": "$append($A, payload)", "reduceInit": "[]",
                       "reduceInitType": "json"}], ids=["auto", "reduce"])
def test_split_and_join_form_one_run(red, flow, amqp, queue, join):
    amqp.fill_queue(queue, b"[1, 2, 3]")
    last = flow.add("join", flow.add_logger("msg.payload", flow.add_finish()), **join)
    flow.add_input(queue, flow.add("split", last), format="json")
    assert red.deploy(flow).wait_for_values(1) == [[1, 2, 3]]
    assert_all_acknowledged(red, amqp, queue)


def test_stream_starts_at_offset_and_resumes_at_saved_position(red, flow, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(3), kind="stream")
    flow.add_input(
        queue, flow.add_logger("msg.payload", flow.add_finish()), queue_type="stream", offset=1
    )
    assert red.deploy(flow).wait_for_values(2) == ["1", "2"]
    red.deploy([])
    amqp.publish(queue, b"meanwhile")
    assert red.deploy(flow).wait_for_values(1) == ["meanwhile"]


def test_input_without_finish_node_reports_error_and_does_not_consume(red, flow, amqp, queue):
    amqp.fill_queue(queue, b"waits")
    step, finish = flow.add_logger("msg.fields.redelivered"), flow.add_finish()
    source = flow.add_input(queue, step)
    red.deploy(flow).wait_for_status(source, "red not wired to a finish node")
    assert amqp.count_consumers(queue) == 0
    flow[step]["wires"] = [[finish]]
    assert red.deploy(flow, "nodes").wait_for_values(1) == [False]
    assert_all_acknowledged(red, amqp, queue)


@pytest.mark.parametrize("route", ["link out", "link call", "subflow", "complete"])
def test_finish_node_is_reachable_through_indirect_routes(red, flow, amqp, queue, route):
    amqp.fill_queue(queue, b"far")
    end = flow.add_logger("msg.payload", flow.add_finish())
    if route == "subflow":
        subflow = flow.add(
            "subflow", z=None, name="s", out=[], **{"in": [{"wires": [{"id": end}]}]}
        )
        flow[end]["z"] = flow[flow[end]["wires"][0][0]]["z"] = subflow
        first = flow.add(f"subflow:{subflow}")
    elif route == "complete":
        first = flow.add_function("")
        flow.add("complete", end, scope=[first])
    else:
        link_return = flow.add("link out", mode="return", links=[]) if route == "link call" else end
        first = flow.add(route, links=[flow.add("link in", *{end, link_return}, links=[])])
    flow.add_input(queue, first)
    assert red.deploy(flow).wait_for_values(1) == ["far"]
    assert_all_acknowledged(red, amqp, queue)


def test_finish_node_replies(red, flow, amqp, queue):
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"ping", reply_to=queue + ".replies", correlation_id="c-7")
    flow.add_input(
        queue, flow.add_function("return {payload: msg.payload + '!'}", flow.add_finish("reply"))
    )
    red.deploy(flow)
    response, = amqp.consume(queue + ".replies", 1)
    assert (response.body, response.properties.correlation_id) == (b"ping!", "c-7")


def test_output_emits_reply_or_reports_reply_timeout(red, flow, amqp, queue):
    def add_caller(name, reply_timeout):
        output = flow.add_output(
            flow.add_logger("msg.payload"),
            queue=name,
            request="true",
            format="json",
            reply_timeout=reply_timeout,
        )
        return flow.add("inject", output, payload="ping", payloadType="str")
    answered, unanswered = add_caller(queue, LONG_TIMEOUT), add_caller(queue + ".idle", "10s")
    flow.add("catch", flow.add_logger("msg.error.code"))
    red.deploy(flow).inject(answered)
    send_reply(amqp, amqp.consume(queue, 1)[0], b"[1]")
    red.wait_for_values(1)
    red.inject(unanswered)
    assert red.wait_for_values(2) == [[1], "no reply"]


@pytest.mark.parametrize("name, expected", [
    ("direct", [{"pages": 12}]), ("topic", [{"celsius": 35}]), ("headers", [{"total": 900}]),
    ("fanout", [{"price": 120}, {"price": 120}, {"price": 80}]), ("rpc", [42])])
def test_example_flows_produce_expected_payloads(red, broker, amqp, name, expected):
    nodes = json.loads((ROOT / f"hosts/node-red/examples/{name}.json").read_text())
    nodes_by_type = {
        kind: [node for node in nodes if node["type"] == kind]
        for kind in ("warren-connection", "warren-in", "debug", "inject")
    }
    nodes_by_type["warren-connection"][0]["settings"] = make_settings({"url": broker.url})
    for node in nodes:
        if {"name": "request", "value": "true"} in node.get("settings", []):
            node["settings"] += make_settings({"reply_timeout": LONG_TIMEOUT})
    for node in nodes_by_type["debug"]:
        node.update(type="function", func="node.log('value ' + JSON.stringify(msg.payload))")
    red.deploy(nodes)
    for node in nodes_by_type["warren-in"]:
        red.wait_for_status(node["id"], "green")
    for node in reversed(nodes_by_type["inject"]):
        red.inject(node["id"])
    assert sorted(red.wait_for_values(len(expected)), key=str) == sorted(expected, key=str)
    for node in nodes_by_type["warren-in"]:
        assert_all_acknowledged(red, amqp, node["settings"][-1]["value"])


# ---- Settings ----

def test_status_names_invalid_setting(red, flow, queue):
    expected_errors = {
        flow.add_input(
            queue, flow.add_finish(), queue_type="qorum"
        ): 'queue-type: "qorum" is not one of',
        flow.add_input(
            "${NOWHERE}", flow.add_finish()
        ): "queue: the environment variable NOWHERE is not",
        flow.add_input(queue, flow.add_finish(), synchronous="false"): "synchronous: ",
        flow.add_input(queue, flow.add_finish(), format="xml"): 'format: "xml" is not one of',
        flow.add_output(queue=queue, header="n:=five"): "header: what follows n:= is not JSON",
        flow.add_output(
            queue=queue,
            connection=flow.add(
                "warren-connection", z=None, settings=[{"name": "password", "slot": "secret1"}]
            ),
        ): "password: is not in Node-RED's credent",
        flow.add_output(
            queue=queue,
            connection=flow.add(
                "warren-connection", z=None, settings=[{"name": "port", "slot": "secret1"}]
            ),
        ): "port: cannot be taken from the credentials",
        flow.add_output(queue=queue, connection="gone"): "its connection is missing",
    }
    red.deploy(flow)
    for node, expected_error in expected_errors.items():
        red.wait_for_status(node, "red " + expected_error)


@pytest.mark.parametrize("login", ["environment", "certificate"])
def test_tls_connection_authenticates_and_verifies_server(red, broker, amqp, queue, login):
    amqp.fill_queue(queue, *make_bodies(500))
    identity = {"login": "bob", "password": "${BOBS_PASSWORD}"} if login == "environment" else {
        "keystore": f"{broker.files}/client.p12", "keystore_password": PASSPHRASE}
    url = f"amqps://localhost:{broker.tls_port}"
    flow = Flow(url, truststore=f"{broker.files}/ca.pem", **identity)
    flow.add_input(queue, flow.add_output(flow.add_finish(), queue=queue + ".out"))
    untrusting_output = flow.add_output(queue=queue, connection=flow.add_connection(
        url, truststore=f"{broker.files}/other-ca.pem"))
    red.deploy(flow).wait_for_status(untrusting_output, "red")
    assert "truststore" in red.log
    assert amqp.consume_bodies(queue + ".out", 500) == make_bodies(500)


def test_admin_routes_need_permission_and_validation_reads_no_variable(red):
    request_body = {
        "role": "output",
        "settings": make_settings({"queue": "q", "port": "${BOBS_PASSWORD}"}),
    }
    assert red.request("/warren/dialogs", token="none")[0] == 401
    for path in "/warren/validate", "/warren/test":
        assert red.request(path, request_body, token="read")[0] == 401
        assert red.request(path, {"role": "input", "settings": 5})[0] == 400
    assert red.request("/warren/validate", request_body) == (200, "[]")
