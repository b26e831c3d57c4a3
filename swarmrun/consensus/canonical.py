"""The form in which answers are compared."""

import hashlib
import unicodedata
from collections.abc import Sequence
from typing import Any

import msgspec

_ABSENT = object()


def canonical(value: Any) -> bytes:
    """JSON that ignores the order of keys, 1 against 1.0, Unicode composition and space around text."""
    return msgspec.json.encode(_normal(value), order="sorted")


def digest(answer: Any, fields: Sequence[str] | None = None) -> str:
    """Hashes these fields of an answer, or the whole answer if it has none of them."""
    picked = [_pick(answer, field) for field in fields or ()]
    # Without this check, a misspelt field, which every answer lacks, would make all answers agree.
    has_some = any(each is not _ABSENT for each in picked)
    compared = [None if each is _ABSENT else each for each in picked] if has_some else answer
    return hashlib.sha256(canonical(compared)).hexdigest()


def _pick(value: Any, path: str) -> Any:
    """A path that meets a list, or anything else without fields, stands for the whole of that."""
    for name in path.split("."):
        if isinstance(value, dict):
            value = value.get(name, _ABSENT)
    return value


def _normal(value: Any) -> Any:
    """Unlike `plain_numbers`, this makes integers of floats from 2**53 up too. Stored digests rely on it."""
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
