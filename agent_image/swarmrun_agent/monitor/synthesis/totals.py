"""Counts over all results, computed so that no model has to guess them."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import msgspec

from swarmrun.common.markdown import escape
from swarmrun.common.text import as_text
from swarmrun.spec.status import TaskCounts

MAX_FIELDS, MAX_DEPTH = 200, 5
# Past these a field is free text, and counting its values says nothing.
MAX_VALUES, MAX_VALUE_CHARS = 200, 80
_SHOWN_VALUES = 25
# Bytes for the values of one field. The last is room for a few labels, which are never cut.
_WIDTHS = (math.inf, 800, 400, 200, 100)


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

    def figures(self) -> dict[str, Any]:
        ranked = sorted((self.values or {}).items(), key=lambda pair: (-pair[1], pair[0]))
        found: dict[str, Any] = {}
        if ranked and (len(ranked) <= _SHOWN_VALUES or ranked[0][1] > 1):
            found["counts"] = dict(ranked[:_SHOWN_VALUES])
            if rest := ranked[_SHOWN_VALUES:]:
                found["others"] = sum(count for _, count in rest)
        if self.numbers:
            # Rounding hides the last digits, in which adding up decimal fractions errs.
            total, mean = float(f"{self.total:.14g}"), float(f"{self.total / self.numbers:.6g}")
            found |= {
                "min": self.least,
                "max": self.most,
                "mean": mean,
                "sum": total if isinstance(self.total, float) else self.total,
            }
        return found

    def describe(self, width: float) -> str:
        """The commonest values that fit in about `width` bytes, a count of the others, and the range."""
        parts = []
        if self.values and (len(self.values) <= _SHOWN_VALUES or max(self.values.values()) > 1):
            ranked = sorted(self.values.items(), key=lambda pair: (-pair[1], pair[0]))
            for value, count in ranked[:_SHOWN_VALUES]:
                parts.append(f"{escape(value) or '(empty)'} ({count})")
                if (width := width - len(parts[-1].encode()) - 2) < 0:
                    break
            if rest := ranked[len(parts) :]:
                parts.append(f"{len(rest)} other values ({sum(count for _, count in rest)})")
        if self.numbers:
            # The mean is rounded by the width of the range, so that it shows where in the range it lies.
            digits = 3 - math.floor(math.log10(self.most - self.least or 1e-9))
            mean = round(self.total / self.numbers, digits)
            parts.append(f"from {self.least:.12g} to {self.most:.12g}, mean {mean:.12g}")
        return "; ".join(parts)


class Totals:
    """The task counts, and each result field's values. `records` are runs of lines."""

    def __init__(
        self,
        records: Iterable[bytes],
        tasks: TaskCounts,
        *,
        name_workers: bool,
        left_out: Container[str] = (),
    ) -> None:
        self._tasks = tasks
        self._fields: dict[str, _Field] = {}
        # The limit is for each depth, so that a map with many keys cannot crowd out the fields beside it.
        self._fields_at_depth: Counter[int] = Counter()
        self.uncounted: set[str] = set()
        decoded = chain.from_iterable(map(_decode_lines, records))
        # Results repeat a great deal, so each distinct one in a batch is parsed once.
        while batch := Counter([(each.task_type, bytes(each.result)) for each in islice(decoded, 1000)]):
            for (worker, result), times in batch.items():
                if worker not in left_out:
                    self._add(worker if name_workers else "", msgspec.json.decode(result), times, 0)

    def add(self, value: Any) -> None:
        self._add("", value, 1, 0)

    def figures(self) -> dict[str, dict[str, Any]]:
        """By field, the counts of its commonest values and the range of its numbers."""
        return {path: found for path, each in sorted(self._fields.items()) if (found := each.figures())}

    def text(self, room: float = math.inf) -> str:
        """A Markdown list with every field. Long lists of values are shortened to fit in `room` bytes."""
        for width in _WIDTHS:
            if len((text := "".join(self._lines(width))).encode()) <= room:
                break
        return text

    def _lines(self, width: float) -> Iterator[str]:
        tasks = self._tasks
        yield (
            f"- tasks: {tasks.total} in all; {tasks.complete} complete; {tasks.failed} failed; "
            f"{tasks.unclaimed} unfinished\n"
        )
        for path, counted in sorted(self._fields.items()):
            if described := counted.describe(width):
                yield f"- {escape(path[:MAX_VALUE_CHARS]) or 'result'}: {described}\n"
        if self.uncounted:
            yield f"- {len(self.uncounted)} more fields are not counted\n"

    def _add(self, path: str, value: Any, times: int, depth: int) -> None:
        if isinstance(value, dict):
            for name, part in value.items():
                self._add(f"{path}.{name}" if path else name, part, times, depth + 1)
        elif isinstance(value, list):
            if value and not isinstance(value[0], float):  # A list of floats is taken for an embedding.
                for part in value:
                    self._add(path, part, times, depth)
        elif counted := self._fields.get(path):
            counted.add(value, times)
        elif depth <= MAX_DEPTH and self._fields_at_depth[depth] < MAX_FIELDS:
            self._fields_at_depth[depth] += 1
            self._fields.setdefault(path, _Field()).add(value, times)
        else:
            self.uncounted.add(path)
