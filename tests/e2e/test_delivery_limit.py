"""Quorum queues whose delivery limit is set by a policy, which is not visible over AMQP."""
from contextlib import closing

import pytest

from broker import wait_until
from command import block_until_file, make_bodies
from parking import list_parked, park
from proxy import Proxy

DEFERRING_SCRIPT = "echo deferred; exit 75"


def drain_queue(warren, amqp, queue, count):
    """Consumes `count` messages, asserts that none remain, and returns their sorted bodies."""
    amqp.wait_for_idle_queue(queue, count)
    bodies = warren.listen(queue, "--count", count).wait().lines
    amqp.wait_for_idle_queue(queue, 0)
    assert warren.list_failures(queue) == []
    return sorted(bodies)


@pytest.mark.parametrize("policy", ["limit-2", "limit-3"])
def test_queue_manager_calls_do_not_change_parked_messages(warren, amqp, under_policy, policy):
    queue = under_policy(policy)
    park(warren, amqp, queue, make_bodies(10), "quorum").stop()
    parked = list_parked(warren, queue)
    assert [body for _, body in parked] == make_bodies(10)
    for _ in range(4):
        warren.run_failed("show", queue, parked[5][0])
        assert list_parked(warren, queue) == parked
    amqp.wait_for_idle_queue(queue, 0)
    amqp.wait_for_idle_queue(queue + ".failed", 10)


def test_peek_deletes_nothing_and_keeps_order_of_whole_queue(warren, amqp, under_policy):
    queue = under_policy("limit-2")
    amqp.fill_queue(queue, *make_bodies(10), kind="quorum")
    for _ in range(6):
        amqp.wait_for_idle_queue(queue, 10)
        peeked = warren.run("peek", "--url", warren.url, "--queue", queue, "--messages", 10)
        assert peeked.lines[2:] == make_bodies(10)
    assert drain_queue(warren, amqp, queue, 10) == make_bodies(10)


class SingleConnectionProxy(Proxy):
    """Refuses every connection but the first, as a broker at its connection limit does."""

    def _serve(self, client):
        self.refusing = self.accepted > 1
        super()._serve(client)


def test_peek_that_cannot_reach_broker_to_republish_reads_nothing(warren, amqp, under_policy):
    queue = under_policy("limit-2")
    amqp.fill_queue(queue, *make_bodies(10), kind="quorum")
    for _ in range(4):
        with closing(SingleConnectionProxy(amqp.parameters.port)) as proxy:
            peek = warren.run("peek", "--url", proxy.url, "--queue", queue, "--messages", 10,
                              status=1)
        assert "could not be republished now" in peek.err
    assert drain_queue(warren, amqp, queue, 10) == make_bodies(10)


@pytest.mark.threads
@pytest.mark.parametrize("prefetch", ["auto", 10])
def test_stops_during_outage_delete_nothing(warren, amqp, under_policy, prefetch):
    queue = under_policy("limit-2")
    amqp.fill_queue(queue, *make_bodies(10), kind="quorum")
    for _ in range(6):
        warren.listen(queue, "--prefetch", prefetch,
                      script=DEFERRING_SCRIPT).wait_for_state("paused").stop()
    assert drain_queue(warren, amqp, queue, 10) == make_bodies(10)


@pytest.mark.parametrize("prefetch", ["auto", 10])
def test_crashes_delete_nothing(warren, amqp, under_policy, prefetch):
    queue = under_policy("limit-2")
    amqp.fill_queue(queue, *make_bodies(10), kind="quorum")
    for _ in range(6):
        listener = warren.listen(queue, "--prefetch", prefetch,
                                 script=f"echo started; {block_until_file('never')}")
        listener.wait_for_lines(1)
        amqp.wait_for_depth(queue, 9 if prefetch == "auto" else 0)
        listener.kill()
        wait_until(lambda: not amqp.count_consumers(queue), "the consumer count to reach 0")
    # A crash right after a republish can leave both copies.
    listener = warren.listen(queue)
    listener.wait_until(lambda: set(listener.lines) == set(make_bodies(10)), "every message")


def test_repeated_short_runs_delete_nothing(warren, amqp, under_policy):
    queue = under_policy("limit-2")
    amqp.fill_queue(queue, *make_bodies(12), kind="quorum")
    warren.run("peek", "--url", warren.url, "--queue", queue, "--messages", 12)
    bodies = [warren.listen(queue, "--count", 1).wait().lines[0] for _ in range(12)]
    assert sorted(bodies) == sorted(make_bodies(12))


def test_message_that_crashes_its_host_is_parked_with_its_route(warren, amqp, under_policy,
                                                                exchange):
    queue = under_policy("limit-2")
    binding = "--exchange-type", "fanout", "--exchange", exchange
    warren.run("declare", "--url", warren.url, "--queue", queue, "--queue-type", "quorum", *binding)
    amqp.publish("first.key", b"poison", exchange=exchange, type="order")
    for _ in range(25):
        listener = warren.listen(queue, script="kill -9 $PPID")
        listener.wait_until(lambda: listener.popen.poll() or "parked in" in listener.err)
        if "parked in" in listener.err:
            break
    listener.stop()
    run, = warren.list_failures(queue)
    assert "delivered 16 times and never finished" in run["reason"]
    assert [run["message"][name] for name in ("exchange", "routing-key", "type", "body")] == [
        exchange, "first.key", "order", "poison"]


def test_republished_message_keeps_its_attempts(warren, amqp, under_policy):
    queue = under_policy("limit-3")
    amqp.fill_queue(queue, b"bad", kind="quorum")
    flags = "--retry-delay", "1h", "--attempts", 3
    script = 'echo "$WARREN_ATTEMPT $WARREN_REDELIVERED"; false'
    outputs = [
        warren.listen(queue, *flags, script=script).wait_for_metric("retried_total").stop().out
        for _ in range(3)]
    assert outputs == [b"1 false\n", b"1 true\n", b"2 true\n"]


def test_connection_test_states_risk_of_order_by(warren, amqp, queue):
    amqp.declare(queue, "quorum")
    flags = "test", "--url", warren.url, "--queue", queue
    assert b"at risk" not in warren.run(*flags).out
    assert b"at risk: with order-by" in warren.run(*flags, "--order-by", "queue").out


def test_user_who_may_not_publish_still_consumes(warren, amqp, queue):
    amqp.fill_queue(queue, b"work", kind="quorum")
    login = "--login", "read-only", "--password", "secret-of-read-only"
    for _ in range(3):
        warren.listen(queue, *login, script=DEFERRING_SCRIPT).wait_for_state("paused").stop()
    assert b"at risk" in warren.run("test", "--url", warren.url, "--queue", queue, *login).out
    listener = warren.listen(queue, *login, "--count", 1).wait()
    assert listener.lines == [b"work"] and "cannot republish" in listener.err


@pytest.mark.parametrize("interruption", ["stop", "kill", "cut"])
def test_order_holds_across_interruptions(warren, amqp, proxy, queue, interruption):
    amqp.fill_queue(queue, *make_bodies(1000), kind="quorum")
    (warren.directory / "worker.py").write_text("""
import json, os, sys
with open("done", "a", buffering=1) as done:
    for line in sys.stdin:
        request = json.loads(line)
        defers = request["body"] == "500" and not os.path.exists("up")
        if not defers:
            print(request["body"], file=done)
        print(json.dumps({"id": request["id"], "verdict": "later" if defers else "done"}),
              flush=True)
""")

    def start_listener():
        return warren.listen(queue, "--order-by", "queue", "--worker", "--", "python3",
                             "worker.py", url=proxy.url)
    listener = start_listener()
    for round in range(1, 4):
        if interruption == "cut":
            listener.wait_for_reconnect(round - 1).wait_for_state("paused")
            proxy.cut()
        else:
            getattr(listener.wait_for_state("paused"), interruption)()
            wait_until(lambda: not amqp.count_consumers(queue), "the consumer count to reach 0")
            listener = start_listener()
    warren.touch("up")
    listener.wait_until(lambda: len(set(warren.read_words("done"))) == 1000, "every message")
    assert list(dict.fromkeys(warren.read_words("done"))) == [str(number) for number in range(1000)]
