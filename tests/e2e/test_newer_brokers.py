"""Behaviour of RabbitMQ after 4.2.5, through a proxy that imitates it in front of a real broker."""
from contextlib import closing

import pytest

from command import block_until_file
from newer_broker import NewerBroker
from parking import get_parking_arguments, list_parked_bodies

NO_CONFIGURE = "--login", "no-configure", "--password", "secret-of-no-configure"


@pytest.fixture
def newer(broker):
    with closing(NewerBroker(broker.port)) as proxy:
        yield proxy


def test_refused_passive_declares_block_no_publish_consume_or_parking(warren, amqp, newer, queue,
                                                                      exchange):
    newer.refuses_passive_declares = True
    amqp.declare(queue)
    amqp.declare(queue + ".failed", **get_parking_arguments(queue, "classic"))
    amqp.channel.exchange_declare(exchange, "fanout")
    amqp.channel.queue_bind(queue, exchange)
    flags = "--url", newer.url, *NO_CONFIGURE
    assert b"unverified queue" in warren.run("test", *flags, "--queue", queue).out
    warren.run("send", *flags, "--queue", queue, input=b"one")
    warren.run("send", *flags, "--exchange", exchange, input=b"two")
    listener = warren.listen(queue, *NO_CONFIGURE, "--attempts", 1, url=newer.url, script="exit 1")
    listener.wait_for_metric("parked_total", 2).stop()
    assert list_parked_bodies(warren, queue) == [b"one", b"two"]
    assert "unroutable" in warren.run("send", *flags, "--queue", queue + ".absent", status=1).err


def test_consumer_timeout_as_a_cancel_is_named_and_spends_attempts(warren, amqp, newer, queue):
    amqp.fill_queue(queue, b"slow", kind="quorum")
    listener = warren.listen(queue, "--attempts", 1, url=newer.url,
                             script=f"echo run >>runs; {block_until_file('finish')}")
    listener.wait_until(lambda: warren.read_words("runs"))
    newer.cancel_consumer()
    listener.wait_for_metric("parked_total")
    warren.touch("finish")
    assert "a delivery exceeded its consumer timeout" in listener.stop().err
    failure, = warren.list_failures(queue)
    assert failure["attempts"] == 1 and "consumer timeout" in failure["reason"]
    assert warren.read_words("runs") == ["run"]


def test_deleted_queue_is_not_taken_for_a_consumer_timeout(warren, amqp, newer, queue):
    amqp.fill_queue(queue, b"work", kind="quorum")
    listener = warren.listen(queue, url=newer.url,
                             script=f"touch started; {block_until_file('go')}")
    listener.wait_until((warren.directory / "started").exists)
    amqp.channel.queue_delete(queue)
    warren.touch("go")
    log = listener.wait_for_reconnect().stop().err
    assert "was deleted" in log and "consumer timeout" not in log


def test_forwarding_strips_the_counts_of_the_source_queue(warren, amqp, queue):
    amqp.fill_queue(queue, b"work",
                    headers={"x-delivery-count": 16, "x-acquired-count": 16, "a": 1})
    warren.start_flows(warren.write_flow({"queue": queue}, output={"queue": queue + ".out"}))
    message, = amqp.consume(queue + ".out", 1)
    assert message.properties.headers == {"a": 1}


def test_negative_delivery_limit_is_unlimited(warren, amqp, newer, queue):
    """An unlimited queue needs no parking queue to protect its messages."""
    amqp.declare(queue, "quorum", delivery_limit=-1)
    report = warren.run("test", "--url", newer.url, "--queue", queue, "--on-failure", "keep")
    assert b"these settings park nothing" in report.out
