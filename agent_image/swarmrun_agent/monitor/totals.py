"""Counts over all results, computed so that no model has to guess them."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import msgspec

from swarmrun.spec.prompts import as_text
from swarmrun.spec.status import TaskCounts
from swarmrun_agent.markdown import escape

MAX_FIELDS, MAX_DEPTH = 50, 3
# Past these a field is free text, and counting its values says nothing.
MAX_VALUES, MAX_VALUE_CHARS = 200, 80
_SHOWN_VALUES = 25


class _Result(msgspec.Struct, rename="camel", gc=False):
    task_type: str
    result: msgspec.Raw


_decode_lines = msgspec.json.Decoder(_Result).decode_lines


@dataclass
class _Field:
    values: Counter[str] | None = field(default_factory=Counter)
    numbers: int = 0
    total: float = 0
    least: float = float("inf")
    most: float = float("-inf")

    def add(self, value: Any, times: int) -> None:
        if type(value) in (int, float) and abs(value) < 1e300:
            self.numbers, self.total = self.numbers + times, self.total + value * times
            self.least, self.most = min(self.least, value), max(self.most, value)
        if self.values is not None:
            text = as_text(value)
            self.values[text] += times
            if isinstance(value, float) or len(text) > MAX_VALUE_CHARS or len(self.values) > MAX_VALUES:
                self.values = None

    def describe(self) -> str:
        parts = []
        if self.values and (len(self.values) <= _SHOWN_VALUES or max(self.values.values()) > 1):
            ranked = sorted(self.values.items(), key=lambda pair: (-pair[1], pair[0]))
            parts = [f"{escape(value) or '(empty)'}: {count}" for value, count in ranked[:_SHOWN_VALUES]]
            if rest := ranked[_SHOWN_VALUES:]:
                parts.append(f"{len(rest)} other values: {sum(count for _, count in rest)}")
        if self.numbers:
            parts.append(f"from {self.least:g} to {self.most:g}, mean {self.total / self.numbers:.4g}")
        return "; ".join(parts)


def totals(
    records: Iterable[bytes], tasks: TaskCounts, *, name_workers: bool, left_out: Container[str] = ()
) -> str:
    """A Markdown list of the task counts, and of each result field's values. `records` are runs of lines."""
    fields: dict[str, _Field] = {}

    def add(path: str, value: Any, times: int, depth: int) -> None:
        if isinstance(value, dict):
            for name, part in value.items() if depth < MAX_DEPTH else ():
                add(f"{path}.{name}" if path else name, part, times, depth + 1)
        elif isinstance(value, list):
            if depth < MAX_DEPTH and value and not isinstance(value[0], float):  # Not an embedding.
                for part in value:
                    add(path, part, times, depth + 1)
        elif path in fields or len(fields) < MAX_FIELDS:
            (fields.get(path) or fields.setdefault(path, _Field())).add(value, times)

    decoded = chain.from_iterable(map(_decode_lines, records))
    # Results repeat a great deal, so each distinct one in a batch is parsed once.
    while batch := Counter([(each.task_type, bytes(each.result)) for each in islice(decoded, 1000)]):
        for (worker, result), times in batch.items():
            if worker not in left_out:
                add(worker if name_workers else "", msgspec.json.decode(result), times, 0)

    lines = [
        f"- tasks: {tasks.total} in all; {tasks.complete} complete; {tasks.failed} failed; "
        f"{tasks.unclaimed} unfinished"
    ]
    for path, counted in sorted(fields.items()):
        if described := counted.describe():
            lines.append(f"- {escape(path[:MAX_VALUE_CHARS]) or 'result'}: {described}")
    return "\n".join(lines) + "\n"
