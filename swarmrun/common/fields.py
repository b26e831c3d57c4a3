"""Reads and removes the fields of nested objects by their paths."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def field_at(value: Any, path: Sequence[str]) -> Any:
    """The value at the path, or None if there is none."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def lacks_field(value: Any, path: Sequence[str]) -> bool:
    """Whether a name on the path is absent. A null on the way counts as a value, so nothing is lacking."""
    for name in path:
        if value is None:
            return False
        if not isinstance(value, Mapping) or name not in value:
            return True
        value = value[name]
    return False


def without(row: dict[str, Any], paths: Iterable[Sequence[str]]) -> dict[str, Any]:
    """The row without the fields at these paths. The row itself stays as it is."""
    for name, *rest in paths:
        if name in row and not rest:
            row = {each: value for each, value in row.items() if each != name}
        elif isinstance(row.get(name), dict):
            row = row | {name: without(row[name], [rest])}
    return row
