"""The files that users read: the record folders and the summary."""

from collections.abc import Iterable, Iterator
from itertools import chain, count

import msgspec

from swarmrun.outputs.layout import FORMAT_VERSION, SUMMARY
from swarmrun.outputs.store import Store
from swarmrun.spec import Status

FILE_BYTES = 256 * 2**20


def publish_records(store: Store, folder: str, lines: Iterable[bytes]) -> None:
    """Make these lines, and no others, the folder's records."""
    stale = {name for name in store.list(folder) if name.endswith(".jsonl")}
    rest = iter(lines)
    for number in count():
        if (first := next(rest, None)) is None:
            break
        name = f"{folder}/{number:05}.jsonl"
        store.put(name, _one_file(chain([first], rest)))
        stale.discard(name)
    for name in stale:
        store.delete(name)


def _one_file(lines: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for line in lines:
        yield line
        size += len(line)
        if size >= FILE_BYTES:
            return


def write_summary(store: Store, status: Status) -> None:
    summary = {"formatVersion": FORMAT_VERSION} | status.as_json()
    store.put(SUMMARY, [msgspec.json.format(msgspec.json.encode(summary)), b"\n"])


def read_summary(store: Store) -> Status | None:
    try:
        return Status.model_validate_json(store.read(SUMMARY))
    except FileNotFoundError:
        return None
