"""An independent AMQP client, based on pika, that publishes and inspects for the tests."""
import struct
import time
from collections import namedtuple

import pika
from broker import wait_until

Message = namedtuple("Message", "body properties exchange key redelivered")

_decode = pika.BasicProperties.decode


def _decode_and_keep(self, encoded, offset=0):
    """Keeps the encoded bytes, since pika merges some types and cannot decode some headers."""
    self.encoded = encoded[offset:]
    try:
        return _decode(self, encoded, offset)
    except (RecursionError, UnicodeDecodeError):
        return self


pika.BasicProperties.decode = _decode_and_keep


def prefix_length(content):
    return struct.pack(">I", len(content)) + content


def encode_table(*entries):
    """Encodes (name, type letter and value) pairs."""
    return prefix_length(b"".join(bytes([len(name)]) + name + value for name, value in entries))


class RawProperties(pika.BasicProperties):
    """Properties given in their encoding."""

    def __init__(self, encoded):
        super().__init__()
        self.encoded = encoded

    def encode(self):
        return [self.encoded]


class RawHeaders(RawProperties):
    """Persistent, with a header table given as bytes."""

    def __init__(self, encoded_table):
        super().__init__(b"\x30\x00" + encoded_table + b"\x02")


class AmqpClient:
    def __init__(self, port, login="guest", password="guest", vhost="/"):
        self.parameters = pika.ConnectionParameters(
            "127.0.0.1", port, vhost, pika.PlainCredentials(login, password), heartbeat=0,
            socket_timeout=60, stack_timeout=60)
        self.connection = self._channel = None

    @property
    def channel(self):
        if self.connection is None or not self.connection.is_open:
            self.connection = pika.BlockingConnection(self.parameters)
        if self._channel is None or not self._channel.is_open:
            self._channel = self.connection.channel()
        return self._channel

    @property
    def version(self):
        """The broker's major and minor version."""
        text = self.channel.connection._impl.server_properties["version"]
        return tuple(int(part) for part in text.split(".")[:2])

    def discard_connection(self):
        self.connection = self._channel = None

    def close(self):
        try:
            if self.connection is not None and self.connection.is_open:
                self.connection.close()
        except pika.exceptions.AMQPError:
            pass

    def declare(self, queue, kind="classic", durable=True, auto_delete=False, **arguments):
        arguments = {"x-" + name.replace("_", "-"): value for name, value in arguments.items()}
        self.channel.queue_declare(queue, durable=durable, auto_delete=auto_delete,
                                   arguments={"x-queue-type": kind, **arguments})

    def publish(self, key, *bodies, exchange="", properties=None, **property_values):
        """Publishes `bodies`, and waits for the confirm of each."""
        properties = properties or pika.BasicProperties(**{"delivery_mode": 2, **property_values})
        channel = self.channel.connection.channel()
        confirmed = set()
        inner = channel._impl

        def record_confirm(frame):
            assert isinstance(frame.method, pika.spec.Basic.Ack)
            tag = frame.method.delivery_tag
            confirmed.update(range(1, tag + 1) if frame.method.multiple else [tag])

        inner.confirm_delivery(record_confirm)
        for body in bodies:
            inner.basic_publish(exchange, key, body, properties)
        channel._flush_output(lambda: len(confirmed) == len(bodies))
        channel.close()

    def fill_queue(self, queue, *bodies, kind="classic", **property_values):
        self.declare(queue, kind)
        self.publish(queue, *bodies, **property_values)

    def _get_counts(self, queue):
        """A quorum queue that takes over 250 ms to reply reports 0 messages and 0 consumers."""
        def try_declare():
            channel, start_time = self.channel, time.monotonic()
            counts = channel.queue_declare(queue, passive=True).method
            is_timely = time.monotonic() - start_time < 0.25
            return (is_timely or counts.message_count or counts.consumer_count) and counts
        return wait_until(try_declare, f"the counts of {queue}")

    def exists(self, queue=None, exchange=None):
        try:
            if queue:
                self._get_counts(queue)
            else:
                self.channel.exchange_declare(exchange, passive=True)
        except pika.exceptions.ChannelClosedByBroker as error:
            return error.reply_code != 404
        return True

    def get_depth(self, queue):
        return self._get_counts(queue).message_count

    def count_consumers(self, queue):
        return self._get_counts(queue).consumer_count

    def wait_for_depth(self, queue, depth):
        wait_until(lambda: self.exists(queue) and self.get_depth(queue) == depth,
                   f"{depth} messages in {queue}")

    def wait_for_idle_queue(self, queue, depth):
        """Waits for 0 consumers, so that no message is unacknowledged, and then for `depth`."""
        wait_until(lambda: self.count_consumers(queue) == 0, f"0 consumers of {queue}")
        self.wait_for_depth(queue, depth)

    def consume(self, queue, count=None):
        """Consumes `count` messages, or by default all that are ready."""
        count = self.get_depth(queue) if count is None else count
        # A quorum queue is visible before it starts, and basic.consume then closes the connection.
        wait_until(lambda: self.exists(queue) and (not count or self.get_depth(queue)),
                   f"a message in {queue}")
        messages = []
        channel = self.channel.connection.channel()
        channel.basic_qos(prefetch_count=max(1, min(count, 1000)))
        deliveries = channel.consume(queue, inactivity_timeout=60)
        while len(messages) < count:
            method, properties, body = next(deliveries)
            assert method, f"only {len(messages)} of {count} messages came from {queue}"
            messages.append(
                Message(body, properties, method.exchange, method.routing_key, method.redelivered))
            channel.basic_ack(method.delivery_tag)
        channel.close()
        return messages

    def consume_bodies(self, queue, count=None):
        return [message.body for message in self.consume(queue, count)]
