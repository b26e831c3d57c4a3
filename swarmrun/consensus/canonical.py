"""The form in which answers are compared."""

import hashlib
import unicodedata
from collections.abc import Sequence
from typing import Any

import msgspec


def canonical(value: Any) -> bytes:
    """JSON that ignores the order of keys, 1 against 1.0, Unicode composition and space around text."""
    return msgspec.json.encode(_normal(value), order="sorted")


def digest(answer: Any, fields: Sequence[str] | None = None) -> str:
    """Equal for answers that agree on these fields, or without any on everything."""
    compared = [_pick(answer, field) for field in fields] if fields else answer
    return hashlib.sha256(canonical(compared)).hexdigest()


def _pick(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _normal(value: Any) -> Any:
    match value:
        case str():
            return unicodedata.normalize("NFC", value).strip()
        case float() if value.is_integer():
            return int(value)
        case list():
            return [_normal(each) for each in value]
        case dict():
            return {name: _normal(each) for name, each in value.items()}
    return value
