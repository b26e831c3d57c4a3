"""What a format reader yields, and how it gets its text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from swarmrun.errors import InputError

MAX_ROW_CHARS = 32 * 2**20


class File(NamedTuple):
    path: Path
    name: str
    """The path as task ids and messages show it: the same on a laptop and on a cluster."""


class Row(NamedTuple):
    number: int
    """The line on which the row starts, or 0 for a whole document."""
    payload: dict[str, Any]
    json: bytes | None = None
    """The payload as it was written, where that was JSON."""
    problem: str | None = None
    """Why this row cannot be a task. It becomes a failed record."""
    area: str = ""


def lines(file: File, encoding: str) -> Iterator[str]:
    """The file's lines, with their endings as they are."""
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    with file.path.open(encoding=codec, newline="") as text:
        try:
            while line := text.readline(MAX_ROW_CHARS):
                if len(line) == MAX_ROW_CHARS:
                    raise InputError(f"{file.name} has a line of over {MAX_ROW_CHARS:,} characters; split it")
                yield line
        except UnicodeError:
            raise InputError(
                f"{file.name}, line {_first_bad_line(file, codec)}: this is not {encoding} text; save the "
                "file as UTF-8, or set the input's encoding, such as cp1252 or utf-16"
            ) from None


def _first_bad_line(file: File, codec: str) -> int:
    with file.path.open(encoding=codec, errors="replace") as text:
        try:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
        except UnicodeError:  # UTF-16 without a byte-order mark.
            return 1
