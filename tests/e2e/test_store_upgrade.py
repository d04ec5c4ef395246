"""A state directory that warren 0.1.0 wrote is read without loss. See tests/fixtures/0.1.0/."""
import base64
import shutil
import sqlite3
from contextlib import closing

import pytest

from command import ROOT, make_bodies
from stored import count_stored, query_store, write_flow

MESSAGES = "SELECT id, owner, attempts, failed_at, reason, head, body FROM messages"


@pytest.fixture(autouse=True)
def released_state(warren):
    shutil.copytree(ROOT / "tests/fixtures/0.1.0/state", warren.home, copy_function=shutil.copyfile)
    for path in warren.home.iterdir():
        path.chmod(0o600)


@pytest.fixture
def relocated(warren, broker, queue, exchange):
    """Gives the fixture's sources the names and the broker of this test."""
    for old, new in [("orders", queue), ("events.audit", f"{queue}.events.audit"),
                     ("temporary for shop", f"temporary for {exchange}")]:
        query_store(warren, "UPDATE sources SET name = ? WHERE name LIKE ?",
                    f"{new} in / at 127.0.0.1:{broker.port}", f"{old} in / at %")


def test_concurrent_migration_keeps_every_row(warren):
    messages = query_store(warren, MESSAGES)
    positions = query_store(warren, "SELECT id, name, position FROM sources")
    assert len(messages) == 9 and query_store(warren, "PRAGMA user_version") == [(1,)]
    for process in [warren.start("failed", "list", "--json") for _ in range(6)]:
        binary, long = process.wait().records
        assert (binary["attempts"], binary["reason"]) == (1, "exit 3: no stock")
        assert base64.b64decode(binary["message"]["body-base64"]) == b"failed \x00\xff"
        assert binary["message"]["headers"] == {"count": 7, "nested": {"flag": True}}
        assert long["message"]["body"] == "long " * 2000
    assert query_store(warren, "PRAGMA user_version") == [(2,)]
    assert query_store(warren, MESSAGES) == messages
    assert query_store(warren, "SELECT id, source, position FROM flows") == positions
    assert query_store(warren, "PRAGMA integrity_check") == [("ok",)]
    assert query_store(warren, "PRAGMA foreign_key_check") == []


def test_failed_migration_leaves_format_1(warren):
    query_store(warren, "CREATE TABLE store (obstacle)")
    schema = query_store(warren, "SELECT sql FROM sqlite_schema")
    assert "table store already exists" in warren.run("failed", "list", status=1).err
    assert query_store(warren, "SELECT sql FROM sqlite_schema") == schema
    assert query_store(warren, "PRAGMA user_version") == [(1,)]


def test_open_format_1_connection_can_record_results_but_not_store(warren):
    insert = "INSERT INTO messages (source, owner, head, body) VALUES (1, 1, '{}', '')"
    with closing(sqlite3.connect(warren.home / "store.db", isolation_level=None)) as released:
        released.execute(insert)
        warren.run("failed", "list")
        with pytest.raises(sqlite3.OperationalError, match="no column named source"):
            released.execute(insert)
        assert released.execute("DELETE FROM messages WHERE id = 10").rowcount == 1


def test_only_flow_of_queue_adopts_its_messages(warren, broker, queue, relocated):
    flow = write_flow(warren, {"url": f"localhost:{broker.port}", "queue": queue})
    assert len(warren.run("failed", "list", flow, "--json").records) == 2
    process = warren.start_flows(flow)
    assert process.wait_for_lines(5) == make_bodies(5) and f"from {queue} in" not in process.err
    assert warren.run("failed", "restore", flow, "--all").lines == [b"restored 2"]
    assert process.wait_for_lines(7)[5:] == [b"failed \x00\xff", b"long " * 2000]


def test_neither_of_two_flows_of_queue_adopts_its_messages(warren, queue, relocated):
    flows = [write_flow(warren, {"queue": queue}, name) for name in ("first", "second")]
    for started in flows, flows[:1]:
        process = warren.start_flows(*started).wait_until_ready().stop()
        assert "5 unfinished, 2 failed" in process.err and process.lines == []
    assert count_stored(warren) == 9


def test_messages_of_temporary_queues_are_reassigned_one_by_one(warren, exchange, relocated):
    flow = write_flow(warren, {"temporary": "true", "exchange": exchange, "exchange-type": "topic",
                               "routing-key": "order.*"})
    process = warren.start_flows(flow).wait_for_log(f"messages from temporary for {exchange}")
    assert "choose one with --from" in warren.run("failed", "reassign", flow, "--all", status=2).err
    rows = warren.run("failed", "list", "--unassigned", "--json").records
    warren.run("failed", "reassign", flow,
               *(row["id"] for row in rows if row["message"].get("body") == "order"))
    assert process.wait_for_lines(1) == [b"order"] and process.stop().lines == [b"order"]


def test_stream_reader_continues_at_its_position(warren, amqp, queue, relocated):
    amqp.fill_queue(f"{queue}.events", *make_bodies(5), kind="stream")
    flow = warren.write_flow({"queue": f"{queue}.events", "queue-type": "stream"}, name="audit")
    assert warren.start_flows(flow).wait_for_lines(2) == [b"3", b"4"]


def test_released_credentials_are_readable(warren):
    assert warren.run("credentials", "list", "--json").records == [
        {"name": "shop", "login": "bob", "description": "the web shop", "file": False},
        {"name": "trust", "login": "", "description": "", "file": True}]
    assert b" as bob" in warren.run("test", "--url", warren.url, "--credential", "shop").out
