"""What a format has to provide."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from swarmrun.inputs.file import File
from swarmrun.spec import Input


class Row(Struct, gc=False):
    number: int
    """The line on which the row starts, its place in a file without lines, or 0 for a whole document."""
    payload: dict[str, Any]
    json: str | None = None
    """The payload as JSON, where the reader has that already."""
    problem: str | None = None
    """Why this row cannot be a task. It becomes a failed record."""


class Reader(NamedTuple):
    read: Callable[[File, Input], Iterator[Row]]
    suffixes: tuple[str, ...] = ()
    unit: str | None = None
    """What a row's number counts. A document has none."""
    binary: bool = False
    enclosed: bool = False
    """Whether it runs in a process with limits, as it must if a small file can make it take much."""
    paged: bool = False
    """Whether a form feed parts its text into pages."""
