"""The faults. Each is a context manager that prepares, and yields a function that injects it.

That function returns once the flow can resume. The end of the block undoes what remains.
"""
from contextlib import contextmanager

from amqp_client import AmqpClient
from broker import wait_until

from .scenario import INPUT_QUEUE, OUTPUT_QUEUE


@contextmanager
def kill_host(scenario):
    def inject():
        scenario.host.kill()
        scenario.start_host()
    yield inject


@contextmanager
def kill_broker(scenario):
    def inject():
        scenario.nodes[0].kill()
        scenario.nodes[0].start()
    yield inject


@contextmanager
def cut_connections(scenario):
    yield scenario.proxy.cut


@contextmanager
def silence_link(scenario):
    def inject():
        with scenario.expect_log("has been silent"):
            scenario.proxy.silence()
        scenario.proxy.heal()
    yield inject


@contextmanager
def raise_memory_alarm(scenario):
    def inject():
        node = scenario.nodes[0]
        node.ctl("set_vm_memory_high_watermark", "0.0000001")
        wait_until(lambda: "memory" in node.ctl("eval", "rabbit_alarm:get_alarms()."),
                   "the memory alarm")
        node.ctl("set_vm_memory_high_watermark", "0.5")
    yield inject


@contextmanager
def delete_queues(scenario):
    """Deleting a queue destroys its messages, so this fault precedes those of its round."""
    with scenario.expect_log("listening on"):
        for queue in OUTPUT_QUEUE, INPUT_QUEUE:
            scenario.amqp.channel.queue_delete(queue)
    yield lambda: None


@contextmanager
def kill_leader(scenario):
    rows = scenario.nodes[0].ctl("list_queues", "name", "leader").splitlines()
    leader_name, = [row.split()[1] for row in rows if row.split()[0] == INPUT_QUEUE]
    leader, = [node for node in scenario.nodes if node.node in leader_name]
    scenario.amqp.close()
    scenario.amqp = AmqpClient(next(node.port for node in scenario.nodes if node is not leader))
    yield leader.kill
    leader.start()


FAULTS = {
    "host killed": kill_host,
    "broker killed": kill_broker,
    "connections cut": cut_connections,
    "link silenced": silence_link,
    "memory alarm": raise_memory_alarm,
    "queues deleted": delete_queues,
    "leader killed": kill_leader,
}
