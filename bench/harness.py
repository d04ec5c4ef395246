"""The benchmark's broker and queues, and the clients that run on them one at a time."""
from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Optional

import pika

import certificates  # type: ignore[import]
from broker import Broker, reserve_port, wait_until
from results import Results
from timing import Sample, measure_command, measure_self_timed

BENCH_DIRECTORY = Path(__file__).resolve().parent
QUEUE, OUTPUT_QUEUE, PARKING_QUEUE = "bench", "bench-copy", "bench.failed"
WORKER_ARGUMENTS = ["--worker", "--", sys.executable, str(BENCH_DIRECTORY / "noop_worker.py")]

RAW_BASELINE, RABBITMQ_C, AMQPLIB = "raw baseline", "rabbitmq-c", "amqplib"
ABI, COMMAND, NODE_RED = "ABI", "`warren`", "Node-RED"
NODE_CLIENTS = AMQPLIB, NODE_RED


@dataclass(frozen=True)
class Workload:
    count: int
    size: int = 256
    headers: int = 0
    queue_type: str = "classic"
    tls: bool = False

    def __str__(self) -> str:
        size = next(f"{self.size >> shift} {unit}"
                    for shift, unit in ((20, "MiB"), (10, "KiB"), (0, "B")) if self.size >> shift)
        options = {
            f"{self.headers} headers": self.headers,
            "TLS": self.tls,
            self.queue_type: self.queue_type != "classic",
        }
        return ", ".join([f"{self.count:,} × {size}", *filter(options.get, options)])

    def with_count(self, count: int) -> Workload:
        return replace(self, count=max(count, 1))


class SamplePair(NamedTuple):
    publish: Sample
    consume: Sample


class Harness:
    def __init__(self, build: Path, broker: Broker, tls_port: int, scale: float) -> None:
        self.build, self.broker, self.tls_port, self.scale = build, broker, tls_port, scale
        self.directory = broker.home / "bench"
        self.directory.mkdir()
        self.results = Results()
        self.round = 0
        self._pairs: dict[tuple[int, Workload, str], SamplePair] = {}
        self._queues: set[str] = set()
        self._channel = pika.BlockingConnection(
            pika.ConnectionParameters("127.0.0.1", broker.port, heartbeat=0)).channel()

    @property
    def broker_version(self) -> str:
        return str(self._channel.connection._impl.server_properties["version"])

    def scale_count(self, count: int) -> int:
        return max(round(count * self.scale), 10)

    @property
    def default_workload(self) -> Workload:
        return Workload(self.scale_count(100_000))

    # ---- Queues ----

    def reset_queues(self, workload: Workload, *queues: str) -> None:
        """Deletes the previous queues, and declares QUEUE and `queues`."""
        for queue in self._queues:
            self._channel.queue_delete(queue)
            self._channel.queue_delete(f"{queue}.failed")
        self._queues = {QUEUE, *queues}
        for queue in self._queues:
            self._channel.queue_declare(queue, durable=True,
                                        arguments={"x-queue-type": workload.queue_type})

    def get_depth(self, queue: str = QUEUE) -> int:
        return int(self._channel.queue_declare(queue, passive=True).method.message_count)

    def count_consumers(self) -> int:
        return int(self._channel.queue_declare(QUEUE, passive=True).method.consumer_count)

    def wait_for_depth(self, count: int, queue: str = QUEUE) -> None:
        """Waits for the depth, which includes unacked messages only once the consumer is gone."""
        wait_until(lambda: not self.count_consumers() and self.get_depth(queue) == count,
                   f"{queue} to contain {count:,} messages")

    def fill_queue(self, workload: Workload, queue: str = QUEUE) -> None:
        measure_command(
            self.build_client_command(RAW_BASELINE, "publish", workload, queue), workload.count
        )

    # ---- Commands ----

    def get_url(self, workload: Workload) -> str:
        return f"amqps://localhost:{self.tls_port}" if workload.tls else self.broker.url

    def build_client_command(
        self, client: str, operation: str, workload: Workload, queue: str = QUEUE
    ) -> list[str]:
        program = {
            RAW_BASELINE: [self.build / "bench/baseline_raw", operation],
            RABBITMQ_C: [self.build / "bench/baseline_rabbitmq_c", operation],
            ABI: [self.build / "bench/abi", self.build / "rabbitmq.so", operation],
            AMQPLIB: ["node", BENCH_DIRECTORY / "amqplib.js", operation],
            NODE_RED: ["node", BENCH_DIRECTORY / "node-red.js", operation,
                       self.build.parent / "node-red/node_modules/node-red-contrib-warren"],
        }[client]
        headers = [] if client in NODE_CLIENTS else [workload.headers]
        return list(
            map(
                str,
                [*program, self.get_url(workload), queue, workload.count, workload.size, *headers],
            )
        )

    def build_warren_command(self, *arguments: object) -> list[str]:
        return list(map(str, [self.build / "warren", *arguments]))

    def build_queue_command(self, verb: str, workload: Workload, *arguments: object) -> list[str]:
        tls_flags = ["--truststore", os.environ["SSL_CERT_FILE"]] if workload.tls else []
        return self.build_warren_command(
            *verb.split(), "--url", self.get_url(workload), "--queue", QUEUE, *tls_flags, *arguments
        )

    def write_lines(self, name: str, count: int, make_line: Callable[[int], str]) -> Path:
        """Returns a file of `count` lines, and writes it on first use."""
        path = self.directory / f"{name}-{count}"
        if not path.exists():
            with open(path, "w") as lines:
                lines.writelines(make_line(index) + "\n" for index in range(count))
                lines.flush()
                os.fsync(lines.fileno())  # otherwise writeback would overlap a timed run
        return path

    def write_bodies(self, workload: Workload) -> Path:
        return self.write_lines(
            f"bodies-{workload.size}", workload.count, lambda _: "x" * workload.size
        )

    def write_flow(self, queue: str = QUEUE, settings: str = "", rest: str = "") -> Path:
        path = self.directory / f"{queue}.xml"
        path.write_text(f"<flow><input>{self.format_address(queue)}{settings}</input>{rest}</flow>")
        return path

    def format_address(self, queue: str) -> str:
        return f"<url>{self.broker.url}</url><queue>{queue}</queue>"

    # ---- Timed runs ----

    def record(self, workload: Workload, operation: str, path: str, sample: Sample) -> Sample:
        baseline = self._pairs.get((self.round, workload, RAW_BASELINE))
        self.results.record(
            str(workload), operation, path, sample, getattr(baseline, operation, None)
        )
        return sample

    def measure_consumer(
        self,
        workload: Workload,
        path: str,
        command: list[str],
        expected_lines: Optional[int] = None,
        until: Optional[Callable[[], object]] = None,
    ) -> Sample:
        """Times a consumer, which must leave the queue empty."""
        sample = measure_command(command, workload.count, expected_lines, until)
        self.wait_for_depth(0)
        return self.record(workload, "consume", path, sample)

    def measure_listen(
        self, workload: Workload, path: str, *arguments: str, expected_lines: Optional[int] = None
    ) -> Sample:
        return self.measure_consumer(
            workload,
            path,
            self.build_queue_command("listen", workload, "--count", workload.count, *arguments),
            expected_lines,
        )

    def _measure_client(self, client: str, operation: str, workload: Workload) -> Sample:
        if client in NODE_CLIENTS:
            return measure_self_timed(
                self.build_client_command(client, operation, workload), workload.count
            )
        if client != COMMAND:
            return measure_command(
                self.build_client_command(client, operation, workload), workload.count
            )
        if operation == "publish":
            headers = (f"--header=header-{i}=header-{i}" for i in range(workload.headers))
            return measure_command(
                self.build_queue_command(
                    "send", workload, *headers, "--lines", self.write_bodies(workload)
                ),
                workload.count,
            )
        # Capturing large bodies to count them would measure the disk.
        return measure_command(
            self.build_queue_command("listen", workload, "--count", workload.count),
            workload.count,
            expected_lines=workload.count if workload.size < 4096 else None,
        )

    def compare(self, workload: Workload, *clients: str) -> list[SamplePair]:
        """Times each client's publish and consume. Results are cached for the current round."""
        rotation = self.round % len(clients)  # rotate, so that run order favours no client
        pending_clients = [
            client
            for client in clients[rotation:] + clients[:rotation]
            if (self.round, workload, client) not in self._pairs
        ]
        for client in pending_clients:
            self.reset_queues(workload)
            published = self._measure_client(client, "publish", workload)
            self.wait_for_depth(workload.count)
            consumed = self._measure_client(client, "consume", workload)
            self.wait_for_depth(0)
            self._pairs[self.round, workload, client] = SamplePair(published, consumed)
        for client in filter(pending_clients.__contains__, clients):
            for operation, sample in self._pairs[self.round, workload, client]._asdict().items():
                self.record(workload, operation, get_path_label(client, operation), sample)
        return [self._pairs[self.round, workload, client] for client in clients]


def get_path_label(client: str, operation: str) -> str:
    if client != COMMAND:
        return client
    return "`warren send --lines`" if operation == "publish" else "`warren listen`"


@contextmanager
def run_harness(build: Path, scale: float) -> Iterator[Harness]:
    broker, tls_port = Broker(), reserve_port()
    try:
        certificates.write_certificates(broker.home)
        with open(broker.home / "rabbitmq.conf", "a") as config:
            config.write(f"listeners.ssl.1 = 127.0.0.1:{tls_port}\n"
                         f"ssl_options.certfile = {broker.home}/server.pem\n"
                         f"ssl_options.keyfile = {broker.home}/server.pem\n")
        os.environ["SSL_CERT_FILE"] = str(broker.home / "ca.pem")
        os.environ["WARREN_HOME"] = str(broker.home / "warren")
        os.environ["WARREN_PLUGIN_PATH"] = str(build)
        broker.start()
        yield Harness(build, broker, tls_port, scale)
    finally:
        broker.remove()
