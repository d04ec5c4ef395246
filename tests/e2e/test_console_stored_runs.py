"""The Queue Manager after a flow with stored messages was edited or removed."""
import pytest

from command import block_until_file, make_bodies
from console import execute_in_store, page_fixture  # noqa: F401

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("console")]

RECORD_BODY = 'echo "$(cat)" >>done'


def store_failed_runs(warren, amqp, queue, count, name="flow"):
    file = warren.write_flow({"queue": queue, "synchronous": "false", "attempts": 1}, "exit 1",
                             name=name)
    amqp.fill_queue(queue, *make_bodies(count))
    warren.start_flows(file).wait_for_metric("parked_total", count).stop()
    return file


def test_restored_runs_execute_after_switch_to_synchronous_mode(warren, console, page, amqp, queue):
    store_failed_runs(warren, amqp, queue, 29)
    file = warren.write_flow({"queue": queue, "url": warren.url.replace("127.0.0.1", "localhost")},
                             RECORD_BODY)
    console.start(file)
    page.navigate(f"failed/{file}")
    page.wait_for_text("1 to 25 of 29")
    assert "no known flow" not in page.text
    page.click("Restore all")
    page.wait_for_text("Restored 29 runs.")
    console.wait_until(file, lambda status: status["input"]["done"] == 29)
    assert sorted(warren.read_words("done"), key=int) == [str(number) for number in range(29)]


def test_messages_of_removed_flow_are_reported_and_reassigned(warren, console, page, amqp, queue):
    old_file = store_failed_runs(warren, amqp, queue, 2, name="old")
    warren.write_flow({"queue": queue, "synchronous": "false"}, block_until_file("released"),
                      name="old")
    amqp.publish(queue, b"a", b"b", b"c")
    old_flow = warren.start("run", old_file)
    old_flow.wait_until(lambda: execute_in_store(warren, "SELECT count(*) FROM messages") == [(5,)],
                        "3 stored messages in addition to the 2 failed runs")
    old_flow.kill()
    warren.touch("released")
    (warren.directory / old_file).unlink()

    console.start(file := warren.write_flow({"queue": queue + ".new"}, RECORD_BODY, name="new"))
    page.navigate("failed/*")
    page.wait_for_text("To do that, choose a flow above.")
    page.select_option("Flow", "new")
    page.wait_for_text("No failed runs")
    page.wait_for_text("3 unfinished messages and 2 failed runs from")
    [group] = console.call("unassigned/list", file=file)["groups"]
    console.call("unassigned/reassign", status=409, file=file, **{**group, "failedCount": 1})
    assert warren.read_words("done") == []

    page.click("Reassign to new")
    page.click("Reassign")
    page.wait_for_text("Reassigned 5 messages to new.")
    page.wait_for_text("1 to 2 of 2")
    page.wait_until(lambda: "no known flow" not in page.text, "the report to disappear")
    console.process.wait_until(lambda: sorted(warren.read_words("done")) == ["a", "b", "c"])
    console.call("unassigned/reassign", status=409, file=file, **group)
