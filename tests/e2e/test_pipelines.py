"""Parallel and ordered runs, and batches."""
import json
import random
import sys

import pytest

from amqp_client import AmqpClient
from broker import run_broker
from command import block_until_file, make_bodies

# Reads a batch, appends it to the file "batches", and then runs the test's code.
BATCH = """
import json, os, sys
bodies = [json.loads(line)["body"] for line in sys.stdin]
with open("batches", "a") as log:
    print(",".join(bodies), file=log)
"""


def make_batch_command(code=""):
    return "--", sys.executable, "-S", "-c", BATCH + code


def read_batches(warren):
    return [batch.split(",") for batch in warren.read_words("batches")]


@pytest.mark.threads
def test_concurrency_limits_parallel_runs(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(10))
    listener = warren.listen(queue, "--concurrency", 4, "--count", 10,
                             script=f'echo "$(cat)"; {block_until_file("go")}')
    assert sorted(listener.wait_for_lines(4)) == make_bodies(4) and amqp.get_depth(queue) == 6
    warren.touch("go")
    assert sorted(listener.wait().lines) == make_bodies(10)


@pytest.mark.threads
@pytest.mark.parametrize("order", ["routing-key", "header.device", "queue"])
def test_order_holds_within_key_across_retries(warren, amqp, queue, exchange, order, mode, kind):
    binding = "--exchange-type", "fanout", "--exchange", exchange, "--queue-type", kind
    generator = random.Random(1)
    sent = [(generator.choice("abcde"), number) for number in range(120)]
    warren.send(queue, *binding, "--json", input="\n".join(json.dumps(
        {"routing-key": key if order == "routing-key" else str(number), "headers": {"device": key},
         "body": f"{key} {number}"}) for key, number in sent).encode())
    listener = warren.listen(
        queue, mode, "--concurrency", 4, "--order-by", order, "--attempts", 3, "--retry-delay",
        "20ms", "--count", 120,
        script='read -r key n; [ $((n % 7)) != 0 -o $WARREN_ATTEMPT = 3 ] && echo "$key $n"')
    done = [(line.split()[0].decode(), int(line.split()[1])) for line in listener.wait().lines]
    if order == "queue":
        assert done == sent
    assert sorted(done, key=lambda pair: pair[0]) == sorted(sent)


def test_retry_blocks_only_its_key_until_message_is_parked(warren, amqp, queue):
    amqp.fill_queue(queue, b"bad", *[b"behind"] * 30, headers={"k": 1})
    amqp.publish(queue, b"other", headers={"k": 2})
    listener = warren.listen(queue, "--order-by", "header.k", "--attempts", 1000, "--retry-delay",
                             "20ms", "--max-retry-delay", "20ms", script="grep -v bad")
    assert listener.wait_for_lines(1) == [b"other"]
    listener.stop()
    amqp.wait_for_idle_queue(queue, 31)
    listener = warren.listen(queue, "--order-by", "header.k", "--attempts", 2, "--count", 30,
                             script=f"grep -v bad && warren peek --url {warren.url} --queue "
                                    f"{queue}.failed | grep -q 'messages: 1'")
    assert listener.wait().lines == [b"behind"] * 30 and listener.err.count("attempt 1 of 2") == 1


@pytest.mark.threads
def test_batch_runs_when_full_or_after_batch_wait(warren, amqp, queue, mode):
    amqp.fill_queue(queue, *make_bodies(25))
    flags = mode, "--batch-size", 10
    warren.listen(queue, *flags, "--batch-wait", "10m", "--count", 20, *make_batch_command()).wait()
    listener = warren.listen(queue, *flags, "--batch-wait", "2s", *make_batch_command())
    listener.wait_until(lambda: len(read_batches(warren)) == 3, "the last batch")
    listener.stop()
    assert [len(batch) for batch in read_batches(warren)] == [10, 10, 5]
    assert sum(read_batches(warren), []) == [str(number) for number in range(25)]
    amqp.wait_for_idle_queue(queue, 0)


def test_batch_is_acknowledged_only_after_it_succeeds(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(10))
    listener = warren.listen(queue, "--batch-size", 10,
                             script=f"wc -l; {block_until_file('never')}")
    assert listener.wait_for_lines(1) == [b"10"]
    listener.kill()
    amqp.wait_for_idle_queue(queue, 10)


@pytest.mark.parametrize("order", ["none", "queue"])
def test_failed_batch_is_bisected_to_failing_message(warren, amqp, queue, mode, order):
    amqp.fill_queue(queue, *make_bodies(500))
    listener = warren.listen(queue, mode, "--batch-size", 500, "--batch-wait", "10m",
                             "--order-by", order, "--attempts", 2, "--retry-delay", "10ms",
                             *make_batch_command("sys.exit('333' in bodies)"))
    listener.wait_for_metric("parked_total").wait_until(
        lambda: sum(len(batch) for batch in read_batches(warren) if "333" not in batch) == 499)
    assert "after 2 attempts" in listener.stop().err
    good = [int(body) for batch in read_batches(warren) if "333" not in batch for body in batch]
    assert (good if order == "queue" else sorted(good)) == [n for n in range(500) if n != 333]
    assert len(read_batches(warren)) <= 20
    assert [failure["message"]["body"] for failure in warren.list_failures(queue)] == ["333"]


def test_retry_does_not_prevent_later_batches_from_filling(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(50))
    listener = warren.listen(queue, "--batch-size", 10, "--prefetch", 10,
                             "--batch-wait", "10m", "--retry-delay", "1h", "--count", 49,
                             *make_batch_command("sys.exit('3' in bodies)"))
    listener.wait()
    amqp.wait_for_idle_queue(queue, 1)


def test_command_can_name_messages_that_failed(warren, amqp, queue):
    amqp.fill_queue(queue, b"a", b"bad", b"c")
    listener = warren.listen(queue, "--batch-size", 3, "--attempts", 2, "--retry-delay", "10ms",
                             *make_batch_command("""
with open(os.environ["WARREN_FAILED"], "w") as failed:
    print(bodies.index("bad") + 1, "it is bad", file=failed)"""))
    assert "after 2 attempts: it is bad" in listener.wait_for_metric("parked_total").stop().err
    assert read_batches(warren) == [["a", "bad", "c"], ["bad"]]
    amqp.wait_for_idle_queue(queue, 0)


@pytest.mark.parametrize("script", ['echo 1 >"$WARREN_FAILED"; exit 1', 'echo 9 >"$WARREN_FAILED"'])
def test_invalid_failure_report_fails_whole_batch(warren, amqp, queue, script):
    amqp.fill_queue(queue, b"a", b"b")
    warren.listen(queue, "--batch-size", 2, "--attempts", 1,
                  script=script).wait_for_metric("parked_total", 2)


def test_each_output_line_of_batch_is_published_once(warren, amqp, queue, exchange):
    amqp.fill_queue(queue, *make_bodies(4))
    flow = warren.start_flows(warren.write_flow({"queue": queue, "batch-size": 4, "attempts": 100,
                                                 "retry-delay": "50ms", "max-retry-delay": "50ms"},
                                                r"echo run >>runs; printf 'one\n\ntwo\n'",
                                                {"exchange-type": "fanout", "exchange": exchange}))
    flow.wait_for_metric("retried_total", 8)
    amqp.declare(queue + ".out")
    amqp.channel.queue_bind(queue + ".out", exchange)
    assert sorted(amqp.consume_bodies(queue + ".out", 2)) == [b"one", b"two"]
    flow.stop()
    assert warren.read_words("runs") == ["run"] and amqp.get_depth(queue + ".out") == 0
    amqp.wait_for_idle_queue(queue, 0)


def test_forwarded_batch_fails_only_messages_that_output_refuses(warren, amqp, queue):
    amqp.fill_queue(queue, b"a", b"b", headers={"n": 1})
    amqp.publish(queue, b"bare")
    flow = warren.start_flows(
        warren.write_flow({"queue": queue, "batch-size": 3, "attempts": 1},
                          output={"queue": queue + ".out", "type": "${header.n}"}))
    flow.wait_for_metric("parked_total").stop()
    assert (amqp.consume_bodies(queue + ".out"),
            amqp.consume_bodies(queue + ".failed")) == ([b"a", b"b"], [b"bare"])


def test_flow_forwards_between_two_brokers(warren, amqp, queue):
    sent = dict(type="t", message_id="m", priority=2, headers={"n": 5, "list": [1, {"a": None}]})
    amqp.fill_queue(queue, *make_bodies(1000), **sent)
    with run_broker() as other:
        flow = warren.start_flows(warren.write_flow({"queue": queue},
                                                    output={"url": other.url, "queue": queue}))
        arrived = AmqpClient(other.port).consume(queue, 1000)
        flow.stop()
    assert [message.body for message in arrived] == make_bodies(1000)
    assert {name: getattr(arrived[-1].properties, name) for name in sent} == sent
    amqp.wait_for_idle_queue(queue, 0)


@pytest.mark.parametrize("flags, error", [
    (["--order-by", "routingkey"], "is not one of none, queue, routing-key, header.NAME"),
    (["--batch-wait", "1s"], "--batch-wait: would be ignored"),
    (["--batch-size", "10", "--prefetch", "5"], "--prefetch: is below batch-size"),
    (["--worker"], "a command must follow --"),
])
def test_invalid_settings_are_rejected(warren, flags, error):
    assert error in warren.listen("q", *flags).wait(2).err
