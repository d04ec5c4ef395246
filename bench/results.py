"""Collects the measurements of all rounds, and formats them as Markdown tables."""
from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Optional

from timing import Sample


@dataclass(frozen=True)
class Bound:
    limit: float
    is_minimum: bool

    def __str__(self) -> str:
        return f"{'≥' if self.is_minimum else '≤'} {self.limit:g}"

    def is_met_by(self, value: float) -> bool:
        return value >= self.limit if self.is_minimum else value <= self.limit


def at_least(limit: float) -> Bound:
    return Bound(limit, True)


def at_most(limit: float) -> Bound:
    return Bound(limit, False)


def format_number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 or value == 0 else 1 if value >= 10 else 2}f}"


def format_table(header: Sequence[str], text_columns: int, rows: Iterable[Sequence[str]]) -> str:
    rule = "|---" * text_columns + "|--:" * (len(header) - text_columns) + "|"
    first, *rest = (f"| {' | '.join(row)} |" for row in [header, *rows])
    return "\n".join([first, rule, *rest])


class Results:
    def __init__(self) -> None:
        self.target_values: dict[tuple[str, str, Bound], list[float]] = defaultdict(list)
        self.runs: dict[tuple[str, str, str], list[tuple[Sample, Optional[Sample]]]] = \
            defaultdict(list)

    def record_target(self, path: str, measure: str, value: float, bound: Bound) -> None:
        self.target_values[path, measure, bound].append(value)

    def record(self, workload: str, operation: str, path: str, sample: Sample,
               baseline: Optional[Sample]) -> None:
        self.runs[workload, operation, path].append((sample, baseline))

    def format_targets(self) -> str:
        rows = [
            [
                path,
                measure,
                str(bound),
                format_number(median(values)),
                f"{format_number(min(values))}–{format_number(max(values))}"
                if len(values) > 1
                else "",
                "met" if bound.is_met_by(median(values)) else "**missed**",
            ]
            for (path, measure, bound), values in self.target_values.items()
        ]
        return format_table(["Path", "Measure", "Target", "Value", "Range", "Result"], 2, rows)

    def format_rates(self) -> str:
        workloads = [workload for workload, _, _ in self.runs]
        rows, last_workload = [], ""
        for workload, operation, path in sorted(
            self.runs, key=lambda row: (workloads.index(row[0]), row[1])
        ):
            runs = self.runs[workload, operation, path]
            ratios = [sample.rate / baseline.rate for sample, baseline in runs if baseline]
            rows.append(["" if workload == last_workload else workload, operation, path,
                         format_number(median(sample.rate for sample, _ in runs)),
                         format_number(median(ratios)) if ratios else "",
                         format_number(median(sample.cpu for sample, _ in runs)),
                         f"{median(sample.memory for sample, _ in runs):.0f}"])
            last_workload = workload
        return format_table(
            ["Workload", "Operation", "Path", "msg/s", "÷ raw baseline", "µs CPU/msg", "MiB"],
            3,
            rows,
        )
