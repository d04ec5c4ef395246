"""An outage of a Node-RED output does not reorder the input's messages."""
import pytest

from command import make_bodies

pytest_plugins = ["node_red_fixtures"]
pytestmark = [pytest.mark.long, pytest.mark.xdist_group("node-red-order")]


def test_output_outage_probes_with_the_oldest_message(red, flow, amqp, proxy, queue):
    amqp.declare(queue)
    output = flow.add_output(flow.add_finish(), queue=queue + ".out",
                             connection=flow.add_connection(proxy.url))
    flow.add_input(queue, flow.add_logger("msg.payload", output), concurrency=1,
                   retry_delay="20ms")
    red.deploy(flow).wait_for_status(output, "green")
    proxy.refusing = True
    proxy.cut()
    red.wait_for_status(output, "red disconnected")
    amqp.publish(queue, *make_bodies(20))
    assert len(set(red.wait_for_values(6))) == 1
    proxy.heal()
    assert amqp.consume_bodies(queue + ".out", 20) == make_bodies(20)
