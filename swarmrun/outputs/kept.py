"""A revision refers to the records that it keeps from earlier ones, and rebuilds them when it is read."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw, Struct

from swarmrun.outputs.records import decode_fields

_encode = msgspec.json.Encoder().encode
_POSITION = b',"position":'


class KeptRange(Struct, array_like=True, omit_defaults=True, gc=False):
    """Consecutive lines of an earlier segment, and how their tasks differ in this revision."""

    first: int
    count: int
    shift: int = 0
    """How far the rows have moved in the inputs."""
    changes: list[Raw] = []
    """If any task differs in more than its position: for each line, an object with the new fields."""


def rebuilt(content: bytes, ranges: Iterable[KeptRange]) -> Iterator[bytes]:
    """The lines in these ranges of a segment's content, as records of this revision's tasks."""
    lines = content.splitlines(keepends=True)
    for each in ranges:
        part = lines[each.first : each.first + each.count]
        if each.shift:
            part = [_moved(line, each.shift) for line in part]
        if each.changes:
            part = list(map(_changed, part, map(decode_fields, each.changes)))
        yield from part


def marked(content: bytes, revision: int, *, superseding: bool = False) -> bytes:
    """Adds to each record the revision that paid for it. A superseding record may name an earlier one."""
    if superseding:
        return b"".join(_changed(line, {"revision": Raw(b"%d" % revision)}) for line in content.splitlines())
    return content.replace(b"}\n", b',"revision":%d}\n' % revision)


def _moved(line: bytes, shift: int) -> bytes:
    # Only the task's id and its worker's name come before the position, and their quotes are escaped.
    head, _, rest = line.partition(_POSITION)
    position, _, rest = rest.partition(b",")
    return b"%b%b%d,%b" % (head, _POSITION, int(position) + shift, rest)


def _changed(line: bytes, fields: dict[str, Raw]) -> bytes:
    return _encode(decode_fields(line) | fields) + b"\n"
