"""The scenarios of RabbitMQ's six tutorials, with warren on either side and in either start order.

The other side declares its topology as the tutorials do, and fails if that conflicts.
"""
from dataclasses import dataclass, field

import pika
import pytest

from broker import wait_until


@dataclass
class Scenario:
    exchange_type: str = ""
    binding_key: str = ""
    key: str = ""
    queue_arguments: dict = field(default_factory=dict)

    def declare(self, amqp, name):
        if self.exchange_type:
            amqp.channel.exchange_declare(name, self.exchange_type)
        else:
            amqp.channel.queue_declare(name, durable=True, arguments=self.queue_arguments)


SCENARIOS = {
    "hello-world": Scenario(),
    "work-queues": Scenario(queue_arguments={"x-queue-type": "quorum"}),
    "publish-subscribe": Scenario("fanout"),
    "routing": Scenario("direct", "error", "error"),
    "topics": Scenario("topic", "kern.*", "kern.critical"),
}
for_each_scenario = pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
for_each_order = pytest.mark.parametrize("is_first", [True, False], ids=["first", "second"])


def start_in_order(is_first, start_warren, declare):
    """If warren is first, the other side starts once warren reports that it waits."""
    if not is_first:
        declare()
    process = start_warren()
    if is_first:
        process.wait_for_log("is left for another program to create")
        declare()
    return process


@for_each_scenario
@for_each_order
def test_warren_consumes(warren, amqp, queue, scenario, is_first):
    topology = ["--temporary", "--exchange"] if scenario.exchange_type else ["--queue"]
    topology += [queue]
    topology += ["--routing-key", scenario.binding_key] * bool(scenario.binding_key)
    listener = start_in_order(
        is_first, lambda: warren.start_service("listen", "--url", warren.url, "--no-create-missing",
                                               *topology),
        lambda: scenario.declare(amqp, queue)).wait_until_ready()
    if scenario.binding_key:
        amqp.publish("other", b"not selected", exchange=queue)
    if scenario.exchange_type:
        amqp.publish(scenario.key, b"hello", exchange=queue)
    else:
        amqp.publish(queue, b"hello")
    assert listener.wait_for_lines(1) == [b"hello"]
    scenario.declare(amqp, queue)


@for_each_scenario
@for_each_order
def test_warren_publishes(warren, amqp, queue, scenario, is_first):
    """The flow's input stands for the publisher's data, which comes once the consumer is ready."""
    destination = {"queue": queue}
    if scenario.exchange_type:
        destination = {"exchange": queue, "routing-key": scenario.key}
    flow = warren.write_flow({"queue": queue + ".data"},
                             output={**destination, "create-missing": "false"})
    start_in_order(is_first, lambda: warren.start_flows(flow),
                   lambda: scenario.declare(amqp, queue)).wait_until_ready()
    inbox = queue
    if scenario.exchange_type:
        inbox = amqp.channel.queue_declare("", exclusive=True).method.queue
        amqp.channel.queue_bind(inbox, queue, scenario.binding_key)
    amqp.publish(queue + ".data", b"hello")
    assert amqp.consume_bodies(inbox, 1) == [b"hello"]
    scenario.declare(amqp, queue)


@for_each_order
def test_warren_is_the_rpc_server(warren, amqp, queue, is_first):
    start_in_order(is_first,
                   lambda: warren.listen(queue, "--no-create-missing",
                                         script='printf $(($(cat) * 2))'),
                   lambda: SCENARIOS["work-queues"].declare(amqp, queue))
    callback_queue = amqp.channel.queue_declare("", exclusive=True).method.queue
    amqp.publish(queue, b"21", reply_to=callback_queue, correlation_id="request-1")
    reply, = amqp.consume(callback_queue, 1)
    assert (reply.body, reply.properties.correlation_id) == (b"42", "request-1")


@for_each_order
def test_warren_is_the_rpc_client(warren, amqp, queue, is_first):
    client = start_in_order(
        is_first, lambda: warren.start("send", "--url", warren.url, "--queue", queue, "--request",
                                       "--no-create-missing", "--connect-timeout", "60s",
                                       "--reply-timeout", "60s", input=b"21"),
        lambda: SCENARIOS["work-queues"].declare(amqp, queue))
    request, = amqp.consume(queue, 1)
    amqp.channel.basic_publish("", request.properties.reply_to, b"%d" % (int(request.body) * 2),
                               pika.BasicProperties(
                                   correlation_id=request.properties.correlation_id))
    wait_until(lambda: client.popen.poll() is not None, "the reply")
    assert client.wait().out == b"42"
