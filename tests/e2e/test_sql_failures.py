"""sql.so on a real PostgreSQL: row errors versus environment errors."""
import pytest

import postgres
from command import make_bodies
from proxy import Proxy
from sql_flows import (add_trigger, drain_flow, lock_table, make_batch_input, select_numbers,
                       start_sql_flow, write_sql_flow)
from sql_flows import create_table, start_database  # noqa: F401 (fixtures)


def test_xml_column_takes_any_encoding_that_xml_allows(warren, amqp, database, queue):
    database.sql(f'CREATE TABLE "{queue}" (body xml)')
    declared = '<?xml version="1.0" encoding="{}"?><city>Zürich</city>'
    bodies = [declared.format(name).encode(name) for name in ("ISO-8859-1", "UTF-16", "UTF-8")]
    bodies += ["<city>Zürich</city>".encode(name) for name in ("utf-8-sig", "utf-16")]
    amqp.fill_queue(queue, *bodies, "<city>Zürich</city>".encode("latin-1"))
    drain_flow(start_sql_flow(warren, database, queue), amqp, database, queue, 5, parked=1)
    assert database.sql(f"""SELECT DISTINCT xpath('string(/city)', body)::text = U&'{{Z\\00FCrich}}'
                            FROM "{queue}" """) == ["t"]


# ---- Bad values ----

@pytest.mark.parametrize("column_type, good, bad", [
    ("ltree", b"a.b", b"a b!"), ("tsquery", b"a & b", b"a b"), ("regclass", b"pg_class", b"absent"),
    ("regnamespace", b"public", b"absent"), ("regtype", b"int", b"a b!"),
    ("regproc", b"now", b"absent"), ("jsonb", b"1", b"[" * 100_000)],
    ids=lambda value: value if isinstance(value, str) else "")
@pytest.mark.parametrize("form", ["table", "statement"])
def test_invalid_value_is_parked_regardless_of_sqlstate(warren, amqp, database, queue, column_type,
                                                        good, bad, form):
    database.sql("CREATE EXTENSION IF NOT EXISTS ltree")
    database.sql(f'CREATE TABLE "{queue}" (body {column_type})')
    statement = f'INSERT INTO "{queue}" SELECT unnest($1::{column_type}[])'
    amqp.fill_queue(queue, bad, *[good] * 20)
    flow = start_sql_flow(warren, database, queue,
                          **({"statement": statement} if form != "table" else {}))
    drain_flow(flow, amqp, database, queue, 20, parked=1)
    assert "trying again" not in flow.err


@pytest.mark.parametrize("code", [
    "RAISE insufficient_privilege", "RAISE internal_error", "RAISE undefined_column",
    "PERFORM NEW.body::text::regclass",
    "EXECUTE format('INSERT INTO %I DEFAULT VALUES', NEW.body)"])
def test_trigger_error_that_depends_on_row_parks_it(warren, amqp, database, queue, table, code):
    add_trigger(database, table, f"""IF NEW.body = '"bad"' THEN {code}; END IF""")
    amqp.fill_queue(queue, b'"bad"', *make_bodies(3))
    flow = start_sql_flow(warren, database, queue)
    drain_flow(flow, amqp, database, queue, 3, parked=1)
    assert "trying again" not in flow.err


@pytest.mark.parametrize("column_type, good, bad", [
    ("OUTER", "abc", "abcdefgh"), ("OUTER[]", "{abc}", "{abcdefgh}"),
    ("LIST", "{abc}", "{abcdefgh}"), ("BITS", "101", "1010"), ("name", "x" * 63, "x" * 64),
    ('"char"', "a", "ab")], ids=lambda value: value[:10])
def test_cast_never_truncates_value(warren, amqp, database, queue, column_type, good, bad):
    database.sql(f'''CREATE SCHEMA "{queue}"; SET search_path = "{queue}";
        CREATE DOMAIN inner_text AS varchar(3); CREATE DOMAIN outer_text AS inner_text;
        CREATE DOMAIN inner_list AS varchar(3)[]; CREATE DOMAIN outer_list AS inner_list;
        CREATE DOMAIN inner_bits AS bit(3); CREATE DOMAIN outer_bits AS inner_bits;
        CREATE TABLE public."{queue}" (body {column_type})'''.replace("OUTER", "outer_text")
                 .replace("LIST", "outer_list").replace("BITS", "outer_bits"))
    amqp.fill_queue(queue, good.encode(), bad.encode())
    drain_flow(start_sql_flow(warren, database, queue), amqp, database, queue, 1, parked=1)
    assert database.sql(f'SELECT body FROM "{queue}"') == [good]


def test_domain_over_bytea_takes_bytes_unchanged(warren, amqp, database, queue):
    database.sql(f'''CREATE DOMAIN "{queue}-bytes" AS bytea;
                     CREATE TABLE "{queue}" (body "{queue}-bytes")''')
    amqp.fill_queue(queue, b"\\x41")
    drain_flow(start_sql_flow(warren, database, queue), amqp, database, queue, 1)
    assert database.sql(f'''SELECT encode(body, 'hex') FROM "{queue}"''') == [b"\\x41".hex()]


@pytest.mark.parametrize("body", ["007", "text"])
def test_column_whose_type_changes_is_not_cast_to_its_former_type(warren, amqp, database, queue,
                                                                  body):
    database.sql(f'CREATE TABLE "{queue}" (body int)')
    flow = start_sql_flow(warren, database, queue)
    database.sql(f'ALTER TABLE "{queue}" ALTER body TYPE text')
    amqp.publish(queue, body.encode())
    drain_flow(flow, amqp, database, queue, 1)
    assert database.sql(f'SELECT body FROM "{queue}"') == [body]


# ---- Row counts ----

@pytest.mark.parametrize("batch_size", [1, 3])
def test_statement_row_count_is_checked_for_each_message(warren, amqp, database, queue, table,
                                                         batch_size):
    amqp.fill_queue(queue, b"[1, 2]", b"[]", b"[3]")
    flow = start_sql_flow(warren, database, queue, source=make_batch_input(batch_size),
                          statement=f"""
        INSERT INTO {table} (body)
        SELECT jsonb_array_elements(list) FROM unnest($1::jsonb[]) list""")
    drain_flow(flow, amqp, database, queue, 3, parked=1)
    assert select_numbers(database, table) == [1, 2, 3]
    assert warren.list_failures(queue)[0]["message"]["body"] == "[]"


@pytest.mark.parametrize("check_count", ["true", "false"])
def test_statement_applies_every_update_of_one_row_in_batch(warren, amqp, database, queue, table,
                                                            check_count):
    database.sql(f"INSERT INTO {table} VALUES (0)")
    amqp.fill_queue(queue, b"1", b"2", b"4")
    flow = start_sql_flow(
        warren, database, queue, source=make_batch_input(3), check_count=check_count,
        statement=f"UPDATE {table} SET id = id + amount FROM unnest($1::int[]) amount")
    flow.wait_until(lambda: database.count(f"{table} WHERE id > 0"))
    drain_flow(flow, amqp, database, queue, 1)
    assert database.sql(f"SELECT id FROM {table}") == ["7"]


def test_timeout_applies_to_each_execution_of_statement(warren, amqp, database, queue, table):
    add_trigger(database, table, "PERFORM pg_sleep(0.1)")
    amqp.fill_queue(queue, *make_bodies(40))
    flow = start_sql_flow(warren, database,
                          queue, source=make_batch_input(40, "1s"), confirm_timeout="3s",
                          statement=f"INSERT INTO {table} (body) SELECT unnest($1::jsonb[])")
    drain_flow(flow, amqp, database, queue, 40)


def test_routing_trigger_works_with_setting_that_reason_names(warren, amqp, database, queue, table):
    database.sql(f'CREATE TABLE "{queue}-child" () INHERITS ({table})')
    add_trigger(database, table, f'INSERT INTO "{queue}-child" VALUES (NEW.*); RETURN NULL')
    amqp.fill_queue(queue, *make_bodies(3))
    drain_flow(start_sql_flow(warren, database, queue), amqp, database, queue, 0, parked=3)
    assert "set check-count to false" in warren.list_failures(queue)[0]["reason"]
    warren.run_failed("restore", queue, "--all")
    drain_flow(start_sql_flow(warren, database, queue, check_count="false"), amqp, database, queue,
               3)


# ---- The environment ----

@pytest.mark.parametrize("fault, repair, cause", [
    ("REVOKE INSERT ON TARGET FROM ROLE_NAME", "GRANT INSERT ON TARGET TO ROLE_NAME",
     "permission denied for table"),
    ("REVOKE USAGE ON COUNTER FROM ROLE_NAME", "GRANT USAGE ON COUNTER TO ROLE_NAME",
     "permission denied for sequence"),
    ("SELECT setval('COUNTER', 2147483647)", "SELECT setval('COUNTER', 1)",
     "sequence is exhausted"),
    ("ALTER TABLE AUDIT RENAME TO RENAMED", "ALTER TABLE RENAMED RENAME TO AUDIT",
     "a table does not exist"),
    ("ALTER TABLE TARGET RENAME id TO other", "ALTER TABLE TARGET RENAME other TO id",
     "a column does not exist"),
    ("CREATE TRIGGER frozen BEFORE INSERT ON TARGET EXECUTE FUNCTION FREEZE_TABLE()",
     "DROP TRIGGER frozen ON TARGET", "the table is frozen"),
    ("ALTER USER ROLE_NAME VALID UNTIL '2000-01-01'; DISCONNECT",
     "ALTER USER ROLE_NAME VALID UNTIL 'infinity'", "password authentication failed"),
], ids=["table privilege", "sequence privilege", "exhausted sequence", "table of a trigger",
        "column of a trigger", "statement trigger", "expired password"])
def test_environment_failure_pauses_flow_and_parks_nothing(warren, amqp, database, queue, table,
                                                           fault, repair, cause):
    def run_sql(sql):
        for placeholder, text in {
                "TARGET": table, "ROLE_NAME": table, "COUNTER": f'"{queue}_id_seq"',
                "AUDIT": f'"{queue}-audit"', "RENAMED": f'"{queue}-renamed"',
                "FREEZE_TABLE": f'"{queue}-freeze"',
                "DISCONNECT": "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                              f"WHERE usename = '{queue}'"}.items():
            sql = sql.replace(placeholder, text)
        database.sql(sql)

    run_sql("""CREATE USER ROLE_NAME PASSWORD 'p'; CREATE TABLE AUDIT (id int);
        GRANT INSERT ON TARGET, AUDIT TO ROLE_NAME; GRANT USAGE ON COUNTER TO ROLE_NAME;
        CREATE FUNCTION FREEZE_TABLE() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE 'the table is frozen'; END $$""")
    add_trigger(database, table, f'INSERT INTO "{queue}-audit" VALUES (NEW.id)')
    flow = start_sql_flow(warren, database, queue, login=queue, password="p")
    run_sql(fault)
    amqp.publish(queue, *make_bodies(10))
    flow.wait_for_state("paused").wait_for_log(cause)
    run_sql(repair)
    drain_flow(flow, amqp, database, queue, 10)


def test_standby_pauses_flow_until_it_is_promoted(warren, amqp, queue):
    with postgres.run_server() as server:
        server.sql(f'CREATE TABLE "{queue}" (body jsonb)')
        flow = start_sql_flow(warren, server, queue)
        server.stop()
        (server.data / "standby.signal").touch()
        server.start()
        amqp.publish(queue, *make_bodies(10))
        flow.wait_for_state("paused").wait_for_log("read-only transaction")
        server.sql("SELECT pg_promote()")
        drain_flow(flow, amqp, server, queue, 10)


@pytest.mark.parametrize("code", [
    "RAISE disk_full USING MESSAGE = NEW.body::text, DETAIL = NEW.body::text",
    "RAISE NOTICE '%', NEW.body; PERFORM pg_terminate_backend(pg_backend_pid())"],
    ids=["error", "disconnect"])
def test_state_detail_never_quotes_value(warren, amqp, database, queue, table, code):
    add_trigger(database, table, code)
    amqp.fill_queue(queue, b'"confidential"')
    flow = start_sql_flow(warren, database, queue)
    # These lines are what must not quote the value.
    flow.wait_for_log("trying again", 2).wait_for_log("paused")
    lines = [line for line in flow.err.splitlines() if " reports: " not in line]
    assert "SQLSTATE 5" in "".join(lines) and "confidential" not in "".join(lines)


@pytest.mark.parametrize("phase", ["login", "idle", "sending"])
def test_shutdown_does_not_wait_for_silent_server(warren, amqp, database, queue, table, phase):
    proxy = Proxy(database.port)
    amqp.declare(queue)
    if phase == "login":
        proxy.silence()
    flow = warren.start_flows("--drain-timeout", "100ms", write_sql_flow(
        warren, proxy, queue, connect_timeout="1h", confirm_timeout="1h"))
    flow.wait_until(lambda: proxy.accepted if phase == "login" else amqp.count_consumers(queue))
    proxy.silence()
    if phase == "sending":
        amqp.publish(queue, b"1")
        flow.wait_until(lambda: amqp.get_depth(queue) == 0)
    flow.popen.terminate()
    flow.wait_until(lambda: flow.popen.poll() is not None, "its exit")
    assert flow.popen.returncode in (0, 1)
    amqp.wait_for_idle_queue(queue, int(phase == "sending"))
    proxy.close()


def test_shutdown_does_not_wait_for_full_socket(warren, amqp, database, queue, table):
    flow = start_sql_flow(warren, database, queue, "--drain-timeout", "100ms", confirm_timeout="1h")
    with lock_table(database, table) as is_insert_blocked:
        amqp.publish(queue, b'"' + b"x" * (15 << 20) + b'"')
        flow.wait_until(is_insert_blocked)
        flow.stop(status=1)
    amqp.wait_for_idle_queue(queue, 1)
