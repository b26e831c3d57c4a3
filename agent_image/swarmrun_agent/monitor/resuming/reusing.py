"""Before any task is posted, those that earlier records answer go straight into the journal.

The records of this output's earlier revisions are kept by reference. Those of another output are copied.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import msgspec

from swarmrun.blackboard.messages import Checkpoint
from swarmrun.common.hashing import digest
from swarmrun.common.text import as_text
from swarmrun.common.times import timestamp
from swarmrun.common.urls import without_secrets
from swarmrun.launch.config import RunConfig
from swarmrun.launch.plan import describe_plan
from swarmrun.launch.reuse import Search, has_reused, require_approval, reused_journal, searching
from swarmrun.launch.updates import earlier_journals
from swarmrun.outputs.journal import (
    SEGMENT_BYTES,
    Identity,
    Journal,
    Kept,
    Reused,
    Revision,
    Segment,
    by_size,
)
from swarmrun.outputs.matching import Matches, Origin
from swarmrun.outputs.published import write_summary
from swarmrun.outputs.records import (
    KEPT_FIELDS,
    Outcome,
    StoredRecord,
    decode_fields,
    joined,
    record_line,
    stamp,
)
from swarmrun.spec import Status
from swarmrun_agent.monitor.tasks.index import TaskIndex


class _Settled(msgspec.Struct, rename="camel", gc=False):
    position: int
    reused_from: dict[str, str] | None = None


def begin(
    config: RunConfig,
    index: TaskIndex,
    journal: Journal,
    identity: Identity,
    earlier: Identity | None,
    checkpoint: Checkpoint,
    revision: Revision | None,
) -> None:
    """Commits the run's identity, which fences out earlier monitors, and then what it can keep or reuse."""
    # Once a pass is done the earlier output is not needed again, and may go.
    this_pass = _pass(config, identity)
    stored = journal.identity if earlier and earlier.fingerprint == identity.fingerprint else None
    if not revision and _pass(config, stored or identity) in journal.reuse_passes:
        journal.commit(checkpoint, identity=identity, reused=Reused(0, this_pass))
        return
    # Copies that the revision before has made are kept from there, so that none is handed out twice.
    before = journal if revision else next(journal.earlier(), None)
    is_fresh = (revision or journal.revision).fresh
    reuses = config.spec.reuse and not is_fresh and not (before and has_reused(config, before))
    reused = [reused_journal(config)] if reuses else []
    journal.commit(checkpoint, identity=identity, revision=revision)
    if journal.first_commit == journal.commits > 1:  # The summary is still that of the revision before.
        write_summary(journal.store, Status(reason="ReadingInputs", observed_generation=config.generation))
    sources = chain(_earlier_revisions(config, journal), reused)
    if not (first := next(sources, None)):
        return
    with _searching(config, index, journal) as search:
        search.through(chain([first], sources))
        _commit_found(config, index, journal, checkpoint, search.matches, reused)
        journal.commit(checkpoint, reused=Reused(0, this_pass, describe_plan(config, search)))


def _pass(config: RunConfig, identity: Identity) -> str:
    return digest([config.spec.reuse and config.spec.reuse.as_json(), identity.fingerprint, identity.tasks])


def _earlier_revisions(config: RunConfig, journal: Journal) -> Iterator[Journal]:
    """Only a folder's first revision copies from the folders before it, and later ones keep its copies."""
    for each in earlier_journals(config, journal):
        if each.store is not journal.store:
            if journal.first_commit > 1:
                return
            require_approval(config, each)
        yield each


@contextmanager
def _searching(config: RunConfig, index: TaskIndex, journal: Journal) -> Iterator[Search]:
    """A pass that was interrupted, or a raised limit, finds some tasks done and their records used up."""
    done, copied = bytearray(index.inputs), set()
    for record in chain.from_iterable(
        map(msgspec.json.Decoder(_Settled).decode_lines, journal.contents("complete"))
    ):
        if record.position < index.inputs:
            done[record.position] = True
        if record.reused_from:
            copied.add(record.reused_from["taskId"])
    tasks = (task for task in index.wanted() if not done[task[0]])
    with searching(
        config, tasks, failed_only=journal.revision.failed_only, inputs=index.fingerprint
    ) as search:
        search.matches.exclude(journal, copied)
        search.done = done.count(True)
        yield search


def _commit_found(
    config: RunConfig,
    index: TaskIndex,
    journal: Journal,
    checkpoint: Checkpoint,
    matches: Matches,
    reused: list[Journal],
) -> None:
    references: list[Kept] = []
    kept_calls: dict[int, list[Segment]] = {}
    size = 0
    for origin in matches.origins():
        if origin.journal.store is not journal.store:
            reuse = config.spec.reuse if origin.journal in reused else None
            source = without_secrets(reuse.uri if reuse else str(origin.journal.store.root))
            for lines in by_size(_copies(index, matches, origin, source), SEGMENT_BYTES):
                journal.commit(checkpoint, {"complete": lines}, reused=Reused(len(lines)))
            continue
        # A segment's references are read all at once, so they stand for a bounded amount of records.
        if references and size + origin.size > SEGMENT_BYTES:
            journal.commit_kept(checkpoint, references)
            references, size = [], 0
        references.append(kept := matches.reference(origin))
        if kept.revision not in kept_calls:
            kept_calls[kept.revision] = origin.journal.call_logs().get(kept.revision, [])
        size += origin.size
    if references:
        journal.commit_kept(checkpoint, references)
    if any(kept_calls.values()):
        journal.commit_kept_calls(checkpoint, kept_calls)


def _copies(index: TaskIndex, matches: Matches, origin: Origin, source: str) -> Iterator[str]:
    nobody = stamp(None, timestamp())
    for position, record in matches.records(origin):
        ending = joined(nobody, as_text(_provenance(record, source)))
        reused = record_line(index.entry(position).json, Outcome("complete", record.result).json(), ending)
        yield index.with_input_warnings(position, reused)


def _provenance(record: StoredRecord, source: str) -> dict[str, object]:
    fields: dict[str, object] = {"reusedFrom": {"output": source, "taskId": record.task_id}}
    if record.consensus:
        fields["consensus"] = proceedings = decode_fields(record.consensus)
        proceedings.pop("certificate", None)  # Only the earlier output has the keys that signed it.
    if record.corrections:
        fields["corrections"] = record.corrections
    if record.answered_by:
        fields["answeredBy"] = record.answered_by
    if record.cascade_score is not None:
        fields["cascadeScore"] = record.cascade_score
    if record.warnings:
        fields["warnings"] = record.warnings
    return fields | {name: value for name in KEPT_FIELDS if (value := getattr(record, name))}
