"""warren send: properties, outcomes and its input."""
import json
import subprocess
import time

import pytest

from command import join_lines, make_bodies
from parking import park


def encode_json_lines(*messages):
    return join_lines([json.dumps(message).encode() for message in messages])


def test_every_property_can_be_set(warren, amqp, queue):
    texts = {name: f"my {name}" for name in ["content-type", "content-encoding", "correlation-id",
                                             "reply-to", "message-id", "type", "app-id"]}
    warren.send(queue, *[word for name in texts for word in (f"--{name}", texts[name])],
                "--priority", 7, "--expiration", "10m", "--timestamp", "2030-01-31T13:00:00+01:00",
                "--user-id", "guest", "--cluster-id", "c", "--header", "text=5=five",
                "--header", "number:=5", "--header", 'nested:={"list": [true, null]}')
    received = amqp.consume(queue)[0].properties
    assert {name: getattr(received, name.replace("-", "_")) for name in texts} == texts
    assert (received.priority, received.expiration, received.timestamp, received.user_id,
            received.cluster_id) == (7, "600000", 1896091200, "guest", "c")
    assert received.headers == {"text": "5=five", "number": 5, "nested": {"list": [True, None]}}
    assert received.delivery_mode == 2


def test_transient_mode_and_current_timestamp_can_be_set(warren, amqp, queue):
    before = int(time.time())
    warren.send(queue, "--no-persistent", "--timestamp", "now")
    received = amqp.consume(queue)[0].properties
    assert received.delivery_mode == 1 and before <= received.timestamp <= time.time()


def test_variables_keep_their_type_and_missing_variable_fails_its_message(warren, amqp, queue):
    sent = warren.send(queue, "--json", "--priority", "${header.rank}", "--header",
                       "copy=${header.rank}", "--type", "${header.region}/$${x}/${APP}", status=1,
                       env={"APP": "${message-id}"},
                       input=encode_json_lines({"body": "a", "headers": {"rank": 3}},
                                               {"body": "b",
                                                "headers": {"rank": 3, "region": "eu"}}))
    assert "stdin:1: refused: type: this message has no ${header.region}" in sent.err
    received, = [message.properties for message in amqp.consume(queue)]
    assert (received.priority, received.headers["copy"],
            received.type) == (3, 3, "eu/${x}/${message-id}")


def test_message_overrides_settings_without_affecting_next_message(warren, amqp, queue, exchange):
    amqp.declare(queue)
    amqp.channel.exchange_declare(exchange, "fanout")
    amqp.channel.queue_bind(queue, exchange)
    warren.run("send", "--url", warren.url, "--exchange-type", "fanout", "--exchange", exchange,
               "--json", "--type", "default", "--header", "h=default", input=encode_json_lines(
                   {"body": "", "routing-key": "a,b", "type": "own", "message-id": "1",
                    "headers": {"h": "own", "more": 1}}, {"body": ""}))
    assert [(m.key, m.properties.type, m.properties.message_id, m.properties.headers)
            for m in amqp.consume(queue)] == [("a,b", "own", "1", {"h": "own", "more": 1}),
                                              ("", "default", None, {"h": "default"})]


@pytest.mark.threads
def test_unroutable_message_is_reported_and_next_succeeds(warren, amqp, queue, exchange):
    flags = "--exchange-type", "direct", "--exchange", exchange, "--routing-key", "good", "--json"
    lines = encode_json_lines({"body": "same", "routing-key": "typo"}, {"body": "same"})
    sent = warren.send(queue, *flags, input=lines, status=1)
    assert "stdin:1: unroutable" in sent.err and '"typo"' in sent.err
    assert "1 confirmed, 1 not" in sent.err
    assert [message.key for message in amqp.consume(queue)] == ["good"]
    warren.send(queue, *flags, "--no-mandatory", input=lines)


def test_returned_messages_are_matched_by_headers(warren, amqp, queue, exchange):
    lines = encode_json_lines(*[
        {"body": "same", "headers": {"to": "nobody" if n % 7 == 3 else "me"}} for n in range(700)])
    sent = warren.send(queue, "--exchange-type", "headers", "--exchange", exchange, "--header",
                       "to=me", "--json", input=lines, status=1)
    line_numbers = [int(line.split(":")[1]) for line in sent.err.splitlines()
                    if "unroutable" in line]
    assert sorted(line_numbers) == list(range(4, 701, 7))
    assert amqp.get_depth(queue) == 600


@pytest.mark.threads
def test_one_publish_that_closes_channel_fails_alone(warren, amqp, queue):
    messages = [{"body": str(number)} for number in range(1000)]
    messages[500]["user-id"] = "somebody else"
    sent = warren.send(queue, "--json", input=encode_json_lines(*messages), status=1)
    assert "stdin:501: refused: PRECONDITION_FAILED" in sent.err
    assert "999 confirmed, 1 not" in sent.err
    bodies = amqp.consume_bodies(queue)
    assert set(bodies) == set(make_bodies(1000)) - {b"500"}
    assert max(map(bodies.count, set(bodies))) <= 2


def test_full_queue_rejects_publishes(warren, amqp, queue):
    amqp.declare(queue, max_length=2, overflow="reject-publish")
    sent = warren.send(queue, "--lines", input=join_lines(make_bodies(50)), status=1)
    assert "refused" in sent.err
    assert f"{amqp.get_depth(queue)} confirmed" in sent.err


@pytest.mark.parametrize("bad, reason", [
    ('{"body": ', "not JSON"), ("[1]", "must be a JSON object"), ("{}", 'has no "body"'),
    ('{"body": {"price": 1.10}}', "must be a string"),
    ('{"body": "", "routing_key": "k"}', 'did you mean "routing-key"'),
    ('{"body-base64": "no*way"}', "not base64"), ('{"body": "", "priority": 256}', "0 to 255"),
    ('{"body": "", "expiration": "-1"}', "milliseconds"),
    ('{"body": "", "message-id": "%s"}' % ("x" * 256), "at most 255 bytes"),
    ('{"body": "", "routing-key": "%s"}' % ("x" * 256), "longer than 255"),
    ('{"body": "", "headers": {"%s": 1}}' % ("x" * 256), "longer than 255"),
    ('{"body": "", "headers": {"h": "%s"}}' % ("x" * 140000), "do not fit one frame"),
    ('{"body": "", "headers": {"h": %s}}' % ("[" * 100 + "]" * 100), "more than 64 deep"),
    ('{"body": "", "headers": {"h": "nan"}, "types": {"headers": {"h": "float64"}}}', "finite"),
    ('{"body": "", "headers": {"h": 300}, "types": {"headers": {"h": "int8"}}}', "int8"),
], ids=range(15))
def test_invalid_line_is_reported_and_others_are_sent(warren, amqp, queue, bad, reason):
    sent = warren.send(queue, "--json", status=1,
                       input=b'{"body": "1"}\n' + bad.encode() + b'\n{"body": "3"}\n')
    assert sent.err.startswith("stdin:2: refused: ") and reason in sent.err
    assert amqp.consume_bodies(queue) == [b"1", b"3"]


@pytest.mark.parametrize("flag, content", [
    ("--lines", b"\xef\xbb\xbfone\r\ntwo"),
    ("--json", b'\xef\xbb\xbf{"body": "one"}\r\n\r\n  \n{"body": "two"}'),
    ("--json", b'{\n  "body": "one",\n  "headers": {\n  }\n}\n{\r\n  "body": "two"\r\n}'),
])
def test_input_accepts_bom_crlf_and_multiline_json(warren, amqp, queue, flag, content):
    warren.send(queue, flag, input=content)
    assert amqp.consume_bodies(queue) == [b"one", b"two"]


@pytest.mark.parametrize("flag, content, suggestion", [
    ("--lines", "a\nb\n".encode("utf-16"), "iconv"),
    ("--json", b'[\n{"body": "a"},\n{"body": "b"},\n]', "invalid at line 4"),
])
def test_unsupported_file_format_is_rejected_with_suggestion(warren, queue, flag, content,
                                                             suggestion):
    stderr = warren.send(queue, flag, input=content, status=1).err
    assert suggestion in stderr and "0 confirmed" in stderr


@pytest.mark.parametrize("content", [b'[{"body": "a"}, {"body": "b"}]',
                                     b'\xef\xbb\xbf\r\n[\r\n{"body": "a"},\r\n'
                                     b'{"body": "b"}\r\n]\r\n'])
def test_json_array_is_a_list_of_messages(warren, amqp, queue, content):
    warren.send(queue, "--json", input=content)
    warren.send(queue, "--json", input=b"[]")
    assert "stdin:2: refused" in warren.send(queue, "--json", input=b'[{"body": "c"}, 7]',
                                             status=1).err
    assert amqp.consume_bodies(queue) == [b"a", b"b", b"c"]


def test_list_of_failed_runs_can_be_sent(warren, amqp, queue):
    park(warren, amqp, queue, [b"\xff"], headers={"level": 5}, message_id="m-1").stop()
    warren.send(queue + ".copy", "--json", input=warren.run_failed("list", queue, "--json").out)
    copy, = amqp.consume(queue + ".copy")
    assert (copy.body, copy.properties.headers, copy.properties.message_id) == (
        b"\xff", {"level": 5}, "m-1")


def test_each_file_is_one_message_and_missing_file_sends_nothing(warren, amqp, queue):
    for name in "ab":
        (warren.directory / name).write_text(f"file\n{name}\n")
    assert "cannot read c" in warren.send(queue, "a", "c", status=2).err
    warren.send(queue, "a", "-", "b", input=b"stdin")
    assert amqp.consume_bodies(queue) == [b"file\na\n", b"stdin", b"file\nb\n"]


def test_body_above_limit_is_refused_without_reading_it_all(warren, amqp, queue):
    assert "limit of 512 MiB" in warren.send(queue, "/dev/zero", status=1).err


def test_line_is_sent_without_waiting_for_next(warren, amqp, queue):
    sender = warren.start("send", "--url", warren.url, "--queue", queue, "--lines",
                          stdin=subprocess.PIPE, bufsize=0)
    sender.popen.stdin.write(b"first\nsec")
    assert amqp.consume_bodies(queue, 1) == [b"first"]
    assert "stdin:2: nothing from here on was sent" in sender.stop(1).err
    sender.popen.stdin.close()


def test_send_to_unavailable_broker_exits_and_reports_unsent_lines(warren, proxy, queue):
    proxy.refusing = True
    sent = warren.run("send", "--url", proxy.url, "--queue", queue, "--connect-timeout", "4s",
                      "--lines", input=b"a\nb\nc\n", status=1)
    assert "stdin:1-3: not sent" in sent.err and proxy.accepted > 1


@pytest.mark.threads
def test_publish_without_confirm_is_uncertain(warren, amqp, proxy, queue):
    sender = warren.start("send", "--url", proxy.url, "--queue", queue, "--lines",
                          "--confirm-timeout", "5s", stdin=subprocess.PIPE, bufsize=0)
    sender.popen.stdin.write(b"first\n")
    amqp.wait_for_depth(queue, 1)
    proxy.silence()
    sender.popen.stdin.write(b"second\n")
    assert "2: uncertain: no confirm came within 5s" in sender.wait(1).err
    sender.popen.stdin.close()
