"""Records as a table: the input's columns and then the outcome's, in input order.

The records are sorted on disk, so memory does not grow with them. A cell stays JSON until it is written,
so that a number keeps its digits.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct

from swarmrun.errors import OutputError
from swarmrun.outputs.records import decode_fields

# Past this, the names are data and not columns, and the whole object goes into one cell.
MAX_COLUMNS = 2000
NULL = b"null"

CellKind = Literal["integer", "float", "text", "other"]
_WHOLE = None
# These fields of a record are spread over columns after the payload's, if any record has them.
_OUTCOME_FIELDS = ("sample", "result", "answeredBy", "probabilities", "reasoning", "logprobs")


class Column(NamedTuple):
    """A column's name, and the kind of value that it is for, where the cells do not decide that."""

    name: str
    kind: CellKind | None = None


class _Problem(Struct, gc=False):
    reason: Raw = Raw(NULL)
    message: Raw = Raw(NULL)


class _TableUsage(Struct, gc=False):
    tokens: Raw = Raw(b"0")
    usd: Raw = Raw(b"0")


class _TableConsensus(Struct, gc=False):
    agreement: Raw = Raw(NULL)


class _TableRecord(Struct, rename="camel", gc=False):
    task_id: Raw
    task_type: Raw
    status: Raw
    position: int
    payload: Raw
    result: Raw = Raw(NULL)
    error: _Problem = msgspec.field(default_factory=_Problem)
    usage: _TableUsage = msgspec.field(default_factory=_TableUsage)
    consensus: _TableConsensus | None = None
    sample: Raw = Raw(NULL)
    answeredBy: Raw = Raw(NULL)
    probabilities: Raw = Raw(NULL)
    reasoning: Raw = Raw(NULL)
    logprobs: Raw = Raw(NULL)

    def fixed_cells(self) -> tuple[Raw, ...]:
        error, usage = self.error, self.usage
        return self.task_id, self.task_type, self.status, error.reason, error.message, usage.tokens, usage.usd


_FIXED_COLUMNS: dict[str, CellKind] = {
    **dict.fromkeys(("taskId", "taskType", "status", "error.reason", "error.message"), "text"),
    "usage.tokens": "integer",
    "usage.usd": "float",
}
_CONSENSUS_COLUMNS: dict[str, CellKind] = {"consensus.agreement": "float"}
_decode = msgspec.json.Decoder(_TableRecord).decode
_decode_text = msgspec.json.Decoder(str).decode


class _ColumnGroup:
    """The columns over which the payloads, or the results, are spread."""

    def __init__(self, whole: str, prefix: str) -> None:
        self._whole, self._prefix = whole, prefix
        self._names: dict[str | None, None] = {}
        self._too_wide = False

    def add(self, value: Raw) -> None:
        self._names |= dict.fromkeys(self._fields(value))
        if len(self._names) > MAX_COLUMNS:
            self._too_wide, self._names = True, {_WHOLE: None}

    def columns(self) -> list[Column]:
        if self._too_wide:
            return [Column(self._whole, "other")]
        return [Column(self._whole if field is _WHOLE else self._prefix + field) for field in self._names]

    def cells(self, value: Raw) -> list[bytes]:
        fields = self._fields(value)
        return [bytes(fields.get(field, NULL)) for field in self._names]

    def _fields(self, value: Raw) -> dict[str | None, Raw]:
        json = bytes(value)
        if json.startswith(b"{") and not self._too_wide:
            return decode_fields(json)  # type: ignore[return-value]
        return {} if json == NULL else {_WHOLE: value}


class ResultTable:
    """Records laid out as rows and columns. Close it to delete its temporary database."""

    def __init__(self, records: Iterable[bytes]) -> None:
        self._database = sqlite3.connect("")  # A temporary file, which SQLite removes itself.
        try:
            self._database.execute("CREATE TABLE records (position INTEGER PRIMARY KEY, line)")
            placed = ((_decode(line).position, line) for line in records)
            self._database.executemany("INSERT INTO records VALUES (?, ?)", placed)
        except sqlite3.OperationalError as error:
            raise OutputError(f"cannot sort the records in the temporary folder: {error}") from None
        self._payloads = _ColumnGroup("payload", "")
        self._outcomes = {name: _ColumnGroup(name, f"{name}.") for name in _OUTCOME_FIELDS}
        self._has_consensus = False
        for record in self._records():
            self._has_consensus |= record.consensus is not None
            self._payloads.add(record.payload)
            for field, group in self._outcomes.items():
                group.add(getattr(record, field))

        self.columns = self._payloads.columns()
        taken = {column.name for column in self.columns}
        fixed = _FIXED_COLUMNS | _CONSENSUS_COLUMNS if self._has_consensus else _FIXED_COLUMNS
        outcomes = [column for group in self._outcomes.values() for column in group.columns()]
        for name, kind in (*outcomes, *fixed.items()):
            while name in taken:  # The input's columns keep their names.
                name = f"swarmrun.{name}"
            self.columns.append(Column(name, kind))

    def rows(self) -> Iterator[list[bytes]]:
        for record in self._records():
            cells = self._payloads.cells(record.payload)
            for field, group in self._outcomes.items():
                cells += group.cells(getattr(record, field))
            agreement = [(record.consensus or _TableConsensus()).agreement] if self._has_consensus else []
            yield [*cells, *map(bytes, [*record.fixed_cells(), *agreement])]

    def close(self) -> None:
        self._database.close()

    def _records(self) -> Iterator[_TableRecord]:
        return (
            _decode(line) for (line,) in self._database.execute("SELECT line FROM records ORDER BY position")
        )


def cell_text(cell: bytes) -> str | None:
    if cell.startswith(b'"'):
        return _decode_text(cell)
    return None if cell == NULL else cell.decode()
