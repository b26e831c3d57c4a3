"""What a format's reader yields."""

from typing import Any, NamedTuple


class Row(NamedTuple):
    number: int
    """The line on which the row starts, its place in a file without lines, or 0 for a whole document."""
    payload: dict[str, Any]
    json: bytes | None = None
    """The payload as JSON, where the reader has that already."""
    problem: str | None = None
    """Why this row cannot be a task. It becomes a failed record."""
