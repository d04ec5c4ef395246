"""Deploys, signals and crashes lose no message that the Node-RED nodes are processing."""
import pytest

from amqp_client import AmqpClient
from broker import run_broker
from command import make_bodies
from node_red import LONG_TIMEOUT, Flow, assert_all_acknowledged
from test_rpc import send_reply

pytest_plugins = ["node_red_fixtures"]
pytestmark = [pytest.mark.long, pytest.mark.xdist_group("node-red-stopping")]


def wait_for_at_least_once_delivery(red, amqp, queue, bodies):
    missing = set(bodies)

    def are_all_delivered():
        missing.difference_update(amqp.consume_bodies(queue))
        return not missing
    red.wait_until(are_all_delivered, f"all messages in {queue}")


@pytest.mark.parametrize("stop", ["full", "nodes", "SIGTERM"])
def test_stop_drains_active_runs(red, flow, amqp, queue, stop):
    amqp.fill_queue(queue, *make_bodies(3))
    # The runs wait for replies, which come only once the flows have begun to stop.
    step = flow.add_function("return msg", flow.add_output(flow.add_finish(), queue=queue + ".out"))
    flow.add_input(
        queue,
        flow.add_output(step, queue=queue + ".calls", request="true", reply_timeout=LONG_TIMEOUT),
    )
    red.deploy(flow)
    requests = amqp.consume(queue + ".calls", 3)
    flow[step]["name"] = "changed"
    with red.restarting() if stop == "SIGTERM" else red.deploying(flow, stop):
        red.wait_for_log("Stopping ")
        for request in requests:
            send_reply(amqp, request, request.body)
    assert_all_acknowledged(red, amqp, queue)
    assert amqp.consume_bodies(queue + ".out") == make_bodies(3)
    assert amqp.get_depth(queue + ".calls") == 0


@pytest.mark.parametrize("kind", ["full", "flows", "nodes"])
def test_deploy_lets_runs_complete_on_another_tab(red, flow, amqp, queue, kind):
    amqp.fill_queue(queue, *make_bodies(3))
    with flow.use_container(flow.add_tab()):
        remote = flow.add_output(queue=queue + ".out")
    flow.add_input(
        queue,
        flow.add_output(
            flow.add_finish(),
            flow.add_link_to(remote),
            queue=queue + ".calls",
            request="true",
            reply_timeout=LONG_TIMEOUT,
        ),
    )
    red.deploy(flow)
    requests = amqp.consume(queue + ".calls", 3)
    flow[remote]["name"] = "changed"
    with red.deploying(flow, kind):
        red.wait_for_log("Stopping ")
        for request in requests:
            send_reply(amqp, request, request.body)
    assert amqp.consume_bodies(queue + ".out", 3) == make_bodies(3)
    assert_all_acknowledged(red, amqp, queue)
    assert amqp.get_depth(queue + ".out") == amqp.get_depth(queue + ".calls") == 0


def test_output_drains_backlog_larger_than_send_queue(red, flow, amqp, queue):
    burst = flow.add_function(
        "return [Array.from({length: 20000}, (_, n) => ({payload: `${n}`}))]",
        output := flow.add_output(queue=queue),
    )
    start = flow.add("inject", burst)
    flow.add("complete", flow.add_logger("'sent'"), scope=[burst])
    red.deploy(flow).wait_for_status(output, "green")
    red.inject(start)
    red.wait_for_values(1)
    red.deploy([])
    assert amqp.get_depth(queue) == 20000 and "[error]" not in red.log


def test_sigkill_loses_no_message(red, flow, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(300))
    output = flow.add_output(flow.add_finish(), queue=queue + ".out")
    flow.add_input(queue, flow.add("switch", property="payload", checkall="false", rules=[
        {"t": "lt", "v": "200", "vt": "num"}, {"t": "else"}],
        wires=[[output], [flow.add_gate(output)]]))
    opener = flow.add_gate_opener()
    red.deploy(flow).wait_for_log("blocked at gate", 100).process.kill()
    red.start().inject(opener)
    wait_for_at_least_once_delivery(red, amqp, queue + ".out", make_bodies(300))


def test_broker_restart_loses_no_message(red, queue):
    with run_broker() as broker:
        flow, amqp = Flow(broker.url), AmqpClient(broker.port)
        # A quorum queue confirms nothing that is not on its disk.
        amqp.fill_queue(queue, *make_bodies(300), kind="quorum")
        output = flow.add_output(flow.add_finish(), queue=queue + ".out", queue_type="quorum")
        source, opener = flow.add_input(queue, flow.add_gate(output)), flow.add_gate_opener()
        red.deploy(flow).wait_for_log("blocked at gate", 100).wait_for_status(output, "green")
        broker.kill()
        red.inject(opener)
        for node in source, output:
            red.wait_for_status(node, "red disconnected")
        broker.start()
        amqp.discard_connection()
        for node in source, output:
            red.wait_for_status(node, "green")
        wait_for_at_least_once_delivery(red, amqp, queue + ".out", make_bodies(300))
        red.deploy([])
