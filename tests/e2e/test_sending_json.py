"""Where `warren send --json` ends an object that spans several lines."""
import json
import subprocess

import pytest


@pytest.mark.parametrize("indent", [0, 2])
def test_large_multiline_object_is_one_message(warren, amqp, queue, indent):
    messages = [{"headers": {"index": index}, "body": "}\n" * 200000} for index in range(3)]
    text = "\n".join(json.dumps(message, indent=indent) for message in messages)
    warren.send(queue, "--json", input=text.encode())
    assert amqp.consume_bodies(queue) == [message["body"].encode() for message in messages]


@pytest.mark.parametrize("invalid", [
    b'{\n  "body": "2",,\n  {"body": "inner"}\n}\n',
    b'{\n  "body": "2",\n  "headers": {\n}\n',
    b'{\n  "body": "2"\n\n} trailer\n',
], ids=["syntax", "unclosed", "trailer"])
def test_invalid_multiline_object_is_refused_as_one_record(warren, amqp, queue, invalid):
    sender = warren.send(queue, "--json", status=1,
                         input=b'{\n  "body": "1"\n}\n' + invalid + b'{"body": "3"}\n{}\n')
    assert "stdin:4: refused: not JSON" in sender.err and "stdin:9: refused" in sender.err
    assert amqp.consume_bodies(queue) == [b"1", b"3"]


def test_multiline_object_is_sent_before_the_next_is_complete(warren, amqp, queue):
    sender = warren.start("send", "--url", warren.url, "--queue", queue, "--json",
                          stdin=subprocess.PIPE, bufsize=0)
    sender.popen.stdin.write(b'{\n  "body": "1"\n}\n{\n"headers": {\n},\n"bo')
    assert amqp.consume_bodies(queue, 1) == [b"1"]
    sender.popen.stdin.write(b'dy": "2"\n}\n')
    assert amqp.consume_bodies(queue, 1) == [b"2"]
    assert "stdin:9: nothing from here on was sent" in sender.stop(1).err
    sender.popen.stdin.close()
