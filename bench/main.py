"""Times warren and other clients on one private broker, and prints Markdown tables."""
from __future__ import annotations

import argparse
import os
import platform
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import inputs
import targets
import workflows
from harness import RAW_BASELINE, Harness, Workload, run_harness
from timing import measure_command

# For each case: the function that runs one round, and the default number of rounds.
CASES: dict[str, tuple[Callable[[Harness], None], int]] = {
    "abi": (targets.run_abi, 5),
    "command": (targets.run_command, 5),
    "asynchronous": (targets.run_asynchronous, 5),
    "tls": (targets.run_tls, 5),
    "node-red": (targets.run_node_red, 3),
    "sql": (targets.run_sql, 3),
    "quorum": (targets.run_quorum, 5),
    "processes": (targets.run_processes, 5),
    "rpc": (targets.run_rpc, 5),
    "start": (targets.run_start, 5),
    "idle": (targets.run_idle, 1),
    "backlog": (targets.run_backlog, 1),
    "json": (inputs.run_json, 3),
    "pipelines": (inputs.run_pipelines, 1),
    "results": (workflows.run_results, 1),
    "variables": (workflows.run_variables, 1),
    "webhook": (workflows.run_webhook, 1),
    "upsert": (workflows.run_upsert, 1),
    "deduplication": (workflows.run_deduplication, 1),
    "bodies": (inputs.run_bodies, 3),
    "headers": (inputs.run_headers, 3),
    "keys": (inputs.run_keys, 1),
    "failures": (inputs.run_failures, 1),
    "flows": (inputs.run_flows, 3),
    "parked": (inputs.run_parked, 1),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("cases", nargs="*", metavar="CASE",
                        help=f"the cases to run (default: all): {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, help="rounds per case (default: 1 to 5)")
    parser.add_argument("--scale", type=float, default=1, help="multiplier for all message counts")
    options = parser.parse_intermixed_args()
    for name in set(options.cases) - set(CASES):
        parser.error(f"unknown case \"{name}\"; the cases are {', '.join(CASES)}")
    if options.scale < 0.01 or (options.rounds is not None and options.rounds < 1):
        parser.error("--scale must be at least 0.01, and --rounds at least 1")
    return options


def describe_hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()})"


def warm_up(harness: Harness) -> None:
    """A new broker is still loading its code, which would slow the first client."""
    for queue_type in "classic", "quorum":
        workload = Workload(harness.scale_count(20_000), queue_type=queue_type)
        harness.reset_queues(workload)
        harness.fill_queue(workload)
        measure_command(
            harness.build_client_command(RAW_BASELINE, "consume", workload), workload.count
        )


def main() -> None:
    options = parse_options()
    rounds = {name: options.rounds or default_rounds for name, (_, default_rounds) in CASES.items()
              if name in options.cases or not options.cases}
    with run_harness(options.build.resolve(), options.scale) as harness:
        warm_up(harness)
        for harness.round in range(max(rounds.values())):
            for name in (name for name in rounds if harness.round < rounds[name]):
                start_time = time.monotonic()
                CASES[name][0](harness)
                print(f"{name}, round {harness.round + 1} of {rounds[name]}: "
                      f"{time.monotonic() - start_time:.0f} s", file=sys.stderr)
        command = " ".join(["./dev bench", *sys.argv[2:]])
        print(f"`{command}`, with RabbitMQ {harness.broker_version} on loopback. "
              f"The broker and the program under test share {describe_hardware()}.\n\n"
              f"### Targets\n\n{harness.results.format_targets()}\n\n"
              f"### Every run\n\n{harness.results.format_rates()}")


if __name__ == "__main__":
    main()
