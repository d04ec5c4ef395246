"""Restores into queues that drop their oldest messages when they are full."""
import pytest

from command import block_until_file, make_bodies
from parking import get_parking_arguments, list_parked_bodies

QUEUED = [b"queued %d" % number for number in range(5)]
PARKED = [b"parked %d" % number for number in range(50)]


def fill_parking_queue(amqp, queue, kind, bodies):
    amqp.declare(queue + ".failed", kind, **get_parking_arguments(queue, kind))
    amqp.publish(queue + ".failed", *bodies)


def consume_queued(warren, amqp, queue):
    return warren.listen(queue, "--count", amqp.get_depth(queue)).wait().lines


def test_restore_stops_at_length_limit_of_arguments(warren, amqp, queue, kind):
    amqp.declare(queue, kind, max_length=10)
    amqp.publish(queue, *QUEUED)
    fill_parking_queue(amqp, queue, kind, PARKED)
    restore = warren.run_failed("restore", queue, "--all", status=1)
    assert restore.lines == [b"restored 5"]
    assert ("stay in" in restore.err and ": 45;" in restore.err
            and "x-max-length is 10" in restore.err)
    assert warren.run_failed("restore", queue, "--all", status=1).lines == [b"restored 0"]
    assert consume_queued(warren, amqp, queue) == QUEUED + PARKED[:5]
    assert list_parked_bodies(warren, queue) == PARKED[5:]


@pytest.mark.parametrize("queued", [[], QUEUED], ids=["empty", "not-empty"])
@pytest.mark.parametrize("policy", ["length-10", "bytes-100"])
def test_restore_loses_nothing_to_length_limit_of_policy(warren, amqp, under_policy, kind, policy,
                                                         queued):
    queue = under_policy(policy)
    amqp.fill_queue(queue, *queued, kind=kind)
    fill_parking_queue(amqp, queue, kind, PARKED)
    for _ in range(2):
        assert "is full" in warren.run_failed("restore", queue, "--all", status=1).err
    remaining = consume_queued(warren, amqp, queue) + list_parked_bodies(warren, queue)
    assert sorted(remaining) == sorted(queued + PARKED)


def test_restore_loses_nothing_behind_busy_listener(warren, amqp, under_policy, kind):
    queue = under_policy("length-10")
    amqp.fill_queue(queue, b"first", kind=kind)
    fill_parking_queue(amqp, queue, kind, PARKED)
    listener = warren.listen(queue, script=f"cat; echo; {block_until_file('go')}")
    listener.wait_for_lines(1)
    assert "is full" in warren.run_failed("restore", queue, "--all", status=1).err
    warren.touch("go")
    listener.wait_for_lines(11)
    assert sorted(listener.stop().lines[1:] + list_parked_bodies(warren, queue)) == sorted(PARKED)


def test_restore_refills_short_queue_that_listener_drains(warren, amqp, queue):
    amqp.declare(queue, max_length=3)
    fill_parking_queue(amqp, queue, "classic", PARKED)
    listener = warren.listen(queue).wait_until_ready()
    while warren.list_failures(queue):
        warren.start("failed", "restore", "--url", warren.url, "--queue", queue,
                     "--all").popen.wait()
    listener.wait_until(lambda: set(listener.lines) == set(PARKED), "every message")


def test_restores_without_limit_keep_queue_and_its_order(warren, amqp, under_policy, kind):
    queue = under_policy("limit-2")
    amqp.fill_queue(queue, *QUEUED, kind=kind)
    fill_parking_queue(amqp, queue, kind, make_bodies(1004))
    for run in warren.list_failures(queue)[:4]:
        warren.run_failed("restore", queue, run["id"])
    assert warren.run_failed("restore", queue, "--all").lines == [b"restored 1000"]
    bodies = consume_queued(warren, amqp, queue)
    assert bodies[:9] == QUEUED + make_bodies(4) and sorted(bodies[5:]) == sorted(make_bodies(1004))
