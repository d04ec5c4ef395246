"""The parking queue under policies, with several readers, and after an upgrade."""
import json

import pika
import pytest

from amqp_client import RawProperties
from broker import wait_until
from command import ROOT, make_bodies
from parking import get_parking_arguments, list_parked, list_parked_bodies, park

RELEASED_MESSAGES = json.loads((ROOT / "tests/fixtures/0.1.0/parked.json").read_text())


def restore_and_run(warren, listener, queue, count):
    """Asserts that each of `count` parked messages ran once, and runs again after a restore."""
    assert sorted(listener.lines) == sorted(b"ran " + body for body in make_bodies(count))
    warren.touch("repaired")
    assert warren.run_failed("restore", queue, "--all").lines == [b"restored %d" % count]
    assert sorted(listener.wait_for_lines(2 * count)[count:]) == sorted(listener.lines[:count])


@pytest.mark.threads
@pytest.mark.parametrize("policy, rule, kind", [
    ("parked-ttl", "message-ttl", "classic"), ("parked-ttl", "message-ttl", "quorum"),
    ("parked-no-ttl", "message-ttl", "classic"), ("parked-length", "max-length", "quorum")])
def test_messages_that_policy_removes_stay_restorable(warren, amqp, under_policy, policy, rule,
                                                      kind):
    queue = under_policy(policy)
    # A history of dead-lettering from its own queue must not make the broker see a cycle.
    death = {"queue": queue, "reason": "expired", "count": 1, "exchange": "", "routing-keys": ["k"]}
    listener = park(warren, amqp, queue, make_bodies(20), kind, headers={"x-death": [death]})
    listener.wait_for_log(f"a policy with {rule}")
    wait_until(lambda: amqp.exists(queue + ".failed.held"), "the listener's flag")
    listed = warren.run_failed("list", queue, "--json")
    assert "a policy removes messages" in listed.err
    assert [run["message"]["body"].encode() for run in listed.records] == make_bodies(20)
    assert list_parked(warren, queue) == [(run["id"], body)
                                          for run, body in zip(listed.records, make_bodies(20))]
    assert listener.count_wakeups() < 5000
    restore_and_run(warren, listener, queue, 20)
    assert listener.err.count("a policy with") == 1


def test_messages_removed_while_no_listener_runs_are_parked_again(warren, amqp, under_policy, kind):
    queue = under_policy("parked-ttl")
    park(warren, amqp, queue, make_bodies(20), kind).stop()
    amqp.wait_for_idle_queue(queue, 20)
    listener = warren.listen(queue).wait_for_log("a policy with message-ttl")
    wait_until(lambda: amqp.exists(queue + ".failed.held"), "the listener's flag")
    assert list_parked_bodies(warren, queue) == make_bodies(20)
    assert listener.stop().lines == []


def test_parking_queue_does_not_expire_while_listener_runs(warren, amqp, under_policy, kind):
    queue = under_policy("parked-expires")
    listener = park(warren, amqp, queue, make_bodies(20), kind)
    for _ in range(2):
        # The expiry of an unused queue shows that the policy has acted. A declare would count as
        # use, so the expiry is detected by an exchange that is deleted with its last binding.
        canary = f"{queue}-canary.failed"
        amqp.channel.exchange_declare(canary, "fanout", auto_delete=True)
        amqp.declare(canary, kind)
        try:
            amqp.channel.queue_bind(canary, canary)
        except pika.exceptions.ChannelClosedByBroker as error:
            assert error.reply_code == 404  # it has expired already
            continue
        wait_until(lambda: not amqp.exists(exchange=canary), "the unused queue to expire")
    assert list_parked_bodies(warren, queue) == make_bodies(20)
    restore_and_run(warren, listener, queue, 20)


def test_concurrent_lists_each_see_every_message(warren, amqp, queue, kind):
    amqp.declare(queue, kind)
    amqp.declare(queue + ".failed", kind, **get_parking_arguments(queue, kind))
    amqp.publish(queue + ".failed", *make_bodies(600))
    readers = [warren.start("failed", "list", "--url", warren.url, "--queue", queue, "--json")
               for _ in range(4)]
    for reader in readers:
        bodies = [run["message"]["body"].encode() for run in reader.wait().records]
        assert sorted(bodies) == sorted(make_bodies(600))


def test_list_that_republishes_shows_each_message_once(warren, amqp, queue):
    amqp.declare(queue, "quorum")
    amqp.declare(queue + ".failed", "quorum", **get_parking_arguments(queue, "quorum"))
    amqp.publish(queue + ".failed", *make_bodies(4500))
    for _ in range(3):
        assert list_parked_bodies(warren, queue) == make_bodies(4500)


def test_list_reports_that_neither_queue_exists(warren, amqp, queue):
    assert f'neither the queue "{queue}" nor' in warren.run_failed("list", queue, status=1).err
    amqp.declare(queue)
    assert "no failed runs" in warren.run_failed("list", queue).err


def test_user_without_dead_letter_permission_parks_with_warning(warren, amqp, queue):
    login = "--login", "no-read-parked", "--password", "secret-of-no-read-parked"
    amqp.fill_queue(queue, b"bad")
    test = "test", "--url", warren.url, "--queue", queue, *login
    assert b"at risk: it has no dead-letter exchange" in warren.run(*test).out
    for _ in range(2):
        listener = warren.listen(queue, *login, "--attempts", 1, script="false").wait_until_ready()
        wait_until(lambda: amqp.get_depth(queue + ".failed") == 1, "the parked message")
        listener.stop()
    assert b"at risk: it has no dead-letter exchange" in warren.run(*test).out
    assert list_parked_bodies(warren, queue) == [b"bad"]


# ---- Parking queues of version 0.1.0 ----

def create_released_parking_queue(amqp, queue, kind, filler_count=0):
    amqp.declare(queue, kind)
    amqp.declare(queue + ".failed", kind, **get_parking_arguments(queue, kind, dead_letters=False))
    for message in RELEASED_MESSAGES["parked"]:
        amqp.publish(queue + ".failed", bytes.fromhex(message["body"]),
                     properties=RawProperties(bytes.fromhex(message["properties"])))
    amqp.publish(queue + ".failed", *make_bodies(filler_count))


def assert_upgraded(warren, amqp, queue, kind):
    amqp.declare(queue + ".failed", kind, **get_parking_arguments(queue, kind))
    assert not amqp.exists(queue + ".failed.upgrade")
    assert b"at risk" not in warren.run("test", "--url", warren.url, "--queue", queue).out


def test_released_messages_are_listed_and_restored_intact(warren, amqp, queue):
    create_released_parking_queue(amqp, queue, "classic")
    assert warren.list_failures(queue) == RELEASED_MESSAGES["listed"]
    warren.run_failed("restore", queue, "--all")
    for message in RELEASED_MESSAGES["restored"]:
        amqp.publish(queue, bytes.fromhex(message["body"]),
                     properties=RawProperties(bytes.fromhex(message["properties"])))
    expected = [run["message"] for run in RELEASED_MESSAGES["listed"]]
    listener = warren.listen(queue, "--json", "--count", 2 * len(expected))
    assert listener.wait().records == 2 * expected


def test_listeners_that_start_together_upgrade_parking_queue(warren, amqp, queue, kind):
    create_released_parking_queue(amqp, queue, kind)
    assert b"at risk" in warren.run("test", "--url", warren.url, "--queue", queue).out
    listeners = [warren.listen(queue) for _ in range(3)]
    for listener in listeners:
        listener.wait_until_ready()
    assert [listener.stop().lines for listener in listeners] == [[]] * 3
    assert sum(listener.err.count("declared again") for listener in listeners) == 1
    assert_upgraded(warren, amqp, queue, kind)
    for run, released in zip(warren.list_failures(queue), RELEASED_MESSAGES["listed"], strict=True):
        run["message"]["redelivered"] = False
        assert run == released


def test_upgrade_waits_until_source_has_no_consumer(warren, amqp, queue):
    create_released_parking_queue(amqp, queue, "classic")
    tag = amqp.channel.basic_consume(queue, lambda *_: None)
    assert "has a consumer" in warren.listen(queue).wait_until_ready().stop().err
    amqp.channel.basic_cancel(tag)
    warren.run("declare", "--url", warren.url, "--queue", queue)
    assert_upgraded(warren, amqp, queue, "classic")


def test_interrupted_upgrade_is_reported_and_completed(warren, amqp, queue, kind):
    create_released_parking_queue(amqp, queue, kind, filler_count=6000)
    staging = queue + ".failed.upgrade"
    listener = warren.listen(queue)
    listener.wait_until(lambda: amqp.exists(staging) and amqp.get_depth(staging),
                        "the upgrade to start")
    listener.kill()
    if amqp.exists(staging):
        assert "is not complete" in warren.run_failed("list", queue, status=1).err
    warren.listen(queue).wait_until_ready().stop()
    assert_upgraded(warren, amqp, queue, kind)
    bodies = {run["message"].get("body", "").encode() for run in warren.list_failures(queue)}
    assert bodies >= set(make_bodies(6000))
