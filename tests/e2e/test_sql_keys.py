"""key-column with on-conflict, body fields as columns, and rows that are invalid."""
import json

import pytest

from sql_flows import drain_flow, make_batch_input, start_database, start_sql_flow  # noqa: F401

COLUMNS = {"body_column": None, "column": ["id=${body.id}", "total=${body.total:-}"]}


def encode_rows(*rows):
    return [json.dumps(dict(zip(["id", "total"], row))).encode() for row in rows]


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("action, expected",
                         [("update", ["1|3", "2|5"]), ("ignore", ["1|1", "2|2"])])
def test_one_row_for_each_key(warren, amqp, queue, database, action, expected, size):
    database.sql(f'CREATE TABLE "{queue}" (id bigint PRIMARY KEY, total numeric)')
    amqp.fill_queue(queue, *encode_rows((1, 1), (2, 2), (1, 3), (2, 4), ("02", 5)))
    flow = start_sql_flow(warren, database, queue, source=make_batch_input(size), key_column="id",
                          on_conflict=action, **COLUMNS)
    flow.wait_for_metric("done_total", 5)
    assert database.sql(f"""SELECT id || '|' || total FROM "{queue}" ORDER BY id""") == expected


def test_numbers_keep_their_digits_and_a_missing_value_is_null(warren, amqp, queue, database):
    database.sql(f'CREATE TABLE "{queue}" (id bigint, total numeric)')
    amqp.fill_queue(queue, b'{"id": 9007199254740993, "total": 1.10}', b'{"id": 1}')
    drain_flow(start_sql_flow(warren, database, queue, **COLUMNS), amqp, database, queue, 2)
    assert database.sql(f"""SELECT id || '|' || coalesce(total::text, 'NULL') FROM "{queue}"
                            ORDER BY id""") == ["1|NULL", "9007199254740993|1.10"]


def test_rejected_value_is_invalid_and_missing_reference_is_retried(warren, amqp, queue, database):
    database.sql(f'''CREATE TABLE "{queue}.ids" (id int PRIMARY KEY);
                     INSERT INTO "{queue}.ids" VALUES (1);
                     CREATE TABLE "{queue}" (id int REFERENCES "{queue}.ids",
                                             total numeric NOT NULL CHECK (total > 0))''')
    bodies = encode_rows((1, "text"), (1, -1), (1,), (2, 1), (1, 1))
    amqp.fill_queue(queue, *bodies)
    flow = start_sql_flow(warren, database, queue, source={"attempts": 3, "retry-delay": "10ms"},
                          **COLUMNS)
    drain_flow(flow, amqp, database, queue, stored=1, parked=4)
    attempts = {failure["message"]["body"].encode(): failure["attempts"]
                for failure in warren.list_failures(queue)}
    assert attempts == dict(zip(bodies, [1, 1, 1, 3]))
