"""The Node-RED nodes with non-default runtime settings."""
import pytest

from command import make_bodies
from node_red import Flow, run_node_red

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("node-red-limits")]


@pytest.fixture(scope="module")
def red(tmp_path_factory):
    with run_node_red(
        tmp_path_factory,
        nodeCloseTimeout=3000,
        nodeMessageBufferMaxLength=5,
        runtimeSyncDelivery=True,
    ) as red:
        yield red


def test_run_exceeding_drain_timeout_is_requeued(red, broker, amqp, queue):
    amqp.fill_queue(queue, b"alone")
    flow = Flow(broker.url)
    join = flow.add("join", flow.add_finish(), mode="custom", build="array", count="2")
    flow.add_input(queue, flow.add_logger("msg.payload", join))
    red.deploy(flow).wait_for_values(1)
    red.deploy([])
    assert amqp.consume_bodies(queue, 1) == [b"alone"]


def test_joined_runs_fail_together_when_delivery_is_synchronous(red, broker, amqp, queue):
    amqp.fill_queue(queue, *make_bodies(4))
    flow = Flow(broker.url)
    flow.add_input(
        queue,
        flow.add(
            "join",
            flow.add_finish(),
            flow.add_finish("failed"),
            mode="custom",
            build="array",
            count="4",
        ),
        attempts=1,
    )
    red.deploy(flow)
    assert sorted(amqp.consume_bodies(queue + ".failed", 4)) == make_bodies(4)


def test_output_reports_buffer_overflow_and_unsent_messages(red, proxy, queue):
    proxy.refusing = True
    flow = Flow(proxy.url)
    output = flow.add_output(queue=queue, confirm_timeout="10m")
    burst = flow.add("inject", flow.add_function(
        "return [Array.from({length: 7}, () => ({payload: ''}))]", output))
    red.deploy(flow).wait_for_status(output, "red disconnected")
    red.inject(burst)
    red.wait_for_log("not sent: 5 messages are waiting already", 2)
    red.deploy([]).wait_for_log("not sent: ", 5)


def test_plugin_load_error_names_file(tmp_path, tmp_path_factory, broker):
    (tmp_path / "rabbitmq.so").write_text("not a library")
    with run_node_red(tmp_path_factory, {"WARREN_PLUGIN_PATH": str(tmp_path)}) as red:
        flow = Flow(broker.url)
        output = flow.add_output(queue="q")
        red.deploy(flow).wait_for_status(output, "red cannot load")
        assert f"cannot load {tmp_path}/rabbitmq.so" in red.request("/warren/dialogs")[1]
