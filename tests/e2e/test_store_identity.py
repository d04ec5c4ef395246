"""A stored message runs in the flow that stored it, and in no other."""
import shutil

import pytest

from broker import reserve_port
from command import make_bodies
from stored import BLOCKED, count_stored, find_record_id, kill_when_stored, write_flow

ASYNC = "--no-synchronous"
STORED = [b"stored 0", b"stored 1", b"stored 2"]


@pytest.fixture
def store_messages(warren, amqp, queue):
    """Leaves STORED unfinished in a flow on `queue`, whose script then prints its messages."""
    def store(name="flow", **settings):
        amqp.declare(queue)
        flow = write_flow(warren, {"queue": queue, **settings}, name, BLOCKED)
        process = warren.start_flows(flow).wait_until_ready()
        amqp.publish(queue, *STORED)
        process.wait_until(lambda: count_stored(warren) == len(STORED), "storing")
        process.wait_for_lines(1)
        # A stop, unlike a kill, lets the acknowledgements reach the broker.
        process.popen.terminate()
        process.wait_for_log("draining").popen.terminate()
        process.popen.wait()
        amqp.channel.queue_delete(queue)
        amqp.declare(queue)
        return write_flow(warren, {"queue": queue, **settings}, name)
    return store


def assert_runs_nothing_stored(process, amqp, key, exchange=""):
    """Stored messages start before new ones, so a new one proves that there were none."""
    process.wait_until_ready()
    amqp.publish(key, b"new", exchange=exchange)
    assert process.wait_for_lines(1) == [b"new"]
    assert process.stop().lines == [b"new"]
    return process


def set_flow_name(warren, flow, name):
    path = warren.directory / flow
    path.write_text(path.read_text().replace("<flow>", f'<flow name="{name}">'))


@pytest.mark.parametrize("before, after", [
    ({"url": "127.0.0.1:{port}"}, {"url": "amqp://guest:guest@LocalHost:{port}/%2F"}),
    ({"url": "amqp://127.0.0.1:{port}"}, {"url": "localhost", "port": "{port}"}),
    ({"url": "127.0.0.1:{port} 127.0.0.1:{down}"}, {"url": "127.0.0.1:{down} 127.0.0.1:{port}"}),
    ({"url": "127.0.0.1:{port}"}, {"url": "127.0.0.1:{down} localhost:{port}"}),
], ids=["localhost", "port", "reordered", "added"])
def test_respelled_url_keeps_stored_messages(warren, broker, queue, store_messages, before, after):
    ports = {"port": broker.port, "down": reserve_port()}
    before, after = ({name: value.format(**ports).split() for name, value in settings.items()}
                     for settings in (before, after))
    store_messages(**before)
    process = warren.start_flows(write_flow(warren, {"queue": queue, **after}))
    assert process.wait_for_lines(3) == STORED and "unassigned" not in process.err


def test_stored_messages_run_while_broker_is_down(warren, queue, proxy, store_messages):
    flow = store_messages(url=f"127.0.0.1:{proxy.port}")
    proxy.silence()
    assert warren.start_flows(flow).wait_for_lines(3) == STORED


def test_flow_pointed_at_another_broker_reports_messages_until_they_are_reassigned(
    warren, amqp, queue, proxy, store_messages
):
    store_messages(url=f"127.0.0.1:{proxy.port}")
    flow = write_flow(warren, {"queue": queue})
    report = f"unassigned stored messages from {queue} in / at 127.0.0.1:{proxy.port}"
    assert report in warren.run("failed", "list", flow).err
    log = assert_runs_nothing_stored(warren.start_flows(flow), amqp, queue).err
    assert report in log and "3 unfinished, 0 failed" in log
    assert report in warren.run("failed", "list").err

    process = warren.start_flows(flow).wait_until_ready()
    reassign = warren.run("failed", "reassign", flow, "--from", find_record_id(log))
    assert reassign.lines == [b"reassigned 3"] and process.wait_for_lines(3) == STORED
    assert "unassigned" not in warren.run("failed", "list").err


def test_differently_named_flows_on_one_queue_do_not_mix(warren, amqp, queue, store_messages):
    first = store_messages("first")
    second = write_flow(warren, {"queue": queue}, "second")
    process = assert_runs_nothing_stored(warren.start_flows(second), amqp, queue)
    assert "unassigned" not in process.err
    assert_runs_nothing_stored(warren.listen(queue, ASYNC), amqp, queue)
    assert warren.start_flows(first).wait_for_lines(3) == STORED


def test_files_with_one_flow_name_do_not_mix(warren, amqp, queue, store_messages):
    flow = store_messages()
    (warren.directory / "copy").mkdir()
    for name in flow, "flow.sh":
        shutil.copy(warren.directory / name, warren.directory / "copy")
    assert_runs_nothing_stored(warren.start_flows(f"copy/{flow}"), amqp, queue)
    (warren.directory / "link").symlink_to(".")
    assert warren.start_flows(f"link/{flow}").wait_for_lines(3) == STORED


@pytest.mark.parametrize("change", ["move", "rename file", "rename flow"])
def test_moved_or_renamed_flow_keeps_stored_messages(warren, store_messages, change):
    flow = store_messages()
    if change == "move":
        (warren.directory / "moved").mkdir()
        for name in "flow.sh", flow:
            flow = (warren.directory / name).rename(warren.directory / "moved" / name)
    elif change == "rename file":
        flow = (warren.directory / flow).rename(warren.directory / "renamed.xml")
    else:
        set_flow_name(warren, flow, "renamed")
    assert warren.start_flows(flow).wait_for_lines(3) == STORED


def test_messages_of_deleted_flow_can_be_listed_deleted_and_reassigned(warren, amqp, queue,
                                                                       store_messages):
    (warren.directory / store_messages("deleted")).unlink()
    flow = write_flow(warren, {"queue": queue}, "other")
    assert "3 unfinished" in assert_runs_nothing_stored(warren.start_flows(flow), amqp, queue).err
    rows = warren.run("failed", "list", "--unassigned", "--json").records
    assert [(row["flow"], row["failed-at"]) for row in rows] == [("deleted", "unfinished")] * 3
    assert warren.run("failed", "delete", "--unassigned", rows[0]["id"]).lines == [b"deleted 1"]
    assert warren.run("failed", "reassign", flow, "--all").lines == [b"reassigned 2"]
    assert warren.start_flows(flow).wait_for_lines(2) == STORED[1:]


def test_reassign_refuses_running_or_unknown_source(warren, queue):
    flow = write_flow(warren, {"queue": queue})
    warren.listen(queue, ASYNC).wait_until_ready()
    for words, status, message in [([flow, "--from", 1], 1, "belongs to a running flow"),
                                   ([flow, "--from", 9], 1, "record 9 does not exist"),
                                   ([flow, "--from", 1, "7"], 2, "give no ids or filters"),
                                   ([flow], 2, "select messages with"),
                                   (["--all"], 2, "needs the flow")]:
        assert message in warren.run("failed", "reassign", *words, status=status).err


@pytest.mark.parametrize("from_file", [True, False], ids=["run", "listen"])
def test_temporary_queues_on_one_exchange_do_not_mix(warren, amqp, exchange, from_file):
    def start_host(name, keys, script="cat; echo"):
        if from_file:
            return warren.start_flows(
                write_flow(warren, {"temporary": "true", "exchange": exchange,
                                    "exchange-type": "topic", "routing-key": keys}, name, script))
        return warren.start_service(
            "listen", "--url", warren.url, "--temporary", "--exchange", exchange, "--exchange-type",
            "topic", *(f"--routing-key={key}" for key in keys), ASYNC, "--", "sh", "-c", script)

    refunds = start_host("refunds", ["refund.*", "credit.*"], BLOCKED).wait_until_ready()
    amqp.publish("refund.new", *STORED, exchange=exchange)
    kill_when_stored(warren, refunds, 3)
    assert_runs_nothing_stored(start_host("orders", ["order.*"]), amqp, "order.new", exchange)
    keys = ["edited.*"] if from_file else ["credit.*", "refund.*"]
    assert start_host("refunds", keys).wait_for_lines(3) == STORED


def test_failures_are_selected_by_flow_file_or_by_queue(warren, amqp, queue):
    for name in "first", "second":
        amqp.fill_queue(queue, name.encode())
        warren.start_flows(write_flow(warren, {"queue": queue}, name,
                                      "false")).wait_for_metric("parked_total").stop()
    assert [row["flow"] for row in warren.list_failures(queue)] == ["first", "second"]
    assert warren.run("failed", "delete", "second.xml", "--all", "--yes").lines == [b"deleted 1"]
    assert [row["flow"] for row in warren.list_failures(queue)] == ["first"]


def test_failure_of_listen_runs_in_flow_that_restores_it(warren, amqp, queue):
    amqp.fill_queue(queue, b"work")
    warren.listen(queue, ASYNC, "--", "false").wait_for_metric("parked_total").stop()
    flow = write_flow(warren, {"queue": queue})
    process = warren.start_flows(flow).wait_until_ready()
    warren.run("failed", "restore", flow, "--all")
    assert process.wait_for_lines(1) == [b"work"]


def test_stream_position_follows_flow(warren, broker, amqp, queue, proxy):
    def read_stream(url, count):
        flow = warren.write_flow({"url": url, "queue": queue, "queue-type": "stream"})
        process = warren.start_flows(flow)
        process.wait_for_lines(count)
        return process.stop()

    amqp.fill_queue(queue, *make_bodies(3), kind="stream")
    read_stream(f"127.0.0.1:{broker.port}", 3)
    amqp.publish(queue, b"3")
    assert read_stream(f"localhost:{broker.port}", 1).lines == [b"3"]
    amqp.publish(queue, b"4")

    other_broker = read_stream(f"127.0.0.1:{proxy.port}", 5)
    assert other_broker.lines == make_bodies(5) and "and a stream position" in other_broker.err
    warren.run("failed", "reassign", "flow.xml", "--from", find_record_id(other_broker.err))
    assert read_stream(f"127.0.0.1:{proxy.port}", 1).lines == [b"4"]


def test_listeners_with_one_binding_and_different_commands_do_not_mix(warren, amqp, exchange):
    def start_host(script):
        return warren.start_service("listen", "--url", warren.url, "--temporary",
                                    "--exchange", exchange, "--exchange-type", "fanout", ASYNC,
                                    "--", "sh", "-c", script)

    script = f"[ -e released ] || {{ {BLOCKED}; }}; cat; echo"
    blocked, other = (start_host(script).wait_until_ready(),
                      start_host("cat; echo").wait_until_ready())
    amqp.publish("", *STORED, exchange=exchange)
    blocked.wait_for_lines(1)
    other.wait_for_lines(3)
    other.stop()
    kill_when_stored(warren, blocked, 3)
    assert_runs_nothing_stored(start_host("cat; echo"), amqp, "", exchange)
    warren.touch("released")
    assert start_host(script).wait_for_lines(3) == STORED
