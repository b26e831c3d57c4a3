"""The run's own synthesis: what it has yet to read, what it reads early, and what it must do without."""

from collections.abc import Container
from itertools import islice, takewhile

from swarmrun.models import budget
from swarmrun.outputs.records import decode_record
from swarmrun.spec import Spec
from swarmrun_agent.monitor.session.session import Session
from swarmrun_agent.monitor.synthesis.citations import REMOVED, check_citations
from swarmrun_agent.monitor.synthesis.totals import Totals
from swarmrun_agent.monitor.synthesis.tree import SynthesisTree
from swarmrun_agent.monitor.tasks.end_reasons import BUDGET
from swarmrun_agent.monitor.tasks.omissions import SYNTHESIS_GAP
from swarmrun_agent.monitor.tasks.steps import StepFailed


def records_may_change(spec: Spec) -> bool:
    """Whether a record may be superseded, so that a part summarised early would be paid for again."""
    return bool(spec.swarms or spec.reviewed)


def explain(failure: StepFailed, session: Session) -> str:
    if failure.reason == BUDGET:
        return budget.describe(session.snapshot.shortfall, session.config.spec)
    return str(failure)


def describe_gap(name: str, missing: int, failure: StepFailed, session: Session) -> str:
    return (
        f"{name} lacks {missing:,} of the results. Another run pays only for what is missing. "
        f"{failure.reason}: {explain(failure, session)}"
    )


class Synthesizer:
    """Writes the run's synthesis from the records in the journal."""

    def __init__(self, session: Session) -> None:
        self._session, self._spec, self._ledger = session, session.config.spec, session.ledger
        self.tree = SynthesisTree(session.config, session.ledger.steps)
        # This many of the first records will not change any more. None means all of them.
        self._settled = 0 if records_may_change(self._spec) else None
        self._omitted = self._ledger.omissions.source("synthesis")

    def unread(self) -> int:
        """The bytes still to be read, by the journal. Notes count only where their records are settled."""
        tree, records = self.tree, self._ledger.buffer.lines("complete")
        settled = tree.unread(tree.lines(islice(records, self._settled)))
        return settled + sum(len(line.encode()) for line in tree.lines(records))

    async def condense(self, may_change: Container[int]) -> None:
        """Summarises the full parts before the first record whose position is in `may_change`."""
        if self._settled is not None:
            positions = (decode_record(each).position for each in self._ledger.buffer.lines("complete"))
            self._settled = sum(1 for _ in takewhile(lambda each: each not in may_change, positions))
        await self.tree.condense(
            self.tree.lines(islice(self._ledger.buffer.lines("complete"), self._settled))
        )

    async def write(self, totals: Totals) -> str:
        """Raises StepFailed if there is no text at all."""
        session, journal = self._session, self._session.journal
        try:
            text, missing, cause, has_short_totals = await self.tree.reduce(journal.lines("complete"), totals)
        except StepFailed as failure:
            self._omitted.add(
                SYNTHESIS_GAP, f"No synthesis was written: {failure.reason}", self._ledger.states.complete
            )
            raise
        if self._spec.syntheses[None].citations:
            text = check_citations(text, journal.lines("complete"), self._spec)
            why = "Addresses that were removed from the synthesis, since those pages were not read."
            self._omitted.add("citations", why, text.count(REMOVED))
        if has_short_totals:
            message = (
                "The synthesis saw only the commonest values of some fields. synthesis.md has the totals."
            )
            self._omitted.add("synthesisTotals", message)
        if cause:
            self._omitted.add(SYNTHESIS_GAP, describe_gap("The synthesis", missing, cause, session), missing)
            gap = f"This was written without {missing:,} of the results ({cause.reason})."
            text = f"**Incomplete.** {gap} The totals count them all.\n\n{text}"
        return text
