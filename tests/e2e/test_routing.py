"""Exchanges, queues and bindings."""
import re

import pika
import pytest

from amqp_client import AmqpClient
from broker import wait_until
from command import make_bodies


@pytest.mark.threads
def test_messages_pass_in_order_and_are_acknowledged(warren, amqp, queue, kind):
    bodies = make_bodies(5000)
    warren.send(queue, "--lines", "--queue-type", kind, input=b"\n".join(bodies))
    assert warren.listen(queue, "--count", 5000).wait().lines == bodies
    amqp.wait_for_idle_queue(queue, 0)
    amqp.declare(queue, kind)


@pytest.mark.parametrize("kind, keys, expected, unmatched", [
    ("direct", ["a", "b,c"], ["a", "b,c"], ["b", "c", "A", ""]),
    ("topic", ["*.t", "coast.#"], ["n.t", "coast", "coast.x.y"], ["n.n.t", "t", "inland.x"]),
    ("fanout", [], ["", "anything"], []),
])
def test_input_receives_messages_matching_its_routing_keys(warren, amqp, queue, exchange, kind,
                                                           keys, expected, unmatched):
    flags = [word for key in keys for word in ("--routing-key", key)]
    listener = warren.listen(queue, "--exchange-type", kind, "--exchange", exchange, *flags,
                             "--json", "--count", len(expected)).wait_until_ready()
    for key in unmatched + expected:
        amqp.publish(key, b"", exchange=exchange)
    assert [record["routing-key"] for record in listener.wait().records] == expected
    amqp.wait_for_idle_queue(queue, 0)


@pytest.mark.parametrize("flags, expected", [
    (["--header", "kind=press", "--header", "level:=5"], [0]),
    (["--header", "kind=press", "--header", "level:=5", "--match", "any"], [0, 1, 2]),
    (["--header", "level=5", "--header", "on:=true", "--header", "x-match=Any"], [1, 3]),
    (["--header", "x-zone=north"], [2]),
])
def test_header_filter_compares_typed_values(warren, amqp, queue, exchange, flags, expected):
    warren.run("declare", "--url", warren.url, "--queue", queue, "--exchange-type", "headers",
               "--exchange", exchange, *flags)
    for number, headers in enumerate([{"kind": "press", "level": 5},
                                      {"kind": "press", "level": "5"},
                                      {"level": 5, "x-zone": "north"}, {"on": True},
                                      {"on": "true"}]):
        amqp.publish("", b"%d" % number, exchange=exchange, headers=headers)
    assert [int(body) for body in amqp.consume_bodies(queue)] == expected


@pytest.mark.parametrize("kind, flags", [
    ("direct", ["--routing-key", "k"]), ("topic", ["--routing-key", "a.b"]), ("topic", []),
    ("fanout", []), ("headers", ["--header", "n:=1"]),
])
def test_output_creates_and_binds_its_queue(warren, amqp, queue, exchange, kind, flags):
    warren.send(queue, "--exchange-type", kind, "--exchange", exchange, *flags, input=b"hello")
    message, = amqp.consume(queue)
    assert (message.body, message.exchange) == (b"hello", exchange)
    amqp.channel.exchange_declare(exchange, kind, durable=True)


def test_options_reach_broker(warren, amqp, queue, exchange):
    is_durable = amqp.version >= (4, 3)  # which refuses a transient queue by default
    warren.run("declare", "--url", warren.url, "--queue", queue, f"--queue-durable={is_durable}",
               "--queue-auto-delete", "--queue-argument", "x-max-length:=7", "--queue-argument",
               "x-message-ttl=60000", "--exchange-type", "fanout", "--exchange", exchange,
               "--no-exchange-durable", "--exchange-auto-delete")
    assert amqp.exists(queue) and amqp.exists(exchange=exchange)
    amqp.declare(queue, durable=is_durable, auto_delete=True, max_length=7, message_ttl=60000)
    amqp.channel.exchange_declare(exchange, "fanout", durable=False, auto_delete=True)


def test_exchange_can_be_declared_alone(warren, amqp, exchange):
    warren.run("declare", "--url", warren.url, "--exchange-type", "topic", "--exchange", exchange)
    assert amqp.exists(exchange=exchange)


@pytest.mark.parametrize("login", [[], ["--login", "no-configure",
                                        "--password", "secret-of-no-configure"]])
def test_existing_queue_is_consumed_without_redeclaration(warren, amqp, queue, login):
    amqp.declare(queue, "quorum", message_ttl=600000)
    amqp.publish(queue, *make_bodies(500))
    assert sorted(
        warren.listen(queue, "--count", 500, *login).wait().lines) == sorted(make_bodies(500))
    amqp.declare(queue, "quorum", message_ttl=600000)


@pytest.mark.parametrize("flags, setting", [
    (["--queue-type", "classic"], "queue-type"),
    (["--queue-argument", "x-message-ttl:=5"], "queue-argument"),
    (["--queue-argument", "x-delivery-limit:=5"], "queue-argument"),
    (["--exclusive"], "exclusive"),
])
def test_setting_that_conflicts_with_queue_is_reported(warren, amqp, queue, flags, setting):
    amqp.declare(queue, "quorum", message_ttl=600000, dead_letter_exchange="", delivery_limit=9)
    assert f"check the setting {setting})" in warren.listen(queue, *flags).wait(1).err


def test_exchange_type_mismatch_fails_and_flag_mismatch_does_not(warren, amqp, queue, exchange):
    amqp.channel.exchange_declare(exchange, "fanout", durable=False)
    warren.send(queue, "--exchange-type", "fanout", "--exchange", exchange)
    refused = warren.send(queue, "--exchange-type", "topic", "--exchange", exchange, status=1)
    assert "check the setting exchange-type" in refused.err


def test_failure_to_create_queue_is_fatal_at_startup(warren, queue):
    listener = warren.listen(queue, "--login", "read-only", "--password", "secret-of-read-only")
    assert "does not exist and cannot be created" in listener.wait(1).err


def test_temporary_queue_is_server_named_and_deleted_on_stop(warren, amqp, proxy, exchange):
    listener = warren.start_service("listen", "--url", proxy.url, "--temporary", "--exchange-type",
                                    "fanout", "--exchange", exchange).wait_until_ready()
    proxy.cut()
    listener.wait_for_reconnect()
    amqp.publish("", b"after the reconnect", exchange=exchange)
    assert listener.wait_for_lines(1) == [b"after the reconnect"]
    _, name = re.findall(r"listening on (amq\.gen-\S+)", listener.stop().err)
    wait_until(lambda: not amqp.exists(name), "the deletion of the queue")
    assert not amqp.exists(name + ".failed")


def test_exclusive_refuses_others_and_keeps_queue(warren, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(300))
    listener = warren.listen(queue, "--exclusive")
    assert listener.wait_for_lines(300) == make_bodies(300)
    warren.listen(queue).wait_for_health(503, "exclusive").stop()
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="exclusive"):
        amqp.channel.basic_consume(queue, print)
    listener.stop()
    assert amqp.exists(queue)


@pytest.mark.parametrize("login", ["bob", "no-configure"])
def test_changing_prefetch_never_deletes_auto_delete_queue(warren, broker, queue, login):
    amqp = AmqpClient(broker.port)
    amqp.declare(queue, auto_delete=True)
    amqp.publish(queue, *make_bodies(5000))
    listener = warren.listen(queue, "--login", login, "--password", f"secret-of-{login}")
    assert listener.wait_for_lines(5000) == make_bodies(5000)
    assert listener.err.count("listening") == 1
    amqp.close()


def test_stop_keeps_binding(warren, amqp, queue, exchange):
    warren.listen(queue, "--exchange-type", "fanout",
                  "--exchange", exchange).wait_until_ready().stop()
    amqp.publish("", b"later", exchange=exchange)
    assert amqp.consume_bodies(queue) == [b"later"]
