"""The journal: immutable segments of JSON Lines under a numbered chain of commits.

A segment counts only once a commit names it. A commit is created only if its number is free, and a
monitor starts by making one, so a stale monitor can never commit again.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from swarmrun.blackboard import Superseded
from swarmrun.blackboard.messages import Checkpoint
from swarmrun.errors import OutputError
from swarmrun.outputs.layout import COMMITS, FORMAT_VERSION, SEGMENTS
from swarmrun.outputs.records import Record, decode_record
from swarmrun.outputs.store import Store

Kind = Literal["complete", "failed", "synthesis", "events"]


class Segment(Struct):
    kind: Kind
    name: str
    lines: int
    sha256: str


class Identity(Struct, rename="camel"):
    """What makes a run the same run, with the parameters that it had when it was opened."""

    fingerprint: dict[str, str]
    tasks: int
    started_at: str
    parameters: dict[str, Any]


class Commit(Struct, rename="camel", omit_defaults=True):
    format_version: int
    checkpoint: Checkpoint
    segments: list[Segment] = []
    identity: Identity | None = None


class _Version(Struct, rename="camel"):
    format_version: int


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.commits = 0
        self.identity: Identity | None = None
        self.checkpoint: Checkpoint | None = None
        self.segments: list[Segment] = []
        for name in store.list(COMMITS):
            if name != self._next_name():
                raise self._damaged(self._next_name(), "is missing")
            self._apply(self._read_commit(name))

    def commit(
        self,
        checkpoint: Checkpoint,
        lines: Mapping[Kind, Sequence[str]] = {},
        identity: Identity | None = None,
    ) -> None:
        segments = [self._write_segment(kind, each) for kind, each in lines.items() if each]
        commit = Commit(FORMAT_VERSION, checkpoint, segments, identity)
        try:
            self.store.create(self._next_name(), msgspec.json.encode(commit))
        except FileExistsError:
            raise Superseded from None
        self._apply(commit)

    def lines(self, kind: Kind) -> Iterator[bytes]:
        for content in self.contents(kind):
            yield from content.splitlines(keepends=True)

    def contents(self, kind: Kind) -> Iterator[bytes]:
        return (self._read_segment(segment) for segment in self.segments if segment.kind == kind)

    def _read_segment(self, segment: Segment) -> bytes:
        try:
            content = self.store.read(segment.name)
        except FileNotFoundError:
            raise self._damaged(segment.name, "is missing") from None
        if hashlib.sha256(content).hexdigest() != segment.sha256:
            raise self._damaged(segment.name, "has been changed")
        return content

    def failures(self) -> Iterator[tuple[Record, bytes]]:
        """The last record of each task that failed and has not been completed since, with its line."""
        last: dict[int, int] = {}
        for number, line in enumerate(self.lines("failed")):
            last[decode_record(line).position] = number
        if not last:
            return
        for line in self.lines("complete"):
            last.pop(decode_record(line).position, None)
        for number, line in enumerate(self.lines("failed")):
            record = decode_record(line)
            if last.get(record.position) == number:
                yield record, line

    def has_results(self) -> bool:
        return any(segment.kind == "complete" for segment in self.segments)

    def digest(self) -> str:
        """Covers the run's fingerprint and every record and summary, so it changes only when they do."""
        parts = [segment.sha256 for segment in self.segments if segment.kind != "events"]
        fingerprint = self.identity.fingerprint if self.identity else {}
        return "sha256:" + hashlib.sha256(msgspec.json.encode([fingerprint, parts])).hexdigest()

    def _next_name(self) -> str:
        return f"{COMMITS}/{self.commits + 1:08}.json"

    def _write_segment(self, kind: Kind, lines: Sequence[str]) -> Segment:
        content = "".join(lines).encode()
        sha256 = hashlib.sha256(content).hexdigest()
        # The hash in the name keeps a stale monitor from overwriting its successor's segment.
        name = f"{SEGMENTS}/{self.commits + 1:08}-{kind}-{sha256[:12]}.jsonl"
        self.store.put(name, [content])
        return Segment(kind, name, len(lines), sha256)

    def _read_commit(self, name: str) -> Commit:
        content = self.store.read(name)
        try:
            if msgspec.json.decode(content, type=_Version).format_version > FORMAT_VERSION:
                raise OutputError(f"{self.store.root} was written by a newer SwarmRun; upgrade to open it")
            return msgspec.json.decode(content, type=Commit)
        except msgspec.DecodeError:
            raise self._damaged(name, "has been changed") from None

    def _apply(self, commit: Commit) -> None:
        self.commits += 1
        self.checkpoint = commit.checkpoint
        self.segments += commit.segments
        if commit.identity:
            if self.identity and self.identity.fingerprint != commit.identity.fingerprint:
                self.segments = []  # Another run took over a journal that had no results.
            self.identity = commit.identity

    def _damaged(self, name: str, how: str) -> OutputError:
        return OutputError(f"the output {self.store.root} is damaged: {name} {how}; restore it from a copy")
