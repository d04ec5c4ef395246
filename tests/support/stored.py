"""Puts messages into the store, and queries it."""
import re
import sqlite3
from contextlib import closing

from command import block_until_file

BLOCKED = f"echo; {block_until_file('never')}"


def query_store(warren, sql, *parameters):
    with closing(sqlite3.connect(warren.home / "store.db", timeout=60)) as store, store:
        return store.execute(sql, parameters).fetchall()


def count_stored(warren):
    return query_store(warren, "SELECT count(*) FROM messages")[0][0]


def kill_when_stored(warren, process, total):
    """Kills a flow whose workflow blocks, once the store holds `total` messages."""
    process.wait_until_ready().wait_until(lambda: count_stored(warren) == total, f"storing {total}")
    process.kill()


def write_flow(warren, settings, name="flow", script="cat; echo"):
    """Writes an asynchronous flow. Its command is the same for every `script`."""
    return warren.write_flow({"synchronous": "false", **settings}, script=script, name=name)


def find_record_id(log):
    return re.search(r"warren failed reassign FLOW --from (\d+)", log)[1]
