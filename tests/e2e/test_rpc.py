"""Requests and replies, in both roles, with pika and amqplib as peers."""
import os
import shutil
import subprocess
import sys

import pika
import pytest

from command import ROOT, join_lines, make_bodies

DIRECT = "amq.rabbitmq.reply-to"

AMQPLIB = """
const [, role, url, queue] = process.argv;
require("amqplib").connect(url).then(async (connection) => {
  const channel = await connection.createChannel();
  if (role === "responder")
    return channel.consume(queue, ({ content, properties: { replyTo, correlationId } }) =>
      channel.sendToQueue(replyTo, content.reverse(), { correlationId }), { noAck: true });
  await channel.consume("%s", (reply) => {
    console.log(reply.properties.correlationId, reply.content.toString());
    connection.close();
  }, { noAck: true });
  channel.sendToQueue(queue, Buffer.from("ping"), { replyTo: "%s", correlationId: "c-1" });
});
""" % (DIRECT, DIRECT)


def start_amqplib(warren, role, queue):
    return warren.spawn(shutil.which("node"), "-e", AMQPLIB, role, warren.url, queue,
                        env={"NODE_PATH": os.environ["NODE_PATH"]})


def start_request(warren, queue, *words, **options):
    return warren.start("send", "--url", warren.url, "--queue", queue, "--request", *words,
                        **options)


def send_reply(amqp, message, body):
    amqp.channel.basic_publish("", message.properties.reply_to, body, pika.BasicProperties(
        correlation_id=message.properties.correlation_id))


@pytest.mark.threads
def test_concurrent_requests_print_replies_in_order(warren, amqp, queue):
    caller = start_request(warren, queue, "--lines", "--reply-timeout", "1m",
                           input=join_lines(make_bodies(300)))
    for message in reversed(amqp.consume(queue, 300)):
        send_reply(amqp, message, b"re " + message.body)
    assert caller.wait().lines == [b"re " + body for body in make_bodies(300)]


def test_late_reply_is_not_matched_to_another_request(warren, amqp, queue):
    caller = start_request(warren, queue, "--lines", "--reply-timeout", "10s",
                           stdin=subprocess.PIPE, bufsize=0)
    caller.popen.stdin.write(b"A\n")
    first, = amqp.consume(queue, 1)
    caller.wait_for_log("stdin:1: no reply: none came within 10s")
    caller.popen.stdin.write(b"B\n")
    second, = amqp.consume(queue, 1)
    for message, body in (first, b"late for A"), (second, b"for B"), (second, b"twice"):
        send_reply(amqp, message, body)
    caller.popen.stdin.close()
    assert caller.wait(1).lines == [b"for B"]


def test_lost_connection_or_missing_queue_fails_request_immediately(warren, amqp, proxy, queue):
    long_timeout = "--request", "--reply-timeout", "1h"
    assert "unroutable" in warren.run("send", "--url", warren.url, "--routing-key", queue,
                                      *long_timeout, status=1).err
    caller = warren.start("send", "--url", proxy.url, "--queue", queue, *long_timeout)
    # A request that was not yet confirmed is sent again, so cut until a cut follows a confirm.
    caller.wait_until(lambda: caller.popen.poll()
                      or (amqp.exists(queue) and amqp.consume(queue) and proxy.cut()), "the exit")
    assert "no reply: the channel for the reply was lost" in caller.wait(1).err


@pytest.mark.threads
@pytest.mark.parametrize("direct", [True, False])
def test_listener_replies_to_pika(warren, amqp, queue, mode, direct):
    listener = warren.listen(queue, mode, "--count", 3, "--reply", "always",
                             script="tr a-z A-Z").wait_until_ready()
    replies, address = [], DIRECT if direct else queue + ".replies"
    if not direct:
        amqp.declare(address)
    amqp.channel.basic_consume(address, lambda _, __, properties, body: replies.append(
        (properties.correlation_id, body)), auto_ack=True)
    for body in b"ping", b"":
        amqp.channel.basic_publish("", queue, body, pika.BasicProperties(
            reply_to=address, correlation_id=f"id of {body.decode()}"))
    amqp.channel.basic_publish("", queue, b"no question")
    assert listener.wait().out == b"NO QUESTION"
    while len(replies) < 2:
        amqp.connection.process_data_events(1)
    assert replies == [("id of ping", b"PING"), ("id of ", b"")]


def test_ack_waits_for_reply_and_only_reply_is_retried(warren, amqp, queue):
    amqp.declare(queue + ".replies", max_length=1, overflow="reject-publish")
    amqp.publish(queue + ".replies", b"in the way")
    amqp.fill_queue(queue, b"ping", reply_to=queue + ".replies")
    flags = "--attempts", 1000, "--retry-delay", "20ms", "--max-retry-delay", "20ms", "--count", 1
    warren.listen(queue, *flags, script="cat").wait_for_metric("retried_total").kill()
    amqp.wait_for_idle_queue(queue, 1)
    listener = warren.listen(queue, *flags,
                             script="echo run >>runs; cat").wait_for_metric("retried_total", 2)
    assert amqp.consume_bodies(queue + ".replies", 2) == [b"in the way", b"ping"]
    assert listener.wait().err.count("cannot reply") >= 2
    assert warren.read_words("runs") == ["run"]


def test_missing_reply_queue_is_logged_and_does_not_block(warren, amqp, queue):
    amqp.fill_queue(queue, b"ping", reply_to="nobody")
    assert 'no queue "nobody"' in warren.listen(queue, "--count", 1, script="cat").wait().err
    amqp.wait_for_idle_queue(queue, 0)


def test_empty_result_sends_no_reply_by_default(warren, amqp, queue):
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"task", reply_to=queue + ".replies")
    warren.listen(queue, "--count", 1, script="cat >>log").wait()
    assert (warren.read_words("log"), amqp.get_depth(queue + ".replies")) == (["task"], 0)


@pytest.mark.parametrize("words, expected", [
    (["--", "cat"], b"12"),
    (["--worker", "--", sys.executable, ROOT / "examples/worker.py"], b"144\n"),
])
def test_undeliverable_reply_is_printed(warren, amqp, queue, mode, words, expected):
    amqp.fill_queue(queue, b"12", reply_to="nobody")
    listener = warren.listen(queue, mode, "--count", 1, *words, stdout=subprocess.PIPE)
    with listener.popen.stdout as reader:
        assert reader.read() == expected
    listener.wait()
    amqp.wait_for_idle_queue(queue, 0)


def test_reply_never_prints_result(warren, amqp, queue):
    amqp.declare(queue + ".replies")
    amqp.fill_queue(queue, b"ping", reply_to=queue + ".replies")
    assert warren.listen(queue, "--reply", "never", "--count", 1, "--", "cat").wait().out == b"ping"
    assert amqp.get_depth(queue + ".replies") == 0


def test_reply_never_lets_output_forward_request(warren, queue):
    flow = warren.write_flow({"queue": queue, "reply": "never"}, "tr a-z A-Z",
                             {"queue": queue + ".next"})
    warren.start_flows(flow).wait_until_ready()
    warren.listen(queue + ".next", script="cat; printf !")
    assert start_request(warren, queue, "--reply-timeout", "1m",
                         input=b"ping").wait().out == b"PING!"


def test_worker_replies_to_send_request(warren, queue):
    warren.listen(queue, "--worker", "--", sys.executable,
                  ROOT / "examples/worker.py").wait_until_ready()
    caller = start_request(warren, queue, "--lines", input=join_lines(make_bodies(10000)))
    assert caller.wait().lines == [b"%d" % (n * n) for n in range(10000)]
    assert start_request(warren, queue, input=b"12").wait().out == b"144"


def test_amqplib_calls_warren(warren, queue):
    warren.listen(queue, script="tr a-z A-Z").wait_until_ready()
    assert start_amqplib(warren, "caller", queue).wait().lines == [b"c-1 PING"]


def test_warren_calls_amqplib(warren, amqp, queue):
    amqp.declare(queue)
    start_amqplib(warren, "responder", queue).wait_until(lambda: amqp.count_consumers(queue),
                                                         "consuming")
    record, = start_request(warren, queue, "--json", input=b'{"body": "ping"}').wait().records
    assert record["body"] == "gnip"
