"""A run is acknowledged only once every branch has processed it, even during a deploy.

WARREN_NODE_RED_SEEDS=100 tries that many generated flows instead of the default.
"""
import json
import os
import random
import re

import pytest

from command import make_bodies
from node_red import run_node_red

pytest_plugins = ["node_red_fixtures"]
pytestmark = [pytest.mark.long, pytest.mark.xdist_group("node-red-branches")]

SEED_COUNT = int(os.environ.get("WARREN_NODE_RED_SEEDS", 4))
STOP_KINDS = ["full", "flows", "nodes", "SIGTERM"]
HOUR_MS = 3600000

# A pre-1.0 Node-RED node: it takes no `done`, and sends after its input handler has returned.
LEGACY_NODE = """
module.exports = (RED) => RED.nodes.registerType("legacy", function (definition) {
  RED.nodes.createNode(this, definition);
  this.on("input", (msg) => setTimeout(() => this.send(msg), definition.milliseconds).unref());
});
"""


@pytest.fixture(scope="module")
def shared_red(tmp_path_factory):
    user_files = tmp_path_factory.mktemp("user-files")
    (user_files / "nodes").mkdir()
    (user_files / "nodes/legacy.js").write_text(LEGACY_NODE)
    (user_files / "nodes/legacy.html").write_text("")
    # Runs get 200 ms to drain, so that many are still in a node when it closes.
    with run_node_red(tmp_path_factory, user_files=user_files, nodeCloseTimeout=600) as red:
        yield red


def add_recorder(flow, label, *to):
    """Logs the numbers in a payload, which joins may have nested."""
    return flow.add_function(
        f"node.log('{label} processed ' + JSON.stringify([msg.payload].flat(9).map(Number)));"
        "return msg", *to)


def get_processed(red, label):
    return [number for numbers in re.findall(rf"{label} processed (\[.*\])\n", red.full_log)
            for number in json.loads(numbers)]


def add_async_function(flow, milliseconds, *to):
    return flow.add_function(
        f"await new Promise((resolve) => setTimeout(resolve, {milliseconds})); return msg", *to)


def add_timer_function(flow, milliseconds, *to):
    return flow.add_function(f"setTimeout(() => node.send(msg), {milliseconds})", *to)


def add_switch(flow, *to, rule={"t": "nnull"}):
    return flow.add("switch", *to, property="payload", rules=[rule])


def assert_none_parked(red, amqp, queue):
    red.deploy([])
    assert amqp.get_depth(queue + ".failed") == 0


def stop_flows(red, flow, kind):
    if kind == "SIGTERM":
        with red.restarting():
            pass
    else:
        red.deploy(flow, kind)


# ---- Nodes that close with messages in them ----

HOLDING_NODES = {
    "join": lambda flow: flow.add_join(1000),
    "delay": lambda flow: flow.add_delay(HOUR_MS),
    "rate limit": lambda flow: flow.add_rate_limit(1 / 3600),
    "batch": lambda flow: flow.add("batch", mode="count", count=1000),
    "timer": lambda flow: add_timer_function(flow, HOUR_MS, flow.add("junction")),
    "legacy": lambda flow: flow.add("legacy", flow.add("junction"), milliseconds=HOUR_MS),
    "subflow": lambda flow: flow.wrap_in_subflow(lambda: flow.add_delay(HOUR_MS)),
}


@pytest.mark.parametrize("holder, kind", [
    ("join", "flows"), ("join", "nodes"), ("delay", "flows"), ("delay", "nodes"),
    ("rate limit", "nodes"), ("batch", "flows"), ("timer", "nodes"), ("legacy", "nodes"),
    ("subflow", "nodes")])
def test_messages_in_closing_node_on_another_tab_are_retried(red, flow, amqp, queue, holder, kind):
    amqp.fill_queue(queue, *make_bodies(5))
    with flow.use_container(flow.add_tab()):
        holding = HOLDING_NODES[holder](flow)
        entry = flow.add_logger("msg.payload", holding)
    flow.add_input(queue, flow.add_finish(), flow.add_link_to(entry), attempts=1, retry_delay="1ms")
    red.deploy(flow).wait_for_values(5)
    with flow.use_container(flow[holding]["z"]):
        flow[entry]["wires"] = [[add_recorder(flow, queue)]]
    flow.nodes.remove(flow[holding])
    red.deploy(flow, kind)
    held = set(range(1 if holder == "rate limit" else 0, 5))  # a rate limit passes its first
    red.wait_until(lambda: set(get_processed(red, queue)) == held, "the held messages to run again")
    assert_none_parked(red, amqp, queue)


def test_deploy_of_another_tab_keeps_temporary_queue(red, flow, amqp, queue, exchange):
    with flow.use_container(flow.add_tab()):
        delay = flow.add_delay(HOUR_MS, add_recorder(flow, queue, flow.add_finish()))
    source = flow.add_input(
        [],
        flow.add_logger("msg.payload", flow.add_link_to(delay)),
        temporary="true",
        exchange=exchange,
        exchange_type="fanout",
        concurrency=2,
        retry_delay="1ms",
    )
    red.deploy(flow).wait_for_status(source, "green")
    amqp.publish("", *make_bodies(20), exchange=exchange)
    red.wait_for_values(2)
    flow[delay]["timeout"] = 1
    red.deploy(flow, "nodes")
    red.wait_until(lambda: sorted(get_processed(red, queue)) == list(range(20)),
                   "each message once")


def test_node_startup_failure_pauses_input(red, flow, amqp, queue):
    amqp.fill_queue(queue, b"0")
    broken = flow.add("join", mode="custom", joinerType="bin", joiner="not JSON")
    source = flow.add_input(queue, flow.add_finish(), broken, attempts=1)
    red.deploy(flow).wait_for_status(source, "yellow paused")
    assert f"node {broken}, after warren-in" in red.log
    red.deploy([])
    amqp.wait_for_idle_queue(queue, 1)


def test_disabled_nodes_and_filters_do_not_block_run(red, flow, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(200))
    with flow.use_container(flow.add("tab", z=None, label="disabled", disabled=True)):
        on_disabled_tab = flow.add("junction")
    sink = flow.add("junction")
    flow.add_input(
        queue,
        add_recorder(flow, queue, flow.add_finish()),
        flow.add("junction", d=True),
        flow.add_link_to(on_disabled_tab),
        flow.add("link out", links=["deleted"]),
        flow.wrap_in_subflow(lambda: flow.add("junction", d=True), sink),
        add_switch(flow, sink, rule={"t": "lt", "v": "50", "vt": "num"}),
        flow.add("rbe", sink, func="rbe", property="routingKey"),
        flow.add_function("setTimeout(() => {}, 1)", sink),
        concurrency=50,
    )
    red.deploy(flow)
    # With 50 runs at once, the last message runs only if each kind of branch has released its runs.
    red.wait_until(lambda: sorted(get_processed(red, queue)) == list(range(200)),
                   "each message once")


@pytest.mark.parametrize("add_step", [
    add_switch, lambda flow, to: add_timer_function(flow, 20, to),
    lambda flow, to: flow.add("legacy", to, milliseconds=20)], ids=["switch", "timer", "legacy"])
def test_error_after_node_without_done_fails_run(red, flow, amqp, queue, add_step):
    amqp.fill_queue(queue, *make_bodies(100))
    flow.add_input(
        queue, flow.add_finish(), add_step(flow, flow.add_function("throw 'rejected'")), attempts=1
    )
    red.deploy(flow)
    amqp.wait_for_depth(queue + ".failed", 100)


# ---- Queueing and the timeout ----

def test_timeout_excludes_time_in_rate_limit(red, flow, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(40))
    flow.add_input(
        queue,
        flow.add_rate_limit(8, add_recorder(flow, queue, flow.add_finish())),
        timeout="3s",
        attempts=1,
    )
    red.deploy(flow).wait_until(lambda: len(get_processed(red, queue)) >= 40, "40 executions")
    assert get_processed(red, queue) == list(range(40))
    assert_none_parked(red, amqp, queue)


def test_timeout_excludes_queueing_time_but_fails_blocked_run(red, flow, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(40))
    serial = flow.add_function("""
        const task = Promise.resolve(context.get("tail"))
            .then(() => new Promise((resolve) => setTimeout(resolve, 125)));
        context.set("tail", task);
        await task;
        if (msg.payload === "3") await new Promise(() => {});
        return msg""", add_recorder(flow, queue, flow.add_finish()))
    flow.add_input(queue, serial, timeout="3s", attempts=1)
    red.deploy(flow).wait_until(lambda: len(get_processed(red, queue)) >= 39, "39 executions")
    amqp.wait_for_depth(queue + ".failed", 1)
    red.deploy([])
    assert amqp.consume_bodies(queue + ".failed") == [b"3"]


def test_rate_limit_keeps_no_copy_of_redelivered_message(red, flow, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(5))
    limiter = flow.add_rate_limit(1 / 3600, add_recorder(flow, queue, flow.add_finish()))
    flush = flow.add("inject", flow.add_function("return {flush: true}", limiter))
    source = flow.add_input(queue, flow.add_logger("msg.payload", limiter))
    red.deploy(flow).wait_for_values(5)
    flow[source]["name"] = "changed"
    red.deploy(flow, "nodes").wait_for_log('value "4"')
    red.inject(flush)
    red.wait_until(lambda: 4 in get_processed(red, queue), "the last message")
    assert_none_parked(red, amqp, queue)
    # Message 0 passed at once. The others waited in the rate limit across the deploy.
    assert [number for number in get_processed(red, queue) if number] == [1, 2, 3, 4]


# ---- Generated flows ----

class FlowGenerator:
    """A tree of random nodes on three tabs. Each leaf is a recorder with a unique label."""

    def __init__(self, flow, label_prefix, generator):
        self.flow, self.label_prefix, self.random = flow, label_prefix, generator
        self.tabs = [flow.tab, flow.add_tab(), flow.add_tab()]
        self.labels = []

    def add_branch(self, depth):
        flow = self.flow
        if depth == 0:
            self.labels.append(f"{self.label_prefix}-{len(self.labels)}")
            finish = [flow.add_finish()] if self.random.random() < 0.5 else []
            return add_recorder(flow, self.labels[-1], *finish)
        if self.random.random() < 0.35:
            with flow.use_container(self.random.choice(self.tabs)):
                remote = self.add_step(self.add_branch(depth - 1))
            return flow.add_link_to(remote)
        return self.add_step(*(self.add_branch(depth - 1)
                               for _ in range(self.random.choice([1, 1, 2]))))

    def add_step(self, *to):
        flow, milliseconds = self.flow, self.random.choice([1, 20, 60, 250])
        return self.random.choice(
            [
                lambda: flow.add_delay(milliseconds, *to),
                lambda: flow.add_rate_limit(300, *to),
                lambda: flow.add_join(
                    self.random.choice([3, 7, 50]), *to, timeout=milliseconds / 1000
                ),
                lambda: add_async_function(flow, milliseconds, *to),
                lambda: add_timer_function(flow, milliseconds, *to),
                lambda: add_switch(flow, *to),
                lambda: flow.add("legacy", *to, milliseconds=milliseconds),
                lambda: flow.wrap_in_subflow(lambda: flow.add_delay(milliseconds), *to),
                lambda: flow.wrap_in_link_call(
                    lambda link_return: flow.add_delay(milliseconds, link_return),
                    self.random.choice(self.tabs),
                    *to,
                ),
            ]
        )()


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_generated_flow_loses_no_message(red, flow, amqp, queue, seed):
    generator, message_count = random.Random(seed), 0
    amqp.declare(queue)
    tree = FlowGenerator(flow, queue, generator)
    validator = flow.add_function(
        "if (msg.payload % 97 === 13) throw 'invalid'; return msg",
        flow.add_finish(),
        tree.add_branch(3),
        tree.add_branch(2),
    )
    flow.add_input(
        queue,
        add_recorder(flow, f"{queue}-input", validator),
        attempts=1,
        concurrency=40,
        retry_delay="1ms",
    )
    red.deploy(flow)
    editable = [node for node in flow.nodes if "z" in node]
    stop_kinds = [STOP_KINDS[seed % len(STOP_KINDS)], *generator.choices(STOP_KINDS[:3], k=3)]
    for index, kind in enumerate(stop_kinds):
        target = len(get_processed(red, f"{queue}-input")) + generator.randint(10, 80)
        message_count += 200
        amqp.publish(queue, *make_bodies(message_count)[-200:])
        red.wait_until(lambda: len(get_processed(red, f"{queue}-input")) >= target, "more runs")
        for node in generator.sample(editable, 3):
            node["name"] = f"edit {index}"
        stop_flows(red, flow, kind)
    red.deploy([])

    complete = set.intersection(*(set(get_processed(red, label)) for label in tree.labels))
    missing = set(range(message_count)) - complete
    parked = set()

    def are_missing_messages_parked():
        missing.difference_update(map(int, amqp.consume_bodies(queue)))
        parked.update(map(int, amqp.consume_bodies(queue + ".failed")))
        return missing <= parked
    red.wait_until(are_missing_messages_parked, "each unprocessed message to be queued or parked",
                   timeout=30)
    assert all(number % 97 == 13 for number in parked)
