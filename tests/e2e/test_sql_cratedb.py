"""sql.so on the mock CrateDB in tests/support/cratedb.py."""
import pytest

import cratedb
from command import make_bodies
from sql_flows import BATCHES, make_batch_input, start_sql_flow, write_sql_flow

UNAVAILABLE_SHARD = "[doc.readings] shard 0 is not available"


def drain_flow(flow, amqp, server, queue, stored, parked=0):
    """Waits until every message has its outcome, and returns the bodies that were stored."""
    flow.wait_until(lambda: len(server.rows) >= stored, f"{stored} rows")
    flow.wait_for_metric("parked_total", parked).stop()
    amqp.wait_for_idle_queue(queue, 0)
    assert (len(server.rows), amqp.get_depth(queue + ".failed")) == (stored, parked)
    return [row["body"] for row in server.rows]


@pytest.mark.parametrize("column_type, good, stored, bad", [
    ("object", b' {"a": "}\\""}\n', {"a": '}"'}, [b"21.5", b"[1,2]", b"", b'{} {"a": 1}', b"{a}"]),
    ("char(3)", b"abc", "abc", [b"abcd", b"abcde"]),
    ("boolean", b"true", True, [b"yes"]),
    ("text", "é".encode(), "é", [b"\xe9"]),
], ids=["object", "char", "boolean", "text"])
def test_value_is_stored_unchanged_or_parked(warren, amqp, queue, column_type, good, stored, bad):
    with cratedb.run_server(body=column_type) as server:
        amqp.fill_queue(queue, *bad, good)
        flow = start_sql_flow(warren, server, queue)
        assert drain_flow(flow, amqp, server, queue, 1, len(bad)) == [stored]
        assert "trying again" not in flow.err


@pytest.mark.threads
@pytest.mark.parametrize("column_type, bad, reason", [
    ("integer", b"oops", "Cannot cast"), ("char(3)", b"oops", "too long"),
    ("text", b"rejected", "an unlisted error")], ids=["at bind", "at validation", "at the shard"])
def test_valid_rows_in_batch_with_invalid_row_are_stored_once(warren, amqp, queue, column_type, bad,
                                                              reason):
    with cratedb.run_server(body=column_type) as server:
        server.get_shard_error = lambda row: row["body"] == "rejected" and "an unlisted error"
        good = make_bodies(499)
        amqp.fill_queue(queue, *good[:321], bad, *good[321:])
        flow = start_sql_flow(warren, server, queue, source=BATCHES)
        bodies = drain_flow(flow, amqp, server, queue, 499, parked=1)
        assert sorted(map(int, bodies)) == list(range(499)) and server.largest_bulk > 100
        assert reason in warren.list_failures(queue)[0]["reason"]


@pytest.mark.parametrize("message, row_count, shard_count", [
    (UNAVAILABLE_SHARD, 1, 1), (UNAVAILABLE_SHARD, 10, 2), ("an unlisted error", 10, 1),
    ("blocked by: [FORBIDDEN/12/index read-only / allow delete (api)];", 1, 1)])
def test_failing_shard_is_outage(warren, amqp, queue, message, row_count, shard_count):
    with cratedb.run_server(body="integer") as server:
        server.get_shard_error = lambda row: row["body"] % shard_count == 0 and message
        amqp.fill_queue(queue, *make_bodies(row_count))
        flow = start_sql_flow(warren, server, queue, source=make_batch_input(row_count, "1s"))
        flow.wait_for_metric("reconnects_total", 2, "output").wait_for_log(message)
        server.get_shard_error = lambda row: None
        assert sorted(drain_flow(flow, amqp, server, queue, row_count)) == list(range(row_count))


def test_missing_privilege_is_fatal_at_startup_and_outage_later(warren, amqp, queue):
    with cratedb.run_server(body="integer") as server:
        flow = start_sql_flow(warren, server, queue)
        server.analysis_error = "Missing 'DML' privilege for user 'warren'"
        amqp.publish(queue, b"1")
        flow.wait_for_state("paused")
        assert "setting login" in warren.run("run", write_sql_flow(warren, server, queue),
                                             status=1).err
        server.analysis_error = None
        assert drain_flow(flow, amqp, server, queue, 1) == [1]


@pytest.mark.parametrize("check_count", ["true", "false"])
def test_statement_stores_each_good_row_once(warren, amqp, queue, check_count):
    with cratedb.run_server(body="object") as server:
        amqp.fill_queue(queue, b'{"n": 0}', b"21.5", b"{a}", b'{"n": 1}')
        flow = start_sql_flow(warren, server, queue, check_count=check_count,
                              statement="INSERT INTO t (body) SELECT * FROM unnest($1::object[])")
        assert drain_flow(flow, amqp, server, queue, 2, parked=2) == [{"n": 0}, {"n": 1}]
