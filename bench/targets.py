"""The cases that check performance targets. Each run_ function is one round of one case."""
from __future__ import annotations

import statistics
import subprocess
import time
from dataclasses import replace

import postgres
from harness import (ABI, AMQPLIB, COMMAND, NODE_RED, OUTPUT_QUEUE, QUEUE, RABBITMQ_C, RAW_BASELINE,
                     WORKER_ARGUMENTS, Harness, SamplePair, Workload, get_path_label)
from results import Bound, at_least, at_most
from timing import Sample, check_count, start_program

OPERATIONS = "consume", "publish"
IDLE_SECONDS = 3


def record_rate_ratios(
    harness: Harness,
    paths: tuple[str, str],
    measured: SamplePair,
    reference_name: str,
    reference: SamplePair,
    bound: Bound,
) -> None:
    for operation, path in zip(OPERATIONS, paths):
        harness.results.record_target(
            path,
            f"rate ÷ {reference_name}",
            getattr(measured, operation).rate / getattr(reference, operation).rate,
            bound,
        )


def measure_abi(harness: Harness, workload: Workload) -> None:
    baseline, library, measured = harness.compare(workload, RAW_BASELINE, RABBITMQ_C, ABI)
    paths = f"ABI input, {workload.queue_type}", f"ABI output, {workload.queue_type}"
    record_rate_ratios(harness, paths, measured, "raw baseline", baseline, at_least(0.95))
    for operation, path, max_ratio in zip(OPERATIONS, paths, (0.5, 0.25)):
        harness.results.record_target(
            path,
            "CPU ÷ rabbitmq-c",
            getattr(measured, operation).cpu / getattr(library, operation).cpu,
            at_most(max_ratio),
        )


def run_abi(harness: Harness) -> None:
    measure_abi(harness, harness.default_workload)


def run_quorum(harness: Harness) -> None:
    measure_abi(harness, Workload(harness.scale_count(200_000), queue_type="quorum"))


def run_command(harness: Harness) -> None:
    baseline, amqplib, measured = harness.compare(
        harness.default_workload, RAW_BASELINE, AMQPLIB, COMMAND
    )
    paths = get_path_label(COMMAND, "consume"), get_path_label(COMMAND, "publish")
    record_rate_ratios(harness, paths, measured, "raw baseline", baseline, at_least(0.9))
    for operation, path in zip(OPERATIONS, paths):
        sample = getattr(measured, operation)
        harness.results.record_target(
            path, "CPU ÷ amqplib", sample.cpu / getattr(amqplib, operation).cpu, at_most(0.5)
        )
        harness.results.record_target(path, "MiB", sample.memory, at_most(20))


def run_backlog(harness: Harness) -> None:
    (measured,) = harness.compare(
        harness.default_workload.with_count(10 * harness.default_workload.count), COMMAND
    )
    for operation in OPERATIONS:
        harness.results.record_target(
            get_path_label(COMMAND, operation),
            "MiB at ten times the backlog",
            getattr(measured, operation).memory,
            at_most(20),
        )


def run_asynchronous(harness: Harness) -> None:
    workload = harness.default_workload
    synchronous, = harness.compare(workload, COMMAND)
    harness.reset_queues(workload)
    harness.fill_queue(workload)
    measured = harness.measure_listen(
        workload,
        "`warren listen --no-synchronous`",
        "--no-synchronous",
        expected_lines=workload.count,
    )
    harness.results.record_target(
        "Asynchronous mode, with fsync",
        "rate ÷ synchronous",
        measured.rate / synchronous.consume.rate,
        at_least(0.7),
    )


def run_processes(harness: Harness) -> None:
    small_workload, large_workload = Workload(harness.scale_count(1500)), harness.default_workload
    counter = ["wc", "-c"]  # reads the whole body, and prints one line
    commands = {
        0: [
            "amqp-consume",
            "--url",
            harness.get_url(small_workload),
            "--queue",
            QUEUE,
            "--count",
            str(small_workload.count),
        ],
        1: harness.build_queue_command("listen", small_workload, "--count", small_workload.count),
        2: harness.build_queue_command(
            "listen", small_workload, "--count", small_workload.count, "--concurrency", 2
        ),
    }
    paths = "`amqp-consume wc`", "`warren listen -- wc`", "`warren listen --concurrency 2 -- wc`"
    samples = {}
    # The broker may still be busy with the previous case, so each round starts with another one.
    for concurrency in ((harness.round + offset) % len(commands) for offset in commands):
        harness.reset_queues(small_workload)
        harness.fill_queue(small_workload)
        samples[concurrency] = harness.measure_consumer(
            small_workload,
            paths[concurrency],
            [*commands[concurrency], "--", *counter],
            expected_lines=small_workload.count,
        )
    reference = samples[0]
    for concurrency, min_ratio in (1, 1), (2, 1.6):
        harness.results.record_target(
            f"A command per message, {concurrency} at a time",
            "rate ÷ amqp-consume",
            samples[concurrency].rate / reference.rate,
            at_least(min_ratio),
        )
    harness.fill_queue(large_workload)
    measured = harness.measure_listen(large_workload, "`warren listen --worker`", *WORKER_ARGUMENTS)
    harness.results.record_target(
        "A minimal worker", "rate ÷ amqp-consume", measured.rate / reference.rate, at_least(20)
    )


def measure_sql_flow(harness: Harness, path: str, key_settings: dict[str, str]) -> Sample:
    """Times the filled queue into a table, which has the key `id` if there are `key_settings`."""
    workload = harness.default_workload
    with postgres.run_server() as database:
        # Unlike a count, the sequence is cheap enough to query during the timed run.
        key = ", id bigint PRIMARY KEY" if key_settings else ""
        database.sql(f"CREATE TABLE bench (n serial, body text{key})")
        settings = {"host": "127.0.0.1", "port": database.port, "database": postgres.DATABASE,
                    "login": postgres.LOGIN, "password": postgres.PASSWORD, "table": "bench",
                    "body-column": "body", **key_settings}
        output = "".join(f"<{name}>{value}</{name}>" for name, value in settings.items())
        flow = harness.write_flow(
            QUEUE, "<batch-size>500</batch-size>", f'<output plugin="sql">{output}</output>'
        )
        measured = harness.measure_consumer(
            workload,
            path,
            harness.build_warren_command("run", flow),
            until=lambda: (
                harness.get_depth() == 0
                and database.sql("SELECT last_value FROM bench_n_seq") == [str(workload.count)]
            ),
        )
        check_count(database.count("bench"), workload.count, "rows")
    return measured


def run_sql(harness: Harness) -> None:
    workload = harness.default_workload
    baseline, = harness.compare(workload, RAW_BASELINE)
    harness.reset_queues(workload)
    harness.fill_queue(workload)
    measured = measure_sql_flow(harness, "queue to SQL, batches of 500", {})
    harness.results.record_target(
        "Queue to SQL, batches of 500",
        "rate ÷ raw baseline",
        measured.rate / baseline.consume.rate,
        at_least(0.6),
    )


def run_node_red(harness: Harness) -> None:
    amqplib, measured = harness.compare(harness.default_workload, AMQPLIB, NODE_RED)
    record_rate_ratios(
        harness, ("Node-RED input", "Node-RED output"), measured, "amqplib", amqplib, at_least(0.8)
    )


def run_tls(harness: Harness) -> None:
    plaintext, = harness.compare(harness.default_workload, COMMAND)
    workload = replace(harness.default_workload, tls=True)
    measured, = harness.compare(workload, COMMAND)
    # Shows the broker's share of the cost. The raw baseline can publish only without TLS.
    harness.fill_queue(harness.default_workload)
    harness.measure_consumer(
        workload, RAW_BASELINE, harness.build_client_command(RAW_BASELINE, "consume", workload)
    )
    record_rate_ratios(
        harness,
        ("`warren listen`, TLS", "`warren send --lines`, TLS"),
        measured,
        "without TLS",
        plaintext,
        at_least(0.8),
    )


def measure_latencies(harness: Harness, client: str, workload: Workload) -> list[float]:
    """Returns latency percentiles 1 to 99, with `client` as requester and responder."""
    harness.reset_queues(workload)
    with start_program(harness.build_client_command(client, "respond", workload)) as responder:
        responder.wait_until(harness.count_consumers)
        with start_program(harness.build_client_command(client, "request", workload)) as requester:
            harness.record(workload, "call", client, requester.finish(workload.count))
            times = list(map(float, requester.output.read_text().split()))
        responder.finish(workload.count)
    check_count(len(times), workload.count, "replies")
    harness.wait_for_depth(0)
    return statistics.quantiles(times, n=100)


def run_rpc(harness: Harness) -> None:
    workload = Workload(harness.scale_count(3000))
    clients = (RABBITMQ_C, ABI) if harness.round % 2 else (ABI, RABBITMQ_C)
    times = {client: measure_latencies(harness, client, workload) for client in clients}
    for name, index in ("median", 49), ("p99", 98):
        harness.results.record_target(
            "One RPC at a time",
            f"{name} ÷ rabbitmq-c",
            times[ABI][index] / times[RABBITMQ_C][index],
            at_most(1.25),
        )


def run_start(harness: Harness) -> None:
    workload, repeats = Workload(1), harness.scale_count(20)
    commands = [
        harness.build_queue_command("send", workload),
        [
            "amqp-publish",
            "--url",
            harness.get_url(workload),
            "--routing-key",
            QUEUE,
            "--persistent",
        ],
    ]
    seconds: list[list[float]] = [[], []]
    harness.reset_queues(workload)
    for _ in range(repeats):
        for command, times in zip(commands, seconds):
            # Not through time(1), whose startup time would bring the ratio closer to 1.
            start_time = time.perf_counter()
            subprocess.run(command, input=b"x" * workload.size, check=True)
            times.append(time.perf_counter() - start_time)
    harness.wait_for_depth(2 * repeats)
    warren_seconds, reference_seconds = (statistics.median(times) for times in seconds)
    harness.results.record_target(
        "`warren send`, one message",
        "time ÷ amqp-publish",
        warren_seconds / reference_seconds,
        at_most(2),
    )


def run_idle(harness: Harness) -> None:
    """Counts the wake-ups of a flow that has just become idle, before its first heartbeat."""
    workload = Workload(harness.scale_count(1000))
    harness.reset_queues(workload, OUTPUT_QUEUE)
    harness.fill_queue(workload)
    flow = harness.write_flow(rest=f"<output>{harness.format_address(OUTPUT_QUEUE)}</output>")
    with start_program(harness.build_warren_command("run", flow)) as program:
        program.wait_until(lambda: harness.get_depth(OUTPUT_QUEUE) == workload.count)
        time.sleep(1)  # for the last confirms and acks
        before = program.count_wakeups()
        time.sleep(IDLE_SECONDS)
        harness.results.record_target(
            "An idle flow",
            f"wake-ups in {IDLE_SECONDS} s",
            program.count_wakeups() - before,
            at_most(0),
        )
        program.interrupt()
        program.finish(workload.count)
