"""The W3C trace context of a message follows it, and log lines identify it."""
import pytest

from command import format_element
from web_service import start_service  # noqa: F401

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
CONTEXT = {"traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01", "tracestate": "shop=1",
           "baggage": "tenant=a"}


def test_command_result_reply_and_request_have_the_context(warren, amqp, queue, service):
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"traced", headers={**CONTEXT, "other": 1}, reply_to=queue + ".replies")
    amqp.publish(queue, b"untraced")
    warren.start_flows(warren.write_flow_parts(
        {"queue": queue}, """<run>sh -c 'printf "[$TRACEPARENT $TRACESTATE $BAGGAGE]"'</run>""",
        warren.format_output(queue=queue + ".out"),
        format_element("output", {"plugin": "http"}, url=service.url)
    ), env={"TRACEPARENT": "of the parent"}).wait_for_metric("done_total", 2)
    traced, untraced = amqp.consume(queue + ".out")
    assert traced.body.decode() == f"[{' '.join(CONTEXT.values())}]"
    assert (untraced.body, untraced.properties.headers) == (b"[  ]", None)
    assert traced.properties.headers == CONTEXT
    assert amqp.consume(queue + ".replies")[0].properties.headers == CONTEXT
    assert {name: service.requests[0].headers[name] for name in CONTEXT} == CONTEXT


@pytest.mark.parametrize("has_ids", [True, False])
def test_log_names_a_failed_message_and_a_restore_keeps_its_context(warren, amqp, queue, mode,
                                                                    has_ids):
    ids = {"headers": CONTEXT, "message_id": "m1", "correlation_id": "c1"} if has_ids else {}
    amqp.fill_queue(queue, b"work", **ids)
    listener = warren.listen(queue, mode, "--attempts", 2, "--retry-delay", "10ms",
                             script='[ -e fixed ] && echo "$TRACEPARENT"')
    listener.wait_for_log("after 2 attempts")
    label = f" (message-id m1, correlation-id c1, trace-id {TRACE_ID})" if has_ids else ""
    lines = [line for line in listener.err.splitlines() if "attempt" in line]
    assert len(lines) == 2 and all(line.endswith("exit 1" + label) for line in lines)
    warren.touch("fixed")
    warren.run_failed("restore", queue, "--all")
    assert listener.wait_for_lines(1) == [CONTEXT["traceparent"].encode() * has_ids]
