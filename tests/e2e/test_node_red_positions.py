"""A Node-RED input's stream position survives edits and upgrades, and belongs to one reader."""
import hashlib
import json
import shutil

import pytest

from broker import reserve_port
from command import ROOT, make_bodies
from node_red import Flow, assert_all_acknowledged, make_settings, run_node_red

pytest_plugins = ["node_red_fixtures"]
pytestmark = [pytest.mark.long, pytest.mark.xdist_group("node-red-positions")]

RELEASED_FILES = ROOT / "tests/fixtures/0.1.0/node-red"
RELEASED_PORT = 43213  # of the broker that the fixture was written with


def add_reader(flow, stream, **settings):
    return flow.add_input(
        stream, flow.add_logger("msg.payload", flow.add_finish()), queue_type="stream", **settings
    )


def set_urls(flow, *urls):
    flow[flow.connection]["settings"] = make_settings({"url": list(urls)})


def get_position_name(node, reader, address):
    """The file name that version 0.1.0 uses."""
    return hashlib.sha256(f"{node} {reader} in / at {address}".encode()).hexdigest()


def test_position_survives_equivalent_url_and_reordered_nodes(red, broker, amqp, queue):
    amqp.declare(queue, "stream")
    flow = Flow(broker.url)
    add_reader(flow, queue)
    port, absent_node = broker.port, f"127.0.0.1:{reserve_port()}"
    url_variants = [
        [f"127.0.0.1:{port}"],
        [f"amqp://localhost:{port}"],
        [f"LOCALHOST:{port}"],
        [absent_node, f"127.0.0.1:{port}"],
        [f"127.0.0.1:{port}", absent_node],
    ]
    for index, urls in enumerate(url_variants):
        red.deploy([])
        amqp.publish(queue, b"%d" % index)
        set_urls(flow, *urls)
        assert red.deploy(flow).wait_for_values(1) == [str(index)]


def test_position_is_not_applied_to_unknown_server(red, broker, amqp, proxy, queue):
    amqp.fill_queue(queue, b"0", kind="stream")
    flow = Flow(broker.url)
    add_reader(flow, queue)
    red.deploy(flow).wait_for_values(1)
    set_urls(flow, proxy.url)
    assert red.deploy(flow).wait_for_values(1) == ["0"]
    assert f'at 127.0.0.1:{broker.port}" does not apply to' in red.log
    red.deploy([])
    amqp.publish(queue, b"1")
    set_urls(flow, broker.url)
    assert red.deploy(flow).wait_for_values(1) == ["1"]


def test_position_is_not_shared_with_copied_node_or_another_reader(red, broker, amqp, queue):
    amqp.fill_queue(queue, b"0", kind="stream")
    flow = Flow(broker.url)
    original = add_reader(flow, queue, reader="audit")
    red.deploy(flow).wait_for_values(1)
    add_reader(flow, queue, reader="audit")
    assert red.deploy(flow).wait_for_values(1) == ["0"]
    flow[original]["settings"][-1]["value"] = "billing"
    assert red.deploy(flow).wait_for_values(1) == ["0"]
    assert f'does not apply to "{queue}.billing in /' in red.log


def test_unreadable_record_stops_input_and_error_names_file(red, broker, queue):
    flow = Flow(broker.url)
    reader = add_reader(flow, queue)
    red.deploy(flow).wait_for_status(reader, "green")
    record = red.directory / f"warren-inputs/{hashlib.sha256(reader.encode()).hexdigest()}.json"
    red.deploy([])
    record.write_text("{")
    red.deploy(flow).wait_for_status(reader, "red cannot read")
    assert str(record) in red.log


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_files_of_version_0_1_0_load_without_data_loss(
    tmp_path, tmp_path_factory, broker, amqp, host
):
    for name in "released-stream", "released-orders", "released-invoices":
        amqp.channel.queue_delete(name)
    amqp.fill_queue("released-stream", *make_bodies(5), kind="stream")
    amqp.fill_queue("released-orders", b"order")
    # The name of a position file depends on the broker's port, which differs in each test run.
    files = shutil.copytree(RELEASED_FILES, tmp_path / "user")
    reader, = (node["id"] for node in json.loads((files / "flows.json").read_text())
               if node.get("name") == "audit")
    released, current = (
        files / "warren-positions" /
        get_position_name(reader, "released-stream.audit", f"127.0.0.1:{port}")
        for port in (RELEASED_PORT, broker.port))
    released.rename(current)

    # The login is bob, whose password is only in flows_cred.json.
    with run_node_red(tmp_path_factory, {"BROKER_URL": f"{host}:{broker.port}"}, files) as red:
        assert red.wait_for_values(2, prefix="] shows ") == ["3", "4"]
        invoice, = amqp.consume("released-invoices", 1)
        assert (invoice.body, invoice.properties.headers["level"]) == (b"order", 5)
        assert_all_acknowledged(red, amqp, "released-orders")
        assert (red.directory / "warren-positions" / current.name).read_text() == "offset 5 first"
