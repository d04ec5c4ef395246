"""sql.so, on a real PostgreSQL. A test's table has the name of its queue."""
import json
import subprocess
import time
from xml.etree import ElementTree

import pytest

import postgres
from broker import reserve_port
from command import ROOT, make_bodies
from postgres import PASSWORD
from proxy import Proxy
from sql_flows import (BATCHES, ONCE, add_trigger, drain_flow, lock_table, select_numbers,
                       start_sql_flow, wait_for_rows, write_sql_flow)
from sql_flows import create_table, start_database  # noqa: F401 (fixtures)


# ---- Rows ----

@pytest.mark.threads
def test_messages_become_rows_in_order_with_multirow_statements(warren, amqp, database, queue,
                                                                table):
    amqp.fill_queue(queue, *make_bodies(5000))
    drain_flow(start_sql_flow(warren, database, queue), amqp, database, queue, 5000)
    assert select_numbers(database, table) == list(range(5000))
    assert database.count(f"(SELECT DISTINCT xmin::text FROM {table}) AS transactions") < 500


@pytest.mark.threads
@pytest.mark.parametrize("bad, rule, reason", [
    (b"{oops", None, "invalid input syntax for type json"),
    (b"-1", "RETURN NULL", "skipped this row"),
    (b"-1", "RAISE 'no debts' USING ERRCODE = 'ZZ001'", "no debts"),
], ids=["malformed", "skipped silently", "raised"])
def test_one_bad_row_in_500_is_parked_alone(warren, amqp, database, queue, table, bad, rule,
                                            reason):
    if rule:
        add_trigger(database, table, f"IF NEW.body = '-1' THEN {rule}; END IF")
    good = make_bodies(499)
    amqp.fill_queue(queue, *good[:321], bad, *good[321:])
    drain_flow(start_sql_flow(warren, database, queue, source=BATCHES), amqp, database, queue, 499,
               parked=1)
    assert select_numbers(database, table) == list(range(499))
    failure, = warren.list_failures(queue)
    assert failure["message"]["body"] == bad.decode() and reason in failure["reason"]


def test_batch_is_one_statement(warren, amqp, database, queue, table):
    amqp.fill_queue(queue, *make_bodies(500))
    drain_flow(start_sql_flow(warren, database, queue, source=BATCHES), amqp, database, queue, 500)
    assert database.count(f"(SELECT DISTINCT xmin::text, cmin::text FROM {table}) AS writes") == 1


def test_constraint_that_fails_at_commit_parks_its_row(warren, amqp, database, queue, table):
    database.sql(f"ALTER TABLE {table} ADD UNIQUE (body) DEFERRABLE INITIALLY DEFERRED")
    amqp.fill_queue(queue, b"1", b"2", b"1", b"3")
    drain_flow(start_sql_flow(warren, database, queue), amqp, database, queue, 3, parked=1)
    assert "duplicate key" in warren.list_failures(queue)[0]["reason"]


def test_row_that_policy_refuses_is_parked(warren, amqp, database, queue, table):
    database.sql(f"""CREATE USER {table} PASSWORD 'p'; GRANT INSERT ON {table} TO {table};
                     ALTER TABLE {table} DROP id, ENABLE ROW LEVEL SECURITY;
                     CREATE POLICY p ON {table} WITH CHECK (body <> '1')""")
    amqp.fill_queue(queue, *make_bodies(3))
    drain_flow(start_sql_flow(warren, database, queue, login=queue, password="p"), amqp, database,
               queue, 2, 1)


def test_sql_metacharacters_are_stored_as_text(warren, amqp, database, queue, table):
    database.sql(f"ALTER TABLE {table} ALTER body TYPE text, ADD note text")
    texts = [f"'); DROP TABLE {table}; --", 'a","b', '"}', "{1,2}", "\\", '\\"', "NULL", "", " ",
             "$1", "${body}", "%s%n", "line\nbreak", "naïve 🐇", "x" * (3 << 20)]
    amqp.declare(queue)
    for text in texts:
        amqp.publish(queue, text.encode(), headers={"note": text[:100]})
    amqp.publish(queue, b"nul\0byte", b'\xe2","x', headers={"note": ""})
    flow = start_sql_flow(warren, database, queue, column="note=${header.note}")
    drain_flow(flow, amqp, database, queue, len(texts), parked=2)
    rows = database.sql(f"SELECT json_build_array(body, note) FROM {table} ORDER BY id")
    assert [json.loads(row) for row in rows] == [[text, text[:100]] for text in texts]


def test_columns_take_variables_in_their_own_types(warren, amqp, database, queue):
    database.sql(f'''CREATE TABLE "{queue}" (raw bytea, "The ""Key""" text, at timestamptz, n int,
                                            tags text[], fixed bool, nothing text)''')
    amqp.fill_queue(queue, b"\\x00\0\xff", timestamp=86400,
                    headers={"n": 7, "tags": "{a,b}", "no": None})
    flow = start_sql_flow(warren, database, queue, table=f"public.{queue}", body_column="raw",
                          column=['The "Key"=to ${routing-key}', "at=${timestamp}", "n=${header.n}",
                                  "tags=${header.tags}", "fixed:=true", "nothing=${header.no}"])
    drain_flow(flow, amqp, database, queue, 1)
    assert json.loads(
        database.sql(f'SET timezone = UTC; SELECT to_json(t) FROM "{queue}" t')[0]) == {
        "raw": "\\x5c78303000ff", 'The "Key"': f"to {queue}", "at": "1970-01-02T00:00:00+00:00",
        "n": 7, "tags": ["a", "b"], "fixed": True, "nothing": None}


@pytest.mark.parametrize("column", ["varchar(3)", "char(3)", "three"])
def test_overlong_text_is_parked_and_not_truncated(warren, amqp, database, queue, column):
    database.sql(f'''CREATE DOMAIN "{queue}-three" AS varchar(3);
                     CREATE TABLE "{queue}" (body {column.replace("three", f'"{queue}-three"')})''')
    amqp.fill_queue(queue, b"abc", b"abcd")
    drain_flow(start_sql_flow(warren, database, queue), amqp, database, queue, 1, parked=1)
    assert database.sql(f'SELECT body FROM "{queue}"') == ["abc"]


def test_result_is_stored_with_variables_of_its_input(warren, amqp, database, queue, table):
    amqp.fill_queue(queue, b"1", headers={"id": 42})
    amqp.publish(queue, b"1")
    flow = start_sql_flow(warren, database, queue, script="tr 1 2", column="id=${header.id}")
    drain_flow(flow, amqp, database, queue, 1, parked=1)
    assert database.sql(f"SELECT * FROM {table}") == ["42|2"]
    assert "has no ${header.id}" in warren.list_failures(queue)[0]["reason"]


@pytest.mark.parametrize("action, check, parked, kept", [
    ("UPDATE SET body = excluded.body", None, 0, 2), ("NOTHING", None, 2, 0),
    ("NOTHING", "false", 0, 0)])
def test_statement_receives_array_parameters(warren, amqp, database, queue, table, action, check,
                                             parked, kept):
    database.sql(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    amqp.fill_queue(queue, *make_bodies(3), message_id="7")
    amqp.publish(queue, b"9", message_id="8")
    flow = start_sql_flow(
        warren, database, queue, parameter=["${message-id}", "${body}"], check_count=check,
        statement=f"INSERT INTO {table} SELECT * FROM unnest($1::int[], $2::jsonb[]) "
        f"ON CONFLICT (id) DO {action}")
    drain_flow(flow, amqp, database, queue, 2, parked)
    assert select_numbers(database, table) == [kept, 9]


def test_notices_are_not_printed(warren, amqp, database, queue, table):
    add_trigger(database, table, "RAISE WARNING 'chatter'")
    amqp.fill_queue(queue, b"1")
    flow = start_sql_flow(warren, database, queue)
    drain_flow(flow, amqp, database, queue, 1)
    assert "chatter" not in flow.err and flow.out == b""


# ---- Outages ----

@pytest.mark.parametrize("seconds", [pytest.param(3, marks=pytest.mark.threads),
                                     pytest.param(60, marks=pytest.mark.long)])
def test_stopped_database_parks_nothing_and_work_resumes(warren, amqp, queue, seconds):
    with postgres.run_server() as server:
        server.sql(f'CREATE TABLE "{queue}" (id serial, body jsonb)')
        flow = start_sql_flow(warren, server, queue, confirm_timeout=f"{max(seconds // 3, 5)}s")
        server.stop()
        flow.wait_for_state("disconnected", "output")
        amqp.publish(queue, *make_bodies(1000))
        flow.wait_for_state("paused")
        time.sleep(seconds)  # the outage itself
        server.start()
        drain_flow(flow, amqp, server, queue, 1000)
        assert sorted(select_numbers(server, f'"{queue}"')) == list(range(1000))


def test_flow_waits_for_database_to_start(warren, amqp, queue):
    with postgres.run_server() as server:
        server.sql(f'CREATE TABLE "{queue}" (body jsonb)')
        server.stop()
        amqp.fill_queue(queue, b"1")
        flow = warren.start_flows(write_sql_flow(warren, server,
                                                 queue)).wait_for_state("disconnected", "output")
        assert amqp.count_consumers(queue) == 0
        server.start()
        drain_flow(flow, amqp, server, queue, 1)


@pytest.mark.parametrize("code", ["disk_full", "deadlock_detected", "read_only_sql_transaction"])
def test_server_error_does_not_reject_row(warren, amqp, database, queue, table, code):
    add_trigger(database, table, f"RAISE {code}")
    amqp.fill_queue(queue, *make_bodies(10))
    flow = start_sql_flow(warren, database, queue).wait_for_metric("reconnects_total", 2, "output")
    database.sql(f"DROP TRIGGER t ON {table}")
    drain_flow(flow, amqp, database, queue, 10)


def test_missing_table_is_outage(warren, amqp, database, queue, table):
    flow = start_sql_flow(warren, database, queue)
    database.sql(f'ALTER TABLE {table} RENAME TO "{queue}-renamed"')
    amqp.publish(queue, *make_bodies(10))
    flow.wait_for_health(503, "check the setting table")
    database.sql(f'ALTER TABLE "{queue}-renamed" RENAME TO {table}')
    drain_flow(flow, amqp, database, queue, 10)


@pytest.mark.threads
def test_connection_lost_in_mid_statement_loses_no_row(warren, amqp, database, queue, table):
    flow = start_sql_flow(warren, database, queue)
    with lock_table(database, table) as is_insert_blocked:
        amqp.publish(queue, *make_bodies(100))
        flow.wait_until(is_insert_blocked)
        database.sql("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted")
        flow.wait_for_log("administrator command")
    drain_flow(flow, amqp, database, queue, 100)


def test_unresponsive_server_times_out(warren, amqp, database, queue, table):
    proxy = Proxy(database.port)
    flow = start_sql_flow(warren, proxy, queue, confirm_timeout="5s", connect_timeout="5s")
    proxy.silence()
    amqp.publish(queue, *make_bodies(10))
    flow.wait_for_log("timed out")
    proxy.heal()
    drain_flow(flow, amqp, database, queue, 10)
    proxy.close()


@pytest.mark.threads
def test_stop_does_not_wait_for_blocked_statement(warren, amqp, database, queue, table):
    flow = start_sql_flow(warren, database, queue, "--drain-timeout", "100ms", confirm_timeout="1h")
    with lock_table(database, table) as is_insert_blocked:
        amqp.publish(queue, *make_bodies(10))
        flow.wait_until(is_insert_blocked)
        flow.stop(status=1)
    amqp.wait_for_idle_queue(queue, 10)
    assert database.count(table) == 0


def test_killing_host_loses_no_row(warren, amqp, database, queue, table):
    add_trigger(database, table, "PERFORM pg_sleep(0.001)")
    for first in 0, 1000, 2000:
        before, bodies = database.count(table), make_bodies(first + 1000)[first:]
        amqp.fill_queue(queue, *bodies[:-1])
        flow = start_sql_flow(warren, database, queue, source={**ONCE, "prefetch": 100})
        wait_for_rows(flow, database, table, before + 1)
        with lock_table(database, table) as is_insert_blocked:
            amqp.publish(queue, bodies[-1])  # the other rows may all be inserted already
            flow.wait_until(is_insert_blocked)
            flow.kill()
    database.sql(f"DROP TRIGGER t ON {table}")
    flow = start_sql_flow(warren, database, queue)
    wait_for_rows(flow, database, f"(SELECT DISTINCT body FROM {table}) AS bodies", 3000)
    assert set(select_numbers(database, table)) == set(range(3000))


# ---- Connecting, and settings ----

def test_connection_test_passes_and_writes_nothing(warren, broker, database, queue, table):
    flow = write_sql_flow(warren, database, queue, host="localhost", tls="true",
                          truststore=f"{broker.files}/ca.pem")
    steps = warren.run("test", flow).out.decode().split("\noutput\n")[1].splitlines()
    assert [line.split()[:2] for line in steps] == [
        ["passed", step] for step in ("connect", "TLS", "login", "database", "table")]
    warren.run("declare",
               write_sql_flow(warren, database, queue, host=database.home, password=None))
    assert database.count(table) == 0


@pytest.mark.parametrize("changes, step, setting", [
    ({"password": "wrong-secret"}, "login", "login or password"),
    ({"password": None}, "login", "login or password"),
    ({"credential": "absent"}, "connect", "credential"),
    ({"tls": "true", "truststore": "FILES/other-ca.pem"}, "TLS", "tls or truststore"),
    ({"database": "absent"}, "database", "database"),
    ({"table": "absent"}, "table", "table"),
    ({"body_column": "absent"}, "table", "body-column or column"),
    ({"login": "QUEUE"}, "table", "login"),
    ({"statement": "INSRET"}, "statement", "statement"),
    ({"statement": 'INSERT INTO "QUEUE" (body) VALUES ($1)'}, "statement", "statement"),
    ({"statement": "SELECT $1::text[], $2::text[]"}, "statement", "parameter"),
    ({"statement": "SELECT $1::text[]"}, "statement", "statement or check-count"),
], ids=str)
def test_configuration_error_names_its_setting_and_is_fatal_at_startup(
        warren, broker, amqp, database, queue, table, changes, step, setting):
    database.sql(f"CREATE USER {table} PASSWORD '{PASSWORD}'")
    amqp.fill_queue(queue, b"1")
    flow = write_sql_flow(warren, database, queue, **{
        name: value and value.replace("QUEUE", queue).replace("FILES", broker.files)
        for name, value in changes.items()})
    test, run = warren.run("test", flow, status=1), warren.run("run", flow, status=1)
    assert [b"failed", step.encode()] in [line.split()[:2] for line in test.lines]
    assert f"setting to change: {setting}\n" in test.out.decode()
    assert f"(check the setting {setting})" in run.err
    assert "secret" not in test.out.decode() + test.err + run.err
    assert not amqp.consume(queue)[0].redelivered


def test_connection_test_names_port_if_connection_is_refused(warren, database, queue):
    test = warren.run("test", write_sql_flow(warren, database, queue, port=reserve_port()),
                      status=1)
    assert b"Connection refused" in test.out and b"setting to change: host or port" in test.out


@pytest.mark.threads
def test_credential_is_looked_up_on_every_connect(warren, amqp, database, queue, table):
    def store_password(secret):
        warren.run("credentials", "add", "db", "--login", queue, input=secret)

    database.sql(f"CREATE USER {table} SUPERUSER PASSWORD 'first-secret'")
    store_password(b"first-secret")
    flow = start_sql_flow(warren, database, queue, credential="db")
    database.sql(f"""ALTER USER {table} PASSWORD 'second-secret';
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{queue}'""")
    flow.wait_for_health(503, "check the setting credential")
    amqp.publish(queue, b"1")
    warren.run("credentials", "remove", "db")
    store_password(b"second-secret")
    drain_flow(flow, amqp, database, queue, 1)
    assert "-secret" not in flow.err + flow.out.decode()


@pytest.mark.parametrize("changes, error", [
    ({"table": None}, "table: is required"),
    ({"body_column": None}, "body-column: is required"),
    ({"login": None}, "login: is required"),
    ({"statement": "SELECT", "table": "t"}, "table: would be ignored"),
    ({"statement": ""}, "statement: is empty"),
    ({"column": "body=1"}, "body is the body-column already"),
    ({"column": "a=${bdoy}"}, "${bdoy} is neither"),
    ({"host": "postgresql://me:a-secret@localhost/db"}, "host: must name one host"),
], ids=str)
def test_invalid_settings_are_rejected_offline(warren, database, queue, changes, error):
    stderr = warren.run("run", write_sql_flow(warren, database, queue, **changes), status=2).err
    assert error in stderr and "secret" not in stderr


def test_descriptors_are_valid_and_each_setting_is_documented():
    paths = list(ROOT.glob("ui-descriptors/sql/*.xml"))
    subprocess.run(["xmllint", "--noout", "--schema", ROOT / "schemas/dialog.xsd", *paths],
                   check=True)
    names = [field.get("name") for path in paths for field in ElementTree.parse(path).iter("field")]
    page = (ROOT / "docs/settings.md").read_text()
    assert names and [name for name in names if f"`{name}`" not in page] == []
