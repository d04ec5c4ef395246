"""Results as whole messages, several outputs, and the verdicts invalid and retry-after."""
import json
import sys

import pytest

from command import ROOT, format_element, make_bodies
from web_service import start_service  # noqa: F401

WORKER = """import json, sys
for line in sys.stdin:
    message = json.loads(line)
    print(message["body"], file=open("runs", "a"))
    print(json.dumps({"id": message["id"], "verdict": "done", **eval(sys.argv[1])}), flush=True)
"""
COMMAND = """import json, sys
for line in sys.stdin:
    message = json.loads(line)
    print(message["body"], file=open("runs", "a"))
    for result in eval(sys.argv[1])["messages"]:
        print(json.dumps(result))
"""


@pytest.fixture(params=["worker", "command"])
def style(request):
    return request.param


def format_run(warren, answer, style="worker"):
    """`answer` is a Python expression of `message` for the members of a worker's answer."""
    (warren.directory / "workflow.py").write_text(
        (WORKER if style == "worker" else COMMAND).replace("sys.argv[1]", repr(answer)))
    attribute = 'worker="true"' if style == "worker" else 'format="json"'
    return f"<run {attribute}>{sys.executable} workflow.py</run>"


def test_each_message_has_its_own_key_properties_and_headers(warren, amqp, queue, style):
    for suffix in ".a", ".b":
        amqp.declare(queue + suffix)
    amqp.fill_queue(queue, b"order", correlation_id="c1")
    messages = [{"routing-key": queue + ".a", "type": "line", "headers": {"n": 1}, "body": "one"},
                {"correlation-id": "own", "body-base64": "/wA="}, {"body": ""}]
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, format_run(warren, repr({"messages": messages}), style),
        warren.format_output(routing_key=queue + ".b"))).wait_for_metric("done_total").stop()
    first, = amqp.consume(queue + ".a")
    assert (first.body, first.properties.type, first.properties.headers,
            first.properties.correlation_id) == (b"one", "line", {"n": 1}, "c1")
    assert [(message.body, message.properties.correlation_id)
            for message in amqp.consume(queue + ".b")] == [(b"\xff\0", "own"), (b"", "c1")]


def test_returned_request_goes_to_the_output_and_not_back_to_its_queue(warren, amqp, queue, style):
    amqp.fill_queue(queue, b"order", content_type="text/plain")
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, format_run(warren, '{"messages": [{**message, "body": "new"}]}', style),
        warren.format_output(queue=queue + ".out"))).wait_for_metric("done_total").stop()
    result, = amqp.consume(queue + ".out")
    assert (result.body, result.properties.content_type) == (b"new", "text/plain")
    assert warren.read_words("runs") == ["order"]


def test_no_messages_is_done(warren, amqp, queue, style):
    amqp.fill_queue(queue, b"filtered")
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, format_run(warren, '{"messages": []}', style),
        warren.format_output(queue=queue + ".out"))).wait_for_metric("done_total").stop()
    assert amqp.get_depth(queue + ".out") == 0
    amqp.wait_for_idle_queue(queue, 0)


@pytest.mark.parametrize("batch_size", [1, 4])
def test_message_goes_to_every_output_or_to_the_named_one(warren, amqp, queue, style, batch_size):
    amqp.fill_queue(queue, *make_bodies(4))
    answer = '{"messages": [{"body": "all"}, {"output": "b", "body": message["body"]}]}'
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue, "batch-size": batch_size}, format_run(warren, answer, style),
        warren.format_output("a", queue=queue + ".a"), warren.format_output("b", queue=queue + ".b")
    )).wait_for_metric("done_total", 4).stop()
    assert amqp.consume_bodies(queue + ".a") == [b"all"] * 4
    assert sorted(amqp.consume_bodies(queue + ".b")) == make_bodies(4) + [b"all"] * 4


@pytest.mark.parametrize("message, reason", [
    ({"output": "c", "body": "x"}, 'message 2 of the result: the flow has no output named "c"'),
    ({"routingkey": "k", "body": "x"}, 'did you mean "routing-key"?'),
    ({"type": "t"}, 'has no "body"'),
    ({"body": {"a": 1}}, '"body" must be a string'),
    ([1], "must be a JSON object")])
def test_malformed_message_fails_the_run_and_publishes_nothing(warren, amqp, queue, style, message,
                                                               reason):
    amqp.fill_queue(queue, b"order")
    run = format_run(warren, repr({"messages": [{"body": "valid"}, message]}), style)
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue, "attempts": 1}, run, warren.format_output("a", queue=queue + ".a")
    )).wait_for_metric("parked_total").stop()
    assert reason in warren.list_failures(queue)[0]["reason"]
    assert amqp.get_depth(queue + ".a") == 0


def test_json_command_may_indent_and_use_crlf_and_a_byte_order_mark(warren, amqp, queue):
    (warren.directory / "result").write_bytes(
        b'\xef\xbb\xbf{\r\n  "body": "1"\r\n}\r\n\r\n{"body": "2"}')
    amqp.fill_queue(queue, b"order")
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, '<run format="json">cat result</run>',
        warren.format_output(queue=queue + ".out")))
    assert amqp.consume_bodies(queue + ".out", 2) == [b"1", b"2"]


def test_messages_without_an_output_are_printed(warren, amqp, queue, style):
    amqp.fill_queue(queue, b"order")
    host = warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, format_run(warren, '{"messages": [{"type": "t", "body": "1"}]}', style)))
    record, = host.wait_for_metric("done_total").stop().records
    assert (record["type"], record["body"]) == ("t", "1")


@pytest.mark.parametrize("has_output", [False, True])
def test_replies_are_whole_messages(warren, amqp, queue, style, has_output):
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"request", reply_to=queue + ".replies", correlation_id="c1")
    messages = [{"content-type": "text/csv", "headers": {"page": 1}, "body": "1"}, {"body": "2"}]
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, format_run(warren, repr({"messages": messages}), style),
        *[warren.format_output(queue=queue + ".out")] * has_output))
    first, second = amqp.consume(queue + ".replies", 2)
    assert (first.body, first.properties.content_type, first.properties.headers) == (
        b"1", "text/csv", {"page": 1})
    assert (second.body, second.properties.correlation_id) == (b"2", "c1")


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize("workflow", ["worker", "command", None])
def test_retry_repeats_only_what_is_unconfirmed(warren, amqp, queue, service, workflow, batch_size,
                                                mode):
    def fail_twice(request):
        is_refused = request.body == b"1" and service.bodies.count(b"1") <= 2
        return 500 if is_refused else 200, b""
    service.respond = fail_twice
    amqp.fill_queue(queue, *make_bodies(3))
    answer = '{"messages": [{"content-type": "a/b", "body": message["body"]}]}'
    host = warren.start_flows(warren.write_flow_parts(
        {"queue": queue, "retry-delay": "10ms", "batch-size": batch_size, "attempts": 3,
         "synchronous": mode == "--synchronous"},
        format_run(warren, answer, workflow) if workflow else "",
        warren.format_output(queue=queue + ".out"),
        format_element("output", {"plugin": "http"}, url=service.url)))
    host.wait_for_metric("done_total", 3).stop()
    assert sorted(service.bodies) == [b"0", b"1", b"1", b"1", b"2"]
    assert sorted(amqp.consume_bodies(queue + ".out")) == make_bodies(3)
    if workflow:
        assert sorted(warren.read_words("runs")) == ["0", "1", "2"]
        assert service.requests[-1].headers["Content-Type"] == "a/b"


def test_reply_waits_for_an_output_that_is_down(warren, amqp, queue, service):
    service.stop()
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"request", reply_to=queue + ".replies")
    answer = '{"messages": [{"type": "t", "body": "1"}, {"output": "web", "body": "2"}]}'
    host = warren.start_flows(warren.write_flow_parts(
        {"queue": queue, "retry-delay": "10ms", "attempts": 1}, format_run(warren, answer),
        warren.format_output("events", queue=queue + ".out"),
        format_element("output", {"plugin": "http", "name": "web"}, url=service.url)))
    host.wait_for_state("paused").wait_for_health(503, f"cannot connect to {service.url}")
    assert amqp.get_depth(queue + ".replies") == 0
    service.start()
    host.wait_for_metric("done_total")
    assert host.get_metrics("confirmed_total", 'output="events",side="output"') == [1]
    reply, = amqp.consume(queue + ".replies")
    assert (reply.body, reply.properties.type) == (b"1", "t")
    assert (sorted(service.bodies), warren.read_words("runs")) == ([b"1", b"2"], ["request"])


@pytest.mark.parametrize("parts, error", [
    (['<output name="a"/>'] * 2, "another output is named a"),
    (['<output name="a b"/>'], "an output's name has"),
    (["<output/>"] * 33, "at most 32 outputs"),
    (["<run>cat</run>", "<call><url>http://localhost</url></call>"], "<run> or <call>, not both"),
    (['<call plugin="sql"/>'], "can only be an <output>"),
    (['<run format="xml">cat</run>'], "not one of body, json")])
def test_bad_flow_is_refused(warren, queue, parts, error):
    assert error in warren.run("run", warren.write_flow_parts({"queue": queue}, *parts),
                               status=2).err


def test_exit_65_parks_at_once(warren, amqp, queue, mode):
    amqp.fill_queue(queue, b"bad")
    listener = warren.listen(queue, mode, script="echo run >>runs; echo no id >&2; exit 65")
    listener.wait_for_metric("parked_total").stop()
    failure, = warren.list_failures(queue)
    assert (failure["attempts"], warren.read_words("runs")) == (1, ["run"])
    assert "no id" in failure["reason"]


def test_exit_65_of_a_batch_parks_only_the_invalid_message(warren, amqp, queue):
    amqp.fill_queue(queue, b"1", b"bad", b"2", b"3")
    listener = warren.listen(queue, "--batch-size", 4, script="! grep -q bad || exit 65")
    listener.wait_for_metric("done_total", 3).wait_for_metric("parked_total").stop()
    failure, = warren.list_failures(queue)
    assert (failure["message"]["body"], failure["attempts"]) == ("bad", 1)


def test_example_worker_parks_what_is_not_utf8_and_goes_on(warren, amqp, queue):
    amqp.fill_queue(queue, b"\xff", b"3")
    listener = warren.listen(queue, "--worker", "--", sys.executable, ROOT / "examples/worker.py")
    listener.wait_for_metric("done_total").wait_for_metric("parked_total").stop()
    assert listener.lines == [b"9"] and "the worker" not in listener.err
    assert warren.list_failures(queue)[0]["attempts"] == 1


@pytest.mark.parametrize("seconds, delay", [(0.05, "50ms"), (90, "90s"), (1e30, "10m")])
def test_retry_after_sets_the_next_delay(warren, amqp, queue, seconds, delay):
    amqp.fill_queue(queue, b"work")
    run = format_run(warren, json.dumps({"verdict": "failed", "retry-after": seconds}))
    warren.start_flows(warren.write_flow_parts({"queue": queue}, run)).wait_for_log(
        f"attempt 1 of 5 failed, next in {delay}")
