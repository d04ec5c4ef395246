"""The cases that vary the workload. Each run_ function is one round of one case.

Most run at two sizes, ten times apart, to show that cost grows no faster than the work.
"""
from __future__ import annotations

import json
import time
import urllib.request
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness import (ABI, COMMAND, OUTPUT_QUEUE, PARKING_QUEUE, QUEUE, RAW_BASELINE,
                     WORKER_ARGUMENTS, Harness, Workload)
from results import at_most
from timing import Sample, check_count, measure_command, start_program

# Ten times the work may cost fifteen times as much. A quadratic cost would be 100 times.
LINEAR_GROWTH = at_most(15)
PAGE_SIZE = 50


def record_growth(harness: Harness, path: str, quantity: str, small: Sample, large: Sample) -> None:
    harness.results.record_target(
        path,
        f"CPU for ten times the {quantity}",
        large.cpu_seconds / small.cpu_seconds,
        LINEAR_GROWTH,
    )


def measure_growth(
    harness: Harness, path: str, quantity: str, size: int, measure: Callable[[int], Sample]
) -> None:
    record_growth(harness, path, quantity, measure(size // 10), measure(size))


def run_bodies(harness: Harness) -> None:
    for size, count in (16, 100_000), (64 << 10, 5000), (8 << 20, 40):
        harness.compare(Workload(harness.scale_count(count), size), RAW_BASELINE, ABI, COMMAND)


def write_json_lines(
    harness: Harness, workload: Workload, name: str, headers: Callable[[int], object]
) -> Path:
    return harness.write_lines(name, workload.count, lambda index: json.dumps(
        {"headers": headers(index), "body": "x" * workload.size}))


def measure_json_round_trip(harness: Harness, workload: Workload) -> Sample:
    headers = {f"header-{i}": f"header-{i}" for i in range(workload.headers)}
    lines = write_json_lines(harness, workload, f"json-{workload.headers}", lambda _: headers)
    harness.reset_queues(workload)
    harness.record(
        workload,
        "publish",
        "`warren send --json`",
        measure_command(
            harness.build_queue_command("send", workload, "--json", lines), workload.count
        ),
    )
    harness.wait_for_depth(workload.count)
    return harness.measure_listen(
        workload, "`warren listen --json`", "--json", expected_lines=workload.count
    )


def run_json(harness: Harness) -> None:
    harness.compare(harness.default_workload, RAW_BASELINE)
    measure_json_round_trip(harness, harness.default_workload)


def run_headers(harness: Harness) -> None:
    workload = Workload(harness.scale_count(20_000), headers=50)
    harness.compare(workload, RAW_BASELINE, ABI, COMMAND)
    measure_growth(
        harness,
        "`warren listen --json`, 50 headers",
        "headers",
        workload.headers,
        lambda count: measure_json_round_trip(harness, replace(workload, headers=count)),
    )


def run_keys(harness: Harness) -> None:
    def measure(count: int) -> Sample:
        workload = harness.default_workload.with_count(10 * count)
        lines = write_json_lines(harness, workload, "keyed", lambda index: {"key": index % count})
        harness.reset_queues(workload)
        measure_command(
            harness.build_queue_command("send", workload, "--json", lines), workload.count
        )
        return harness.measure_listen(
            workload,
            f"`--order-by`, {count:,} keys",
            "--order-by",
            "header.key",
            expected_lines=workload.count,
        )

    measure_growth(
        harness, "Ordering keys", "keys and messages", harness.scale_count(10_000), measure
    )


def measure_failures(
    harness: Harness, workload: Workload, path: str, interval: int, *flags: str
) -> Sample:
    """One message in `interval`, including the last, fails permanently and is parked."""
    failure_count = workload.count // interval
    lines = harness.write_lines(
        f"failing-{interval}",
        workload.count,
        lambda index: ("x" if (workload.count - 1 - index) % interval else "!") * workload.size,
    )
    harness.reset_queues(workload)
    measure_command(harness.build_queue_command("declare", workload), 1)
    measure_command(harness.build_queue_command("send", workload, "--lines", lines), workload.count)
    sample = harness.measure_consumer(
        workload,
        path,
        harness.build_queue_command("listen", workload, *flags, *WORKER_ARGUMENTS),
        until=lambda: harness.get_depth(PARKING_QUEUE) >= failure_count,
    )
    harness.wait_for_depth(failure_count, PARKING_QUEUE)
    return sample


def run_failures(harness: Harness) -> None:
    measure_growth(
        harness,
        "10% failures",
        "messages",
        harness.scale_count(10_000),
        lambda failure_count: measure_failures(
            harness,
            Workload(10 * failure_count),
            "a worker that fails 10% five times",
            10,
            "--retry-delay",
            "1ms",
        ),
    )


def run_flows(harness: Harness) -> None:
    flow_workload = Workload(harness.scale_count(500))

    def measure(count: int) -> Sample:
        workload, queues = (
            flow_workload.with_count(count * flow_workload.count),
            [f"flow-{i}" for i in range(count)],
        )
        harness.reset_queues(workload, *queues)
        for queue in queues:
            harness.fill_queue(flow_workload, queue)
        with start_program(
            harness.build_warren_command("run", *map(harness.write_flow, queues))
        ) as program:
            program.wait_until(
                lambda: program.output.stat().st_size >= workload.count * (workload.size + 1)
            )
            program.interrupt()
            sample = program.finish(workload.count)
            check_count(program.count_lines(), workload.count, "lines from the flows")
        for queue in queues:
            harness.wait_for_depth(0, queue)
        return harness.record(workload, "consume", f"{count} flows in one process", sample)
    measure_growth(harness, "100 flows in one process", "flows", 100, measure)


def run_pipelines(harness: Harness) -> None:
    workload = harness.default_workload
    harness.compare(workload, RAW_BASELINE)
    harness.reset_queues(workload, OUTPUT_QUEUE)
    harness.fill_queue(workload)
    harness.measure_listen(
        workload,
        "`warren listen --batch-size 500 -- cat`",
        "--batch-size",
        "500",
        "--",
        "cat",
        expected_lines=workload.count,
    )

    harness.fill_queue(workload)
    flow = harness.write_flow(rest=f"<output>{harness.format_address(OUTPUT_QUEUE)}</output>")
    harness.measure_consumer(
        workload,
        "queue to queue",
        harness.build_warren_command("run", flow),
        until=lambda: harness.get_depth(OUTPUT_QUEUE) >= workload.count,
    )
    harness.wait_for_depth(workload.count, OUTPUT_QUEUE)

    workload = workload.with_count(workload.count // 5)
    with start_program(
        harness.build_queue_command(
            "listen", workload, "--count", workload.count, "--reply", "always", *WORKER_ARGUMENTS
        )
    ) as responder:
        requests = harness.build_queue_command(
            "send", workload, "--request", "--lines", harness.write_bodies(workload)
        )
        harness.record(
            workload,
            "call",
            "`warren send --request --lines`, to a worker",
            measure_command(requests, workload.count, expected_lines=workload.count),
        )
        responder.finish(workload.count)
    harness.wait_for_depth(0)


def measure_console_page(harness: Harness, workload: Workload, offset: int) -> Sample:
    """Measures the duration of one request, and the CPU and memory of the console process."""
    with start_program(harness.build_warren_command("ui", harness.write_flow().parent)) as console:
        console.wait_until(console.count_lines)
        request = urllib.request.Request(
            f"{console.output.read_text().strip()}api/failed/list",
            json.dumps({"file": f"{QUEUE}.xml", "offset": offset, "limit": PAGE_SIZE}).encode(),
            {"Content-Type": "application/json"})
        start_time = time.perf_counter()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            page = json.load(response)
        seconds = time.perf_counter() - start_time
        console.interrupt()
        sample = console.finish(workload.count)
    check_count(page["total"], workload.count, "failures in the console")
    check_count(len(page["failures"]), min(PAGE_SIZE, workload.count), "failures on its page")
    return replace(sample, seconds=seconds)


def measure_parked_commands(harness: Harness, workload: Workload) -> dict[str, Sample]:
    measure_failures(
        harness, workload, "a worker that fails all, to be parked", 1, "--attempts", "1"
    )
    listings: dict[str, Callable[[], Sample]] = {
        "`warren failed list`": lambda: measure_command(
            harness.build_queue_command("failed list", workload),
            workload.count,
            expected_lines=workload.count + 1,
        ),
        "The console's first page": lambda: measure_console_page(harness, workload, 0),
        "The console's last page": lambda: measure_console_page(
            harness, workload, max(workload.count - PAGE_SIZE, 0)
        ),
    }
    samples = {}
    for path, measure_listing in listings.items():
        samples[path] = measure_listing()
        harness.wait_for_depth(workload.count, PARKING_QUEUE)
    samples["`warren failed restore`"] = measure_command(
        harness.build_queue_command("failed restore", workload, "--all"), workload.count
    )
    harness.wait_for_depth(workload.count)
    harness.wait_for_depth(0, PARKING_QUEUE)
    return {
        path: harness.record(workload, "manage", path, sample) for path, sample in samples.items()
    }


def run_parked(harness: Harness) -> None:
    small, large = (
        measure_parked_commands(
            harness, harness.default_workload.with_count(harness.default_workload.count // divisor)
        )
        for divisor in (10, 1)
    )
    for path in large:  # the broker does most of the work, so compare wall time, not client CPU
        harness.results.record_target(
            path,
            "time for ten times the parked messages",
            large[path].seconds / small[path].seconds,
            LINEAR_GROWTH,
        )
