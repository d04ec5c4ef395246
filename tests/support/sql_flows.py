"""Fixtures and helpers for flows with a SQL output. A test's table has the name of its queue."""
import subprocess
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

import postgres
from broker import wait_until
from postgres import DATABASE, LOGIN, PASSWORD

ONCE = {"attempts": 1, "prefetch": 500}
BATCHES = {"attempts": 1, "batch-size": 500, "batch-wait": "10m"}


@pytest.fixture(scope="module", name="database")
def start_database(request):
    certificate = Path(request.config.shared_broker["files"]) / "server.pem"
    with postgres.run_server(certificate=certificate) as server:
        yield server


@pytest.fixture(name="table")
def create_table(database, queue):
    database.sql(f'CREATE TABLE "{queue}" (id serial, body jsonb)')
    return f'"{queue}"'


def make_batch_input(size, wait="10m"):
    """Returns the settings of an input that batches `size` messages and attempts each once."""
    return {"attempts": 1, "batch-size": size, **({"batch-wait": wait} if size > 1 else {})}


def write_sql_flow(warren, server, queue, source=ONCE, script=None, **changes):
    """Writes a flow from the queue to its table. A setting of None is left out."""
    target = {} if "statement" in changes else {"table": queue, "body_column": "body"}
    login = {} if "credential" in changes else {"login": LOGIN, "password": PASSWORD}
    settings = {"host": "127.0.0.1", "port": server.port, "database": DATABASE, **login, **target,
                **changes}
    output = "".join("<{0}>{1}</{0}>\n".format(name.replace("_", "-"), escape(str(value)))
                     for name, values in settings.items() if values is not None
                     for value in (values if isinstance(values, list) else [values]))
    path = warren.directory / warren.write_flow({"queue": queue, **source}, script)
    path.write_text(path.read_text().replace(
        "</flow>", f'<output plugin="sql">\n{output}</output>\n</flow>'))
    return path.name


def start_sql_flow(warren, server, queue, *words, **settings):
    return warren.start_flows(*words,
                              write_sql_flow(warren, server, queue, **settings)).wait_until_ready()


def wait_for_rows(flow, server, table, count):
    flow.wait_until(lambda: server.count(table) >= count, f"{count} rows")


def drain_flow(flow, amqp, server, queue, stored, parked=0):
    """Waits until every message is stored or parked, and checks that there are no others."""
    wait_for_rows(flow, server, f'"{queue}"', stored)
    flow.wait_for_metric("parked_total", parked).stop()
    amqp.wait_for_idle_queue(queue, 0)
    assert (server.count(f'"{queue}"'), amqp.get_depth(queue + ".failed")) == (stored, parked)


def select_numbers(server, table):
    return [int(row) for row in server.sql(f"SELECT body FROM {table} ORDER BY id")]


def add_trigger(server, table, code):
    server.sql(f"""CREATE FUNCTION {table}() RETURNS trigger LANGUAGE plpgsql
                   AS $$ BEGIN {code}; RETURN NEW; END $$;
                   CREATE TRIGGER t BEFORE INSERT ON {table}
                   FOR EACH ROW EXECUTE FUNCTION {table}()""")


@contextmanager
def lock_table(server, table):
    """Blocks every insert into `table`. Yields a predicate: whether an insert is blocked."""
    locks = f"pg_locks WHERE relation = '{table}'::regclass AND "
    with subprocess.Popen(server.psql(), stdin=subprocess.PIPE, text=True) as session:
        print(f"BEGIN; LOCK {table} IN SHARE MODE;", file=session.stdin, flush=True)
        wait_until(lambda: server.count(locks + "mode = 'ShareLock' AND granted"), "the lock")
        yield lambda: server.count(locks + "NOT granted")
