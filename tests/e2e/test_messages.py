"""Every path through warren preserves a message's body, properties and headers."""
import base64
import json
import struct

import pika
import pytest

from amqp_client import AmqpClient, RawHeaders, encode_table, prefix_length

BODIES = [b"", bytes(range(256)), b"a" * 131064, b"b" * 131065, bytes(range(256)) * 65536,
          b"9007199254740993", b"1.10"]

# In order of name, since a broker may sort them.
EVERY_TYPE = encode_table(*sorted({
    b"array": b"A" + prefix_length(
        b"b\x01" + b"S" + prefix_length(b"x") + b"F" + encode_table((b"k", b"u\x00\x02"))),
    b"boolean": b"t\x01",
    b"bytes": b"x" + prefix_length(b"\x00\xff"),
    b"decimal": b"D\x02" + struct.pack(">I", 110),
    b"double": b"d" + struct.pack(">d", 0.1),
    b"double-whole": b"d" + struct.pack(">d", 5),
    b"float": b"f" + struct.pack(">f", 0.1),
    b"i16": b"s\xff\xfe",
    b"i32": b"I\xff\xff\xff\xfd",
    b"i64": b"l" + struct.pack(">q", 2**53 + 1),
    b"i8": b"b\xff",
    b"table": b"F" + encode_table((b"in", b"F" + encode_table((b"\xff", b"V")))),
    b"text": b"S" + prefix_length("grüße".encode()),
    b"text-invalid": b"S" + prefix_length(b"\xc3\x28"),
    b"text-nul": b"S" + prefix_length(b"a\x00b"),
    b"time": b"T" + struct.pack(">Q", 1896091200),
    b"u16": b"u\xff\xff",
    b"u32": b"i\xff\xff\xff\xff",
    b"u8": b"B\xff",
    b"void": b"V",
}.items()))


def encode_nested_header(depth):
    prefixes = (b"A" + struct.pack(">I", 5 * level + 1) for level in reversed(range(depth)))
    return encode_table((b"deep", b"".join(prefixes) + b"V"))


def fail_all(warren, queue, count, mode):
    listener = warren.listen(queue, mode, "--attempts", 1, "--", "false")
    listener.wait_for_metric("parked_total", count).stop()


def pass_through_flow(warren, amqp, queue, count, **settings):
    flow = warren.start_flows(warren.write_flow({"queue": queue, **settings},
                                                output={"queue": queue + ".out"}))
    messages = amqp.consume(queue + ".out", count)
    flow.stop()
    return messages


def pass_through_json(warren, amqp, queue, count):
    lines = warren.listen(queue, "--json", "--count", count).wait().out
    warren.send(queue + ".out", "--json", input=lines)
    return amqp.consume(queue + ".out", count)


def pass_through_parking(warren, amqp, queue, count):
    fail_all(warren, queue, count, "--synchronous")
    warren.run_failed("restore", queue, "--all")
    return pass_through_flow(warren, amqp, queue, count)


def pass_through_store(warren, amqp, queue, count):
    fail_all(warren, queue, count, "--no-synchronous")
    warren.run_failed("restore", queue, "--all")
    return pass_through_flow(warren, amqp, queue, count, synchronous="false")


for_each_path = pytest.mark.parametrize("path", [
    pass_through_flow, pass_through_json, pass_through_parking, pass_through_store])


@for_each_path
def test_bodies_keep_their_bytes(warren, amqp, queue, path):
    amqp.fill_queue(queue, *BODIES)
    assert [message.body for message in path(warren, amqp, queue, len(BODIES))] == BODIES


def test_bodies_keep_their_bytes_through_send_and_command(warren, amqp, queue):
    for body in BODIES:
        warren.send(queue, input=body)
    flow = warren.start_flows(warren.write_flow({"queue": queue}, "printf '>'; cat",
                                                {"queue": queue + ".out"}))
    assert amqp.consume_bodies(queue + ".out", len(BODIES)) == [b">" + body for body in BODIES]
    flow.stop()


@for_each_path
@pytest.mark.parametrize("headers", [
    EVERY_TYPE, encode_table((b"", b"t\x01")), encode_nested_header(64),
], ids=["every type", "empty name", "deepest"])
def test_headers_keep_their_values_and_types(warren, amqp, queue, path, headers):
    sent = RawHeaders(headers)
    amqp.fill_queue(queue, b"", properties=sent)
    assert path(warren, amqp, queue, 1)[0].properties.encoded == sent.encoded


@for_each_path
def test_properties_survive_without_repeated_broker_side_effects(warren, broker, amqp, queue, path):
    kept = dict(content_type="a", content_encoding="b", delivery_mode=1, priority=3,
                correlation_id="c\0d", reply_to="e", expiration="600000", message_id="f",
                timestamp=7, type="g", app_id="h")
    amqp.declare(queue)
    amqp.declare(queue + ".cc")
    bob = AmqpClient(broker.port, "bob", "secret-of-bob")
    bob.publish(queue, b"", user_id="bob", headers={"CC": [queue + ".cc"]}, **kept)
    bob.close()
    received = path(warren, amqp, queue, 1)[0].properties
    assert {name: getattr(received, name) for name in kept} == {**kept, "delivery_mode": 2}
    assert received.user_id is None
    assert received.headers == {"x-warren-user-id": "bob", "x-warren-cc": [queue + ".cc"]}
    assert amqp.get_depth(queue + ".cc") == 1


@pytest.mark.parametrize("persistent, delivery_mode", [("true", 2), ("false", 1)])
@pytest.mark.parametrize("host", ["run", "send"])
def test_output_settings_override_inherited_values(warren, amqp, queue, host, persistent,
                                                   delivery_mode):
    amqp.fill_queue(queue, b"", delivery_mode=3 - delivery_mode, type="old", app_id="kept",
                    priority=1, headers={"stage": "old", "trace": "kept"})
    settings = {"persistent": persistent, "type": "new-${type}", "priority": 5,
                "header": "stage=new"}
    if host == "run":
        warren.start_flows(warren.write_flow({"queue": queue},
                                             output={"queue": queue + ".out", **settings}))
    else:
        warren.send(queue + ".out",
                    "--json", *[f"--{name}={text}" for name, text in settings.items()],
                    input=warren.listen(queue, "--json", "--count", 1).wait().out)
    received = amqp.consume(queue + ".out", 1)[0].properties
    assert (received.delivery_mode, received.type, received.priority,
            received.app_id, received.headers) == (delivery_mode, "new-old", 5, "kept",
                                                   {"stage": "new", "trace": "kept"})


def test_json_lists_types_separately_from_values(warren, amqp, queue):
    amqp.fill_queue(queue, b"\xff", headers={"n": 5, "raw": b"\x01", "t": "x"}, type="order")
    assert warren.listen(queue, "--json", "--count", 1).wait().records == [{
        "exchange": "", "routing-key": queue, "redelivered": False, "delivery-mode": 2,
        "type": "order", "headers": {"n": 5, "raw": "AQ==", "t": "x"},
        "types": {"headers": {"n": "int32", "raw": "bytes"}}, "body-base64": "/w=="}]


def test_command_environment_describes_only_current_message(warren, amqp, queue):
    amqp.fill_queue(queue, b"$(touch pwned)", type="`touch pwned`", correlation_id="a\0b",
                    headers={"n": 1})
    amqp.publish(queue, b"")
    listener = warren.listen(queue, "--count", 2, env={"WARREN_TYPE": "inherited"}, script="""
        echo "$WARREN_ROUTING_KEY ${WARREN_TYPE-none} ${WARREN_CORRELATION_ID_BASE64-none}" \
             "$WARREN_HEADERS $WARREN_ATTEMPT $(cat)" """)
    assert [line.decode() for line in listener.wait().lines] == [
        f'{queue} `touch pwned` {base64.b64encode(b"a" + bytes(1) + b"b").decode()} '
        '{"n":1} 1 $(touch pwned)', f"{queue} none none {{}} 1 "]
    assert not (warren.directory / "pwned").exists()


def test_json_flag_passes_whole_message_to_command(warren, amqp, queue):
    amqp.fill_queue(queue, b"hello", type="t")
    record = json.loads(warren.listen(queue, "--json", "--count", 1, "--", "cat").wait().out)
    assert (record["type"], record["body"]) == ("t", "hello")


def test_overly_nested_header_is_parked_intact_without_blocking_others(warren, amqp, queue, mode):
    sent = RawHeaders(encode_nested_header(20000))
    amqp.fill_queue(queue, b"deep", properties=sent)
    amqp.publish(queue, b"behind")
    listener = warren.listen(queue, mode).wait_for_log("nested more than 64 deep")
    assert listener.wait_for_lines(1) == [b"behind"]
    assert warren.run_failed("restore", queue, "--all").lines == [b"restored 1"]
    listener.wait_for_log("nested more than 64 deep", 2).stop()
    parked, = amqp.consume(queue + ".failed")
    assert parked.body == b"deep"
    assert parked.properties.headers["x-warren-parked"]["properties"] == sent.encoded


def test_header_frame_above_frame_max_is_read_parked_and_restored(warren, amqp, queue):
    filler = "x" * (131072 - 8 - 12 - 2 - 4 - 7 - 1)
    amqp.fill_queue(queue, b"wide", kind="quorum", headers={"h": filler})
    amqp.publish(queue, b"behind")
    # The quorum queue adds x-delivery-count to a header frame that is already full.
    warren.run("peek", "--url", warren.url, "--queue", queue, "--messages", 1)
    listener = warren.listen(queue, "--json", "--attempts", 1, script="grep -v wide")
    assert json.loads(
        listener.wait_for_metric("parked_total").wait_for_lines(1)[0])["body"] == "behind"
    listener.stop()
    warren.run_failed("restore", queue, "--all")
    record, = warren.listen(queue, "--json", "--count", 1).wait().records
    assert (record["body"], record["headers"]["h"]) == ("wide", filler)


def test_forged_restored_header_cannot_set_user_id(warren, broker, amqp, queue):
    claimed = b"".join(pika.BasicProperties(user_id="admin").encode())
    amqp.declare(queue)
    bob = AmqpClient(broker.port, "bob", "secret-of-bob")
    bob.publish(queue, b"", user_id="bob", headers={"x-warren-restored": {
        "version": 1, "exchange": "", "routing-key": "k", "properties": claimed}})
    bob.close()
    record, = warren.listen(queue, "--json", "--count", 1).wait().records
    assert "user-id" not in record and record["headers"] == {"x-warren-user-id": "admin"}
