"""What a scenario yields, and where it is kept between runs."""

import os
import platform
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from benchmarks.harness import ROOT

STORE = ROOT / "benchmarks/figures"
# A line of the scenario's table, by column.
Cells = dict[str, Any]


class Target(Struct, omit_defaults=True):
    figure: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def cells(self) -> Cells:
        if self.at_most is None:
            bound, met = f"at least {self.at_least:,g}", self.value >= self.at_least
        else:
            bound, met = f"at most {self.at_most:,g}", self.value <= self.at_most
        return {
            "Figure": self.figure,
            "Measured": shown(self.value) + self.unit,
            "Target": bound + self.unit,
            "Outcome": "met" if met else "**missed**",
        }


class Curve(Struct):
    name: str
    points: list[tuple[float, float]]


Findings = Iterator[Cells | Target | Curve]


class Figures(Struct):
    scale: float
    machine: str = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    lines: list[Cells] = []
    targets: list[Target] = []
    curves: list[Curve] = []

    def add(self, finding: Cells | Target | Curve) -> None:
        {dict: self.lines, Target: self.targets, Curve: self.curves}[type(finding)].append(finding)


def save(scenario: str, figures: Figures) -> None:
    STORE.mkdir(exist_ok=True)
    (STORE / f"{scenario}.json").write_bytes(
        msgspec.json.format(msgspec.json.encode(figures), indent=0) + b"\n"
    )


def load(scenarios: Iterable[str]) -> dict[str, Figures]:
    paths = (STORE / f"{scenario}.json" for scenario in scenarios)
    return {
        path.stem: msgspec.json.decode(path.read_bytes(), type=Figures) for path in paths if path.exists()
    }


def shown(cell: object) -> str:
    """A measurement gets three digits, or all that are before its point."""
    if isinstance(cell, float) and abs(cell) < 99.95:
        return f"{cell:#.3g}"
    return f"{cell:,.0f}" if isinstance(cell, int | float) else str(cell)


def table(lines: list[Cells]) -> str:
    columns = list(dict.fromkeys(column for line in lines for column in line))
    body = [[shown(line.get(column, "")) for column in columns] for line in lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (columns, ["---"] * len(columns), *body))
