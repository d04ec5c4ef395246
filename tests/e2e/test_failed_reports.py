"""warren failed summary, --cause, --search and history."""
import getpass
import hashlib

import pytest

REASONS = [b"no customer 17", b"no customer c-4711", b"no customer 9f3a-22b1", b"HTTP 500 at 10:15",
           b"HTTP 503 at 10:16"]


@pytest.fixture
def fail_messages(warren, amqp, queue, mode):
    def fail(count):
        warren.listen(queue, mode, script="cat >&2; exit 65"
                      ).wait_for_metric("parked_total", count).stop()
    return fail


def test_summary_groups_by_cause_and_one_group_is_restored(warren, amqp, queue, fail_messages):
    amqp.fill_queue(queue, *REASONS)
    fail_messages(len(REASONS))
    groups = warren.run_failed("summary", queue, "--json").records
    assert [(group["count"], group["reason"]) for group in groups] == [
        (3, "exit 65: no customer #"), (1, "exit 65: HTTP 500 at #:#"),
        (1, "exit 65: HTTP 503 at #:#")]
    assert warren.run_failed("summary", queue).lines[1].startswith(groups[0]["cause"].encode())
    assert warren.run_failed("restore", queue, "--cause", groups[0]["cause"]).lines == [
        b"restored 3"]
    assert warren.run_failed("summary", queue, "--json").records == groups[1:]


def test_search_finds_text_in_every_part(warren, amqp, queue, fail_messages):
    amqp.fill_queue(queue, b"a", message_id="Order-7")
    amqp.publish(queue, b"b", headers={"route": {"via": ["Köln", 4711]}})
    amqp.publish(queue, b"\xff\0" + b"x" * 9000 + b"(Needle.*)" + b"x" * 9000)
    fail_messages(3)
    ids = [failure["id"] for failure in warren.list_failures(queue)]
    for text, expected in ("order-7", [0]), ("köln", [1]), ("via", [1]), ("(needle.*)", [2]), (
            "EXIT 65", [0, 1, 2]), ("n.edle", []):
        assert [failure["id"] for failure in warren.list_failures(queue, "--search", text)] == [
            ids[index] for index in expected], text
    assert "is empty" in warren.run_failed("delete", queue, "--search", "", "--yes", status=2).err


def test_history_records_the_command_and_the_console_without_bodies(warren, console, amqp, queue,
                                                                    fail_messages):
    amqp.fill_queue(queue, b"1", b"2", b"3")
    fail_messages(3)
    ids = [failure["id"] for failure in warren.list_failures(queue)]
    assert warren.run("failed", "history", "--json").records == []
    warren.run_failed("restore", queue, ids[0], "--body", "confidential")
    warren.run_failed("restore", queue, "--reason", "matches nothing")
    flow = warren.write_flow({"queue": queue})
    listing = console.call("failed/list", file=flow)["listing"]
    console.call("failed/delete", file=flow, listing=listing, all=True)
    with open(warren.home / "history.jsonl", "a") as history:
        history.write('\n{"cut short')
    printed = warren.run("failed", "history", "--json")
    edit, deletion = printed.records
    assert [(record["action"], record["interface"], record["user"], record["count"], record["ids"])
            for record in (edit, deletion)] == [
        ("edit", "command", getpass.getuser(), 1, ids[:1]),
        ("delete", "console", getpass.getuser(), 2, ids[1:])]
    assert edit["body-sha256"] == hashlib.sha256(b"confidential").hexdigest()
    assert queue in edit["flow"] and b"confidential" not in printed.out and "damaged" in printed.err
    assert len(warren.run("failed", "history").lines) == 3
