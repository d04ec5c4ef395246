"""Runs a program, and measures its time, CPU and memory."""
from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from broker import wait_until

RUN_TIMEOUT = 300  # seconds, for one run of a program


@dataclass(frozen=True)
class Sample:
    count: int  # messages
    seconds: float
    cpu_seconds: float
    memory: float  # peak resident set size, in MiB

    @property
    def rate(self) -> float:
        return self.count / self.seconds

    @property
    def cpu(self) -> float:
        """CPU microseconds per message."""
        return self.cpu_seconds / self.count * 1e6


class Program:
    def __init__(self, command: list[str], directory: Path, capture_output: bool) -> None:
        self.name = " ".join(command)[:200]
        self.output, self.errors = directory / "output", directory / "errors"
        self.peak = directory / "peak"
        # A child inherits its parent's peak RSS, so it is started by time(1), which is small.
        time_command = ["/usr/bin/time", "--output", str(self.peak), "--format", "%M", *command]
        with open(self.output if capture_output else os.devnull, "wb") as output, \
                open(self.errors, "wb") as errors:
            self.start = time.perf_counter()
            self.process = subprocess.Popen(time_command, stdin=subprocess.DEVNULL, stdout=output,
                                            stderr=errors, start_new_session=True)

    def _make_error(self, description: str) -> RuntimeError:
        return RuntimeError(f"{self.name} {description}:\n{self.errors.read_text()[-2000:]}")

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Waits until `condition` is true. Raises RuntimeError if the program exits first."""
        wait_until(lambda: self.process.poll() is not None or condition(), self.name, RUN_TIMEOUT)
        if self.process.returncode is not None:
            raise self._make_error("exited before the condition was met")

    def interrupt(self) -> None:
        os.killpg(self.process.pid, signal.SIGINT)  # which time(1) ignores

    def finish(self, count: int) -> Sample:
        signal.alarm(RUN_TIMEOUT)
        _, status, usage = os.wait4(self.process.pid, 0)
        seconds = time.perf_counter() - self.start
        signal.alarm(0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        if self.process.returncode:
            raise self._make_error(f"exited with status {self.process.returncode}")
        return Sample(count, seconds, usage.ru_utime + usage.ru_stime,
                      int(self.peak.read_text()) / 1024)

    def count_lines(self) -> int:
        with open(self.output, "rb") as output:
            return sum(chunk.count(b"\n") for chunk in iter(lambda: output.read(1 << 20), b""))

    def count_wakeups(self) -> int:
        """Returns the voluntary and involuntary context switches of all its threads."""
        time_pid = self.process.pid
        pid = int(Path(f"/proc/{time_pid}/task/{time_pid}/children").read_text())
        return sum(int(line.split()[1]) for thread in Path(f"/proc/{pid}/task").iterdir()
                   for line in (thread / "status").read_text().splitlines()
                   if "ctxt_switches" in line)


def _raise_timeout(*_: object) -> None:
    raise TimeoutError(f"timed out after {RUN_TIMEOUT} s waiting for a program to exit")


@contextmanager
def start_program(command: list[str], capture_output: bool = True) -> Iterator[Program]:
    signal.signal(signal.SIGALRM, _raise_timeout)
    with tempfile.TemporaryDirectory() as directory:
        program = Program(command, Path(directory), capture_output)
        try:
            yield program
        finally:
            if program.process.poll() is None:
                os.killpg(program.process.pid, signal.SIGKILL)
                program.process.wait()


def measure_command(
    command: list[str],
    count: int,
    expected_lines: Optional[int] = None,
    until: Optional[Callable[[], object]] = None,
) -> Sample:
    """Runs `command` until it exits or `until` is true. It must print `expected_lines` lines."""
    with start_program(command, capture_output=expected_lines is not None) as program:
        if until:
            program.wait_until(until)
            program.interrupt()
        sample = program.finish(count)
        if expected_lines is not None:
            check_count(program.count_lines(), expected_lines, f"lines from {program.name}")
        return sample


def measure_self_timed(command: list[str], count: int) -> Sample:
    """Runs a command that prints its own seconds and CPU seconds, which exclude its startup."""
    with start_program(command) as program:
        memory = program.finish(count).memory
        seconds, cpu_seconds = map(float, program.output.read_text().split())
        return Sample(count, seconds, cpu_seconds, memory)


def check_count(actual: int, expected: int, description: str) -> None:
    if actual != expected:
        raise RuntimeError(f"expected {expected:,} {description}, got {actual:,}")
