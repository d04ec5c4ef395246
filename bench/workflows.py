"""The cases for what a workflow can do. Each run_ function is one round of one case."""
from __future__ import annotations

import json
import shutil
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing

from broker import reserve_port
from harness import BENCH_DIRECTORY, OUTPUT_QUEUE, RAW_BASELINE, Harness, Workload
from results import at_most
from targets import measure_sql_flow
from timing import Sample, measure_command, start_program

SECOND_QUEUE = "bench-second"
FILLER = "x" * 180


def format_json_order(index: int) -> str:
    return json.dumps({"id": index, "total": 1.5, "route": {"queue": OUTPUT_QUEUE}, "note": FILLER})


def format_xml_order(index: int) -> str:
    return f'<order id="{index}"><route queue="{OUTPUT_QUEUE}"/><note>{FILLER}</note></order>'


def fill_with_orders(
    harness: Harness, workload: Workload, format_order: Callable[[int], str] = format_json_order
) -> None:
    harness.reset_queues(workload, OUTPUT_QUEUE, SECOND_QUEUE)
    lines = harness.write_lines(format_order.__name__, workload.count, format_order)
    measure_command(harness.build_queue_command("send", workload, "--lines", lines), workload.count)


def measure_flow(harness: Harness, path: str, parts: str, depths: dict[str, int]) -> None:
    """`depths` has the number of results that each queue gets for one message."""
    workload = harness.default_workload
    harness.measure_consumer(
        workload,
        path,
        harness.build_warren_command("run", harness.write_flow(rest=parts)),
        until=lambda: all(
            harness.get_depth(queue) == factor * workload.count for queue, factor in depths.items()
        ),
    )


def run_results(harness: Harness) -> None:
    harness.compare(harness.default_workload, RAW_BASELINE)
    first, second = (
        f"<output>{harness.format_address(queue)}</output>"
        for queue in (OUTPUT_QUEUE, SECOND_QUEUE)
    )
    worker = f'<run worker="true">{sys.executable} {BENCH_DIRECTORY}/splitting_worker.py</run>'
    for path, parts, depths in (
        ("queue to two queues", first + second, {OUTPUT_QUEUE: 1, SECOND_QUEUE: 1}),
        ("a worker that returns two messages", worker + first, {OUTPUT_QUEUE: 2}),
    ):
        fill_with_orders(harness, harness.default_workload)
        measure_flow(harness, path, parts, depths)


def run_variables(harness: Harness) -> None:
    harness.compare(harness.default_workload, RAW_BASELINE)
    for name, format_order, variable in (
        ("a JSON field", format_json_order, "body.route.queue"),
        ("XPath", format_xml_order, "xpath:/order/route/@queue"),
    ):
        fill_with_orders(harness, harness.default_workload, format_order)
        output = f"<url>{harness.broker.url}</url><routing-key>${{{variable}}}</routing-key>"
        measure_flow(harness, f"queue to queue, routed by {name}", f"<output>{output}</output>",
                     {OUTPUT_QUEUE: 1})


def run_webhook(harness: Harness) -> None:
    harness.compare(harness.default_workload, RAW_BASELINE)
    port = reserve_port()
    with start_program(["node", str(BENCH_DIRECTORY / "webhook.js"), str(port)]) as service:
        service.wait_until(service.output.read_text)
        for concurrency, count in (1, 20_000), (32, 100_000):
            workload = Workload(harness.scale_count(count))
            harness.reset_queues(workload)
            harness.fill_queue(workload)
            harness.measure_listen(
                workload, f"`warren listen --webhook`, {concurrency} at a time",
                "--webhook", f"http://127.0.0.1:{port}/", "--concurrency", str(concurrency))


def measure_deduplication(harness: Harness, path: str) -> Sample:
    workload = harness.default_workload
    fill_with_orders(harness, workload)
    return harness.measure_listen(workload, path, "--deduplicate-by", "body.id",
                                  expected_lines=workload.count)


def run_deduplication(harness: Harness) -> None:
    harness.compare(harness.default_workload, RAW_BASELINE)
    state_directory, key_count = harness.broker.home / "warren", harness.scale_count(10_000_000)
    shutil.rmtree(state_directory, ignore_errors=True)
    measure_deduplication(harness, "`--deduplicate-by` a JSON field")
    # Replaces the keys with others that are spread evenly, as digests are.
    with closing(sqlite3.connect(state_directory / "store.db")) as store, store:
        flow, recorded_at = store.execute("SELECT flow, max(recorded_at) FROM keys").fetchone()
        store.execute("DELETE FROM keys")
        store.executemany(
            "INSERT INTO keys VALUES (?, ?, ?, ?)",
            ((flow, high, high, recorded_at)
             for high in range(-2 ** 63, 2 ** 63, 2 ** 64 // key_count)))
    path = f"`--deduplicate-by`, with {key_count:,} keys"
    sample = measure_deduplication(harness, path)
    harness.results.record_target(path, "MiB", sample.memory, at_most(20))
    shutil.rmtree(state_directory)


def run_upsert(harness: Harness) -> None:
    harness.compare(harness.default_workload, RAW_BASELINE)
    fill_with_orders(harness, harness.default_workload)
    measure_sql_flow(harness, "queue to SQL, `on-conflict` update by a JSON field",
                     {"column": "id=${body.id}", "key-column": "id", "on-conflict": "update"})
