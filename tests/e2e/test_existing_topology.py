"""Exchanges, queues and virtual hosts that someone else has set up."""
from contextlib import closing

import pytest

from amqp_client import AmqpClient
from broker import wait_until
from command import block_until_file, join_lines, make_bodies
from managed_broker import create_amqp_client, create_warren, start_managed_broker  # noqa: F401
from parking import list_parked_bodies

pytestmark = pytest.mark.xdist_group("existing_topology")


@pytest.mark.parametrize("exchange_type", ["topic", "fanout", "headers", "x-consistent-hash"])
def test_existing_exchange_works_by_name_in_both_roles(warren, amqp, queue, exchange,
                                                       exchange_type):
    amqp.channel.exchange_declare(exchange, exchange_type, durable=False)
    report = warren.run("test", "--url", warren.url, "--queue", queue, "--exchange", exchange)
    assert f"({exchange_type}) exists".encode() in report.out
    listener = warren.listen(queue, "--exchange", exchange).wait_until_ready()
    warren.run("send", "--url", warren.url, "--exchange", exchange, "--routing-key", "a.b",
               input=b"work")
    assert listener.wait_for_lines(1) == [b"work"]


def test_exchange_by_name_reports_what_it_lacks(warren, queue, exchange):
    assert "give its type to create it" in warren.listen(queue, "--exchange", exchange).wait(1).err
    assert "needs a fixed key" in warren.listen(queue, "--exchange", "amq.direct").wait(1).err
    unknown = "--queue", queue, "--exchange", exchange, "--exchange-type", "x-absent"
    assert b"change: exchange-type" in warren.run("test", "--url", warren.url, *unknown,
                                                  status=1).out
    assert "check the setting exchange-type" in warren.run("declare", "--url", warren.url, *unknown,
                                                           status=1).err


def test_exchange_of_a_plugin_is_created_with_its_arguments(warren, managed, queue, exchange):
    topology = ("--url", warren.url, "--queue", queue, "--exchange", exchange, "--exchange-type",
                "x-consistent-hash", "--routing-key", "2")
    warren.run("declare", *topology, "--exchange-argument", "hash-header=customer")
    created = managed.call("GET", "exchanges", "/", exchange)
    assert (created["type"], created["arguments"]) == ("x-consistent-hash",
                                                       {"hash-header": "customer"})
    conflict = warren.run("declare", *topology, "--exchange-argument", "alternate-exchange=other",
                          status=1)
    assert "check the setting exchange-argument" in conflict.err


@pytest.mark.parametrize("flags", [["--match", "any-with-x"], ["--header", "x-match=any-with-x"]])
def test_match_mode_with_x_headers_reaches_the_broker(warren, managed, queue, flags):
    warren.run("declare", "--url", warren.url, "--queue", queue, "--exchange", "amq.match",
               "--header", "region=eu", *flags)
    assert {"region": "eu", "x-match": "any-with-x"} in [
        binding["arguments"] for binding in managed.call("GET", "queues", "/", queue, "bindings")]


def test_new_queues_get_the_default_type_of_the_virtual_host(warren, managed):
    managed.ctl("add_vhost", "replicated", "--default-queue-type", "quorum")
    managed.call("PUT", "permissions", "replicated", "guest", configure=".*", write=".*", read=".*")
    warren.url += "/replicated"
    warren.send("sent", input=b"work")
    warren.send("explicit", "--queue-type", "classic")
    warren.listen("exclusive", "--exclusive").wait_until_ready().stop()
    warren.listen("read").wait_until_ready().stop()
    queues = managed.call("GET", "queues", "replicated")
    assert {queue["name"]: queue["type"] for queue in queues} == {
        "sent": "quorum", "explicit": "classic", "exclusive": "classic",
        "exclusive.failed": "classic", "read": "quorum", "read.failed": "quorum"}
    with closing(AmqpClient(managed.port, vhost="replicated")) as amqp:
        assert amqp.channel.queue_declare("sent", durable=True).method.message_count == 1


def test_listeners_of_a_sharded_queue_get_one_shard_each(warren, managed, amqp, exchange):
    managed.call("PUT", "policies", "/", exchange, pattern=f"^{exchange}$",
                 definition={"shards-per-node": 2, "routing-key": "1"}, **{"apply-to": "exchanges"})
    amqp.channel.exchange_declare(exchange, "x-modulus-hash", durable=True)
    wait_until(lambda: sum(exchange in queue["name"]
                           for queue in managed.call("GET", "queues", "/")) == 2, "the shards")
    listeners = [warren.listen(exchange).wait_until_ready() for _ in range(2)]
    for body in make_bodies(40):
        amqp.publish(body.decode(), body, exchange=exchange)
    wait_until(lambda: sum(len(listener.lines) for listener in listeners) == 40, "all messages")
    assert all(listener.lines for listener in listeners)


@pytest.mark.parametrize("suffix", ["a" * 235, "é" * 80])
def test_queue_with_a_long_name_is_read_parked_and_restored(warren, amqp, queue, kind, suffix):
    name, sibling = (f"{queue}{suffix}{digit}" for digit in "12")
    amqp.fill_queue(name, b"work", kind=kind)
    amqp.declare(sibling, kind)
    assert warren.run("peek", "--url", warren.url, "--queue", name,
                      "--messages", 1).lines[2:] == [b"work"]
    warren.listen(name, "--attempts", 1, script="exit 1").wait_for_metric("parked_total").stop()
    assert list_parked_bodies(warren, name) == [b"work"]
    assert list_parked_bodies(warren, sibling) == []
    warren.run_failed("restore", name, "--all")
    assert warren.listen(name, "--count", 1).wait().lines == [b"work"]


def test_exclusive_queue_of_another_connection_can_be_sent_to(warren, amqp, queue):
    amqp.channel.queue_declare(queue, exclusive=True)
    warren.send(queue, input=b"work")
    assert amqp.consume_bodies(queue, 1) == [b"work"]


def test_exclusive_listener_waits_and_takes_over(warren, amqp, queue):
    first = warren.listen(queue, "--exclusive").wait_until_ready()
    second = warren.listen(queue, "--exclusive").wait_for_health(503, "is in use")
    first.stop()
    amqp.publish(queue, b"work")
    assert second.wait_for_lines(1) == [b"work"]


def test_consumer_with_the_higher_priority_gets_the_messages(warren, amqp, queue, kind):
    amqp.declare(queue, kind)
    low, high = (warren.listen(queue, "--consumer-priority", priority, "--prefetch", 100)
                 .wait_until_ready() for priority in (-1, 5))
    wait_until(lambda: amqp.count_consumers(queue) == 2, "both consumers")
    warren.send(queue, "--lines", input=join_lines(make_bodies(20)))
    assert high.wait_for_lines(20) == make_bodies(20) and low.lines == []


def test_without_create_missing_nothing_is_created(warren, amqp, queue, exchange):
    flags = "--no-create-missing", "--exchange-type", "fanout", "--exchange", exchange
    assert b"change: create-missing" in warren.run("test", "--url", warren.url, "--queue", queue,
                                                   *flags, status=1).out
    assert "does not exist" in warren.send(queue, *flags, "--connect-timeout", "3s", status=1).err
    listener = warren.listen(queue, *flags).wait_for_health(503, f'exchange "{exchange}" does not')
    amqp.channel.exchange_declare(exchange, "fanout", durable=False)
    listener.wait_for_health(503, f'queue "{queue}" does not')
    amqp.declare(queue, max_length=5)
    listener.wait_until_ready()
    amqp.publish("", b"work", exchange=exchange)
    assert listener.wait_for_lines(1) == [b"work"]


# ---- Replies ----

@pytest.mark.parametrize("address", ["amq.direct/{}", "direct://amq.direct/{}", "/{}/replies",
                                     "{}/replies"])
def test_reply_reaches_an_exchange_or_a_queue_with_a_slash(warren, amqp, queue, address):
    amqp.declare(queue + "/replies")
    amqp.channel.queue_bind(queue + "/replies", "amq.direct", queue)
    amqp.fill_queue(queue, b"question", reply_to=address.format(queue), correlation_id="7")
    warren.listen(queue, "--count", 1, script="printf answer").wait()
    reply, = amqp.consume(queue + "/replies")
    assert (reply.body, reply.properties.correlation_id) == (b"answer", "7")


def test_missing_or_forbidden_reply_exchange_stops_nothing(warren, amqp, queue, exchange):
    amqp.channel.exchange_declare(exchange, internal=True)
    amqp.declare(queue + ".replies")
    amqp.declare(queue)
    for address in "absent/key", f"{exchange}/key", f"/{queue}.replies":
        amqp.publish(queue, address.encode(), reply_to=address)
    listener = warren.listen(queue, "--count", 3, "--concurrency", 3,
                             script=f"{block_until_file('go')}; cat; echo")
    warren.touch("go")
    assert sorted(listener.wait().lines) == [b"absent/key", f"{exchange}/key".encode()]
    assert amqp.get_depth(queue + ".replies") >= 1 and warren.list_failures(queue) == []
