"""At a run's end: from the journal to the folders that hold exactly one record for each task."""

from collections import Counter
from collections.abc import Iterator

from swarmrun.blackboard.messages import Cause
from swarmrun.outputs import layout
from swarmrun.outputs.journal import Journal
from swarmrun.outputs.published import publish_records
from swarmrun.outputs.records import Outcome, TaskError, record_line, stamp
from swarmrun.spec.status import AuditStatus, FailureSample, SynthesisStatus, clip
from swarmrun_agent.monitor.index import TaskIndex
from swarmrun_agent.monitor.ledger import OPEN, Ledger

# These keep the status under 64 KiB, even if every character has to be escaped.
_FIRST_FAILURES, _FAILURE_CHARS, _FAILURE_REASONS, _SYNTHESIS_CHARS = 5, 250, 20, 4000


def publish_outcomes(journal: Journal, index: TaskIndex, ledger: Ledger, end: Cause) -> AuditStatus:
    audit = AuditStatus(digest=journal.digest(), uri=layout.AUDIT + "/")
    reasons: Counter[str] = Counter()

    def failed() -> Iterator[bytes]:
        for record, line in journal.failures():
            # A task that was to be retried, but was not reached, is still a failed one.
            ledger.keep_failed(record.position)
            assert record.error
            reasons[record.error.reason] += 1
            if len(audit.first_failures) < _FIRST_FAILURES:
                task_id, message = (
                    clip(each, _FAILURE_CHARS) for each in (record.task_id, record.error.message)
                )
                audit.first_failures.append(
                    FailureSample(task_id=task_id, reason=record.error.reason, message=message)
                )
            yield line

    def unfinished() -> Iterator[bytes]:
        outcome, nobody = Outcome("unfinished", error=TaskError(end.reason, end.message)).json(), stamp()
        for entry in index.entries() if ledger.unsettled else ():
            if ledger.states[entry.position] == OPEN:
                yield record_line(entry.json, outcome, nobody).encode()

    publish_records(journal.store, layout.RESULTS, journal.contents("complete"))
    publish_records(journal.store, layout.FAILED, failed())
    publish_records(journal.store, layout.UNFINISHED, unfinished())
    audit.failure_reasons = dict(reasons.most_common(_FAILURE_REASONS))
    return audit


def publish_synthesis(journal: Journal, text: str | None, totals: str) -> SynthesisStatus:
    page = (f"{text}\n\n" if text else "") + f"## Totals\n\n{totals}"
    journal.store.put(layout.SYNTHESIS, [page.encode()])
    return SynthesisStatus(text=clip(text or totals, _SYNTHESIS_CHARS), uri=layout.SYNTHESIS)
