"""The journal: immutable segments of JSON Lines under a numbered chain of commits.

A segment counts only once a commit names it. A commit is created only if its number is free, and a
monitor starts by making one, so a stale monitor can never commit again. An update starts a new
revision in the same chain, which is read from its own first commit, so that earlier ones can be pruned.
"""

import hashlib
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from swarmrun.blackboard import Superseded
from swarmrun.blackboard.messages import Checkpoint, Usage
from swarmrun.errors import OutputError
from swarmrun.outputs.kept import KeptRange, marked, rebuilt
from swarmrun.outputs.layout import COMMITS, FORMAT_VERSION, SEGMENTS, commit_name, first_revision
from swarmrun.outputs.records import StoredRecord, decode_record
from swarmrun.storage.store import Store

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# A superseding record takes the place of its task's complete one.
Kind = Literal[
    "complete", "failed", "superseding", "spawned", "steps", "votes", "sharing", "calls", "carried", "events"
]
# A seal holds the unfinished records, synthesis.md, report.html without its status, and reports/.
SealedKind = Literal["unfinished", "page", "report", "file"]
SEGMENT_BYTES = 16 * 2**20
# A reviewer opens these as they are, before anything is published.
_UNCOMPRESSED = ("page", "file")
_LOGS = ("sharing", "events", "carried", "calls")
_COMPRESSED_SUFFIX = ".zst"
# With these, zstd finds a match anywhere in a base of several megabytes.
_LONG_RANGE: dict[int, int] = {
    zstd.CompressionParameter.window_log: 24,
    zstd.CompressionParameter.enable_long_distance_matching: True,
}


class Segment(Struct, omit_defaults=True):
    """One immutable file of JSON Lines, all of one kind."""

    kind: Kind | SealedKind
    name: str
    lines: int
    sha256: str
    file: str = ""
    """The published file that it is a part of."""
    sources: dict[str, str] = {}
    """If the file holds references to kept records: the SHA-256 of each segment that it refers to."""
    base: "Segment | None" = None
    """An earlier segment that is much like this one, which is stored as its difference from that."""

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of each file that is needed to read it."""
        return self.sources | (self.base.files if self.base else {}) | {self.name: self.sha256}


class Answerers(Struct):
    """Digests of everything that decides a task's answer. reuse.py matches results by them."""

    workers: dict[str, str] = {}
    fields: dict[str, list[str]] = {}
    """For a worker that cannot see the whole row, the fields that it can."""
    tiers: dict[str, str] = {}
    referee: str = ""
    labels: list[tuple[str, ...]] = []
    """The paths of the fields that no worker sees, since `expected` reads them."""


class Kept(Struct):
    """Some records of one segment, which a later revision keeps by reference."""

    segment: Segment
    revision: int
    """The revision that paid for them."""
    answerers: Answerers
    """The digests of that revision's workers, which are needed even once it has been pruned."""
    ranges: list[KeptRange]


class Revision(Struct, rename="camel", omit_defaults=True):
    """How a revision was started, and what it takes over from the one before."""

    number: int
    update: bool = False
    fresh: bool = False
    failed_only: bool = False
    spent_before: Usage = msgspec.field(default_factory=Usage)
    published: dict[str, str] = {}
    """The published files, which stay until this revision replaces them."""
    review: bool = False
    """Whether an earlier revision needed approval."""


class Reused(Struct, rename="camel"):
    """How many of a commit's results were taken from an earlier output."""

    tasks: int
    finished_pass: str | None = None
    plan: str = ""
    """With a finished pass: what was kept and what was left to do, as the status shows it."""


class Identity(Struct, rename="camel"):
    """What makes a run the same run, with the parameters that it had when it was opened."""

    fingerprint: dict[str, str]
    tasks: int
    started_at: str
    parameters: dict[str, Any]
    images: dict[str, str] = {}
    answerers: Answerers = msgspec.field(default_factory=Answerers)
    name: str = ""
    home: str = ""
    """The folder that the inputs' paths are relative to."""
    reports: str | None = None
    """A digest of the report functions' code. Only an output of release 0.1.0 has none."""
    withdrawn: dict[Kind, list[str]] = {}
    """By kind, the workers whose records so far no longer count, so that their tasks are done again."""
    input_schemas: list[str] = []
    """The Arrow schemas of the Parquet inputs, in base64, with which an export restores their types."""


class Seal(Struct):
    """One ending of the run, with the hash of every file. seals.py explains how it is used."""

    content: str
    """A digest that changes only when what a reviewer would read changes."""
    ending: dict[str, Any]
    """The run's final status."""
    segments: list[Segment]
    review: bool
    decision: dict[str, Any] | None
    published: dict[str, str] = {}
    files: dict[str, str] = {}
    """The SHA-256 of every earlier commit and of every segment."""


class Commit(Struct, rename="camel", omit_defaults=True):
    """One numbered step of the journal, which adds segments, an identity or a seal."""

    format_version: int
    checkpoint: Checkpoint
    segments: list[Segment] = []
    identity: Identity | None = None
    seal: Seal | None = None
    reused: Reused | None = None
    revision: Revision | None = None
    kept_calls: dict[int, list[Segment]] = {}
    """The call logs of the revisions that paid for kept records, which a pruning must leave."""


class _FormatVersion(Struct, rename="camel"):
    format_version: int


def by_size(lines: Iterable[str], limit: int) -> Iterator[list[str]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        if (size := size + len(line)) >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def last_commit(store: Store) -> int:
    """The number of the output's latest commit, or 0."""
    stems = (name.removeprefix(f"{COMMITS}/").removesuffix(".json") for name in store.list(COMMITS))
    return max((int(stem) for stem in stems if stem.isdecimal()), default=0)


class Journal:
    """Reads the commits and segments of one revision of an output, and appends new ones."""

    def __init__(self, store: Store, last: int | None = None) -> None:
        """Opens the latest revision, or else the one that ends with commit number `last`."""
        self.store, self._last = store, last
        # The number of the latest commit that has been read.
        self.commits = 0
        self._begin(Revision(first_revision(store.root)))
        self.catch_up()

    def _begin(self, revision: Revision) -> None:
        self.revision, self.first_commit = revision, self.commits + 1
        self.identity: Identity | None = None
        self.checkpoint: Checkpoint | None = None
        self.segments: list[Segment] = []
        # These are from before the manifest was mended in place. Only their calls are still of use.
        self.replaced: list[Segment] = []
        # By segment, the workers whose records in it no longer count, and how many lines that leaves.
        self.withdrawn: dict[str, set[str]] = {}
        self._lengths: dict[str, int] = {}
        self.files: dict[str, str] = {}
        self.kept_calls: dict[int, list[Segment]] = {}
        self.reused = 0
        self.reuse_passes: set[str] = set()
        self.plan = ""
        # The latest seal, and its digest for as long as no commit follows it.
        self.seal: Seal | None = None
        self.digest: str | None = None
        # The name and SHA-256 of each file that any seal has published.
        self.published: set[tuple[str, str]] = set(revision.published.items())

    @property
    def is_latest(self) -> bool:
        return self._last is None

    @property
    def published_now(self) -> dict[str, str]:
        """The SHA-256 of each file that is published."""
        return self.seal.published if self.seal else self.revision.published

    @property
    def needs_review(self) -> bool:
        return self.seal.review if self.seal else self.revision.review

    def earlier(self) -> Iterator["Journal"]:
        """The revisions before this one that have not been pruned, the newest first."""
        journal = self
        while self.store.exists(commit_name(journal.first_commit - 1)):
            yield (journal := Journal(self.store, journal.first_commit - 1))

    def catch_up(self) -> None:
        """Reads the commits that another process has made since the last call."""
        if self.commits and not self.store.exists(self._next_name()):  # Cheaper than listing them all.
            return
        numbers = range(self._last or last_commit(self.store), self.commits, -1)
        found = []
        for number, content in zip(
            numbers, self.store.map(self._read_commit, numbers, small=True), strict=True
        ):
            found.append((commit := self._decode_commit(commit_name(number), content), content))
            if commit.revision:
                self.commits = number - 1
                break
        for commit, content in reversed(found):
            self._apply(commit, content)

    def commit(
        self,
        checkpoint: Checkpoint,
        lines: Mapping[Kind, Sequence[str]] = {},
        identity: Identity | None = None,
        reused: Reused | None = None,
        revision: Revision | None = None,
    ) -> None:
        segments = [self._write_segment(kind, each) for kind, each in lines.items() if each]
        self._create(Commit(FORMAT_VERSION, checkpoint, segments, identity, reused=reused, revision=revision))

    def commit_kept(self, checkpoint: Checkpoint, kept: Sequence[Kept]) -> None:
        """Adds complete records that lie in earlier revisions' segments."""
        segment = self._write_segment(
            "complete", [msgspec.json.encode(each).decode() + "\n" for each in kept]
        )
        segment.lines = sum(part.count for each in kept for part in each.ranges)
        segment.sources = {each.segment.name: each.segment.sha256 for each in kept}
        self._create(Commit(FORMAT_VERSION, checkpoint, [segment], reused=Reused(segment.lines)))

    def commit_kept_calls(self, checkpoint: Checkpoint, calls: dict[int, list[Segment]]) -> None:
        self._create(Commit(FORMAT_VERSION, checkpoint, kept_calls=calls))

    def call_logs(self) -> dict[int, list[Segment]]:
        """By revision, the segments of calls that this one has written or kept."""
        own = [each for each in (*self.replaced, *self.segments) if each.kind == "calls"]
        return self.kept_calls | ({self.revision.number: own} if own else {})

    def commit_seal(self, seal: Seal) -> None:
        assert self.checkpoint
        files = self.files | {name: sha256 for each in seal.segments for name, sha256 in each.files.items()}
        self._create(Commit(FORMAT_VERSION, self.checkpoint, seal=replace(seal, files=files)))

    def write_segments(self, kind: SealedKind, lines: Iterable[str]) -> Iterator[Segment]:
        return (self._write_segment(kind, batch) for batch in by_size(lines, SEGMENT_BYTES))

    def write_report(self, html: str) -> Segment:
        """A report shows megabytes of records, most of which the report of the revision before had too."""
        before = next(self.earlier(), None)
        segments = before.seal.segments if before and before.seal else []
        base = next((each.base or each for each in segments if each.kind == "report"), None)
        return self._write_segment("report", [html], base)

    def write_file(self, file: str, parts: Iterable[str]) -> list[Segment]:
        return [replace(each, file=file) for each in self.write_segments("file", chain([""], parts))]

    def sealed_contents(self, seal: Seal, kind: SealedKind, file: str = "") -> Iterator[bytes]:
        return (self.read(each) for each in seal.segments if (each.kind, each.file) == (kind, file))

    def count(self, kind: Kind) -> int:
        return sum(self._length(segment) for segment in self.segments if segment.kind == kind)

    def lines(self, kind: Kind, skip: int = 0) -> Iterator[bytes]:
        for content in self.contents(kind, skip):
            yield from content.splitlines(keepends=True)

    def contents(self, kind: Kind, skip: int = 0) -> Iterator[bytes]:
        """Yields blocks of lines after the first `skip`. A complete task's line is its latest record."""
        superseding = self.lines("superseding") if kind == "complete" else ()
        latest = {decode_record(line).position: line for line in superseding}
        segments = deque(each for each in self.segments if each.kind == kind)
        while segments and skip >= self._length(segments[0]):
            skip -= self._length(segments.popleft())
        for content, _ in self.store.map(self.sift, segments):
            if latest or skip:
                lines, skip = content.splitlines(keepends=True)[skip:], 0
                content = b"".join(
                    latest.get(decode_record(each).position, each) if latest else each for each in lines
                )
            yield content

    def sift(self, segment: Segment) -> tuple[bytes, bytes]:
        """The segment's lines that count, and those that have been withdrawn."""
        content = self.read(segment)
        if not (workers := self.withdrawn.get(segment.name)):
            return content, b""
        standing, withdrawn = bytearray(), bytearray()
        for line in content.splitlines(keepends=True):
            (withdrawn if decode_record(line).task_type in workers else standing).extend(line)
        return bytes(standing), bytes(withdrawn)

    def read(self, segment: Segment) -> bytes:
        """The segment's lines. In a revision that an update made, each record says who paid for it."""
        if segment.sources:
            return b"".join(map(self._rebuild, self.kept(segment)))
        content = self.stored(segment)
        if self.revision.update and segment.kind in ("complete", "failed", "superseding"):
            return marked(content, self.revision.number, superseding=segment.kind == "superseding")
        return content

    def kept(self, segment: Segment) -> list[Kept]:
        return msgspec.json.Decoder(Kept).decode_lines(self.stored(segment))

    def stored(self, segment: Segment) -> bytes:
        """The segment's lines as they were written."""
        try:
            content = self.store.read(segment.name)
        except FileNotFoundError:
            raise self._damaged(segment.name, "is missing") from None
        if hashlib.sha256(content).hexdigest() != segment.sha256:
            raise self._damaged(segment.name, "has been changed")
        if not segment.name.endswith(_COMPRESSED_SUFFIX):
            return content
        return zstd.decompress(content, self._dictionary(segment.base))

    def failures(self) -> Iterator[tuple[StoredRecord, bytes]]:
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

    def content_digest(self, *summaries: Segment) -> str:
        """Covers the run's fingerprint and every record and summary, so it changes only when they do."""
        parts = [segment.sha256 for segment in (*self.segments, *summaries) if segment.kind not in _LOGS]
        fingerprint = self.identity.fingerprint if self.identity else {}
        return hashlib.sha256(msgspec.json.encode([fingerprint, parts])).hexdigest()

    def _dictionary(self, base: Segment | None) -> "tuple[zstd.ZstdDict, int] | None":
        return zstd.ZstdDict(self.stored(base), is_raw=True).as_prefix if base else None

    def _rebuild(self, kept: Kept) -> bytes:
        content = b"".join(rebuilt(self.stored(kept.segment), kept.ranges))
        return marked(content, kept.revision, superseding=kept.segment.kind == "superseding")

    def _length(self, segment: Segment) -> int:
        if segment.name in self.withdrawn and segment.name not in self._lengths:
            self._lengths[segment.name] = self.sift(segment)[0].count(b"\n")
        return self._lengths.get(segment.name, segment.lines)

    def _withdraw(self, records: dict[Kind, list[str]]) -> None:
        self._lengths.clear()
        for kind, workers in records.items():
            for name in (each.name for each in self.segments if each.kind == kind):
                self.withdrawn[name] = {*self.withdrawn.get(name, ()), *workers}

    def _create(self, commit: Commit) -> None:
        content = msgspec.json.encode(commit)
        try:
            self.store.create(self._next_name(), content)
        except FileExistsError:
            raise Superseded from None
        self._apply(commit, content)

    def _next_name(self) -> str:
        return commit_name(self.commits + 1)

    def _write_segment(
        self, kind: Kind | SealedKind, lines: Sequence[str], base: Segment | None = None
    ) -> Segment:
        content, suffix = "".join(lines).encode(), ""
        if kind not in _UNCOMPRESSED:
            options = _LONG_RANGE if base else None
            content = zstd.compress(content, options=options, zstd_dict=self._dictionary(base))
            suffix = _COMPRESSED_SUFFIX
        sha256 = hashlib.sha256(content).hexdigest()
        # The hash in the name keeps a stale monitor from overwriting its successor's segment.
        name = f"{SEGMENTS}/{self.commits + 1:08}-{kind}-{sha256[:12]}.jsonl{suffix}"
        self.store.put(name, [content])
        return Segment(kind, name, len(lines), sha256, base=base)

    def _read_commit(self, number: int) -> bytes:
        try:
            return self.store.read(commit_name(number))
        except FileNotFoundError:
            raise self._damaged(commit_name(number), "is missing") from None

    def _decode_commit(self, name: str, content: bytes) -> Commit:
        try:
            if msgspec.json.decode(content, type=_FormatVersion).format_version > FORMAT_VERSION:
                raise OutputError(f"{self.store.root} was written by a newer SwarmRun; upgrade to open it")
            return msgspec.json.decode(content, type=Commit)
        except msgspec.DecodeError:
            raise self._damaged(name, "has been changed") from None

    def _apply(self, commit: Commit, content: bytes) -> None:
        if commit.revision:
            self._begin(commit.revision)
        sha256, self.digest = hashlib.sha256(content).hexdigest(), None
        if seal := commit.seal:
            for name, _ in sorted(self.files.items() - seal.files.items()):
                raise self._damaged(name, "has been changed")
            self.seal, self.digest, self.files = seal, f"sha256:{sha256}", dict(seal.files)
            self.published.update(seal.published.items())
        self.files[self._next_name()] = sha256
        for segment in commit.segments:
            self.files |= segment.files
        self.kept_calls |= commit.kept_calls
        self.files |= {each.name: each.sha256 for log in commit.kept_calls.values() for each in log}
        self.commits += 1
        if self.checkpoint and self.checkpoint.run_id != commit.checkpoint.run_id:
            # Another run took over a journal that had no results.
            self.replaced, self.segments = self.replaced + self.segments, []
            self.reuse_passes, self.plan = set(), ""
        self.checkpoint, self.identity = commit.checkpoint, commit.identity or self.identity
        if commit.identity:
            self._withdraw(commit.identity.withdrawn)
        self.segments += commit.segments
        if commit.reused:
            self.reused += commit.reused.tasks
            self.plan = commit.reused.plan or self.plan
            self.reuse_passes.update(filter(None, [commit.reused.finished_pass]))

    def _damaged(self, name: str, how: str) -> OutputError:
        return OutputError(f"the output {self.store.root} is damaged: {name} {how}; restore it from a copy")
