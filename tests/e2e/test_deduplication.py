"""deduplicate-by: a message whose key has succeeded is acknowledged without a run."""
import pytest

from amqp_client import AmqpClient
from broker import run_broker
from command import block_until_file, make_bodies
from console import execute_in_store
from proxy import Proxy

BY_ID = "--deduplicate-by", "message-id"
RECORD = "cat >>runs; echo >>runs"


def test_key_survives_a_restart_and_a_message_without_one_runs(warren, amqp, queue, mode):
    amqp.fill_queue(queue, b"first", b"repeat", message_id="1")
    amqp.publish(queue, b"keyless", b"keyless")
    listener = warren.listen(queue, mode, *BY_ID, script=RECORD)
    listener.wait_for_metric("done_total", 3).wait_for_metric("deduplicated_total").stop()
    amqp.publish(queue, b"again", message_id="1")
    warren.listen(queue, mode, *BY_ID, script=RECORD).wait_for_metric("deduplicated_total").stop()
    assert warren.read_words("runs") == ["first", "keyless", "keyless"]
    amqp.wait_for_idle_queue(queue, 0)


def test_keys_belong_to_one_flow(warren, amqp, queue):
    for name in queue, queue + ".other":
        amqp.fill_queue(name, b"work", message_id="1")
        assert warren.listen(name, *BY_ID, "--count", 1).wait().lines == [b"work"]


def test_key_expires_and_is_deleted(warren, amqp, queue):
    words = "--deduplicate-by", "body.id", "--count"
    amqp.fill_queue(queue, *[b'{"id": %d}' % number for number in range(20)])
    warren.listen(queue, *words, 20).wait()
    execute_in_store(warren, "UPDATE keys SET recorded_at = recorded_at - 3600001")
    amqp.publish(queue, *[b'{"id": %d}' % number for number in range(19, 60)])
    assert len(warren.listen(queue, *words, 41, "--prefetch", 4).wait().lines) == 41
    assert execute_in_store(warren, "SELECT count(*) FROM keys") == [(41,)]


@pytest.mark.parametrize("exit_code, runs", [(0, ["first", "other"]),
                                             (65, ["first", "other", "second"])])
def test_duplicate_of_a_running_message_waits_for_its_result(warren, amqp, queue, exit_code, runs):
    amqp.fill_queue(queue, b"first", b"second", message_id="1")
    amqp.publish(queue, b"other", message_id="2")
    script = f"""read -r body; echo $body >>runs
                 [ $body != first ] || {{ {block_until_file("go")}; exit {exit_code}; }}"""
    listener = warren.listen(queue, *BY_ID, "--concurrency", 3, script=script)
    listener.wait_for_metric("done_total")
    assert "second" not in warren.read_words("runs")
    warren.touch("go")
    listener.wait_for_metric("done_total", 2)
    listener.wait_for_metric("parked_total" if exit_code else "deduplicated_total").stop()
    assert sorted(warren.read_words("runs")) == runs
    amqp.wait_for_idle_queue(queue, 0)


def test_duplicates_within_a_batch(warren, amqp, queue):
    amqp.fill_queue(queue, *[b'{"id": %d}' % (number // 3) for number in range(30)])
    listener = warren.listen(queue, "--deduplicate-by", "body.id", "--batch-size", 8)
    listener.wait_for_metric("deduplicated_total", 20).wait_for_metric("done_total", 10).stop()
    assert listener.lines == [b'{"id": %d}' % number for number in range(10)]


def test_run_that_ends_after_its_connection_is_not_repeated(warren, amqp, queue, proxy):
    amqp.fill_queue(queue, b"work", message_id="1")
    listener = warren.listen(queue, *BY_ID, "--concurrency", 2, url=proxy.url,
                             script=f"{RECORD}; {block_until_file('go')}")
    listener.wait_until(lambda: warren.read_words("runs"))
    proxy.cut()
    listener.wait_for_reconnect()
    warren.touch("go")
    listener.wait_for_metric("deduplicated_total").stop()
    assert warren.read_words("runs") == ["work"]
    amqp.wait_for_idle_queue(queue, 0)


def test_restored_message_runs(warren, amqp, queue, mode):
    amqp.fill_queue(queue, b"work", message_id="1")
    listener = warren.listen(queue, mode, *BY_ID, script="[ -e fixed ] || exit 65")
    listener.wait_for_metric("parked_total").wait_until(lambda: warren.list_failures(queue))
    warren.touch("fixed")
    warren.run_failed("restore", queue, "--all")
    listener.wait_for_metric("done_total")


@pytest.mark.long
def test_broker_kills_and_cut_links_repeat_no_run(warren, queue):
    count = 30_000
    with run_broker() as broker:
        amqp, proxy = AmqpClient(broker.port), Proxy(broker.port)
        amqp.fill_queue(queue, *make_bodies(count))
        listener = warren.listen(queue, "--deduplicate-by", "body", url=proxy.url)
        for step in range(1, 5):
            listener.wait_until(lambda: len(listener.out) > step * count // 2, "progress")
            if step % 2:
                proxy.cut()
            else:
                broker.kill()
                broker.start()
        amqp.discard_connection()
        listener.wait_for_lines(count, timeout=120)
        listener.wait_until(lambda: not amqp.get_depth(queue), "an empty queue")
        listener.wait_for_metric("deduplicated_total")
        assert sorted(listener.stop().lines, key=int) == make_bodies(count)
        proxy.close()
