"""The course of a run: work, synthesis, publication. It can be started again from the top at any point."""

import math
import time

from swarmrun.blackboard.messages import Cause
from swarmrun.spec import Phase, Spec, Status
from swarmrun.spec.base import seconds
from swarmrun_agent.monitor import budget, termination
from swarmrun_agent.monitor.loader import Loader
from swarmrun_agent.monitor.publishing import finish, review_failures, unfinished
from swarmrun_agent.monitor.session import Session
from swarmrun_agent.monitor.totals import totals
from swarmrun_agent.monitor.tree import SynthesisFailed, Tree

# How long calls in flight, which are paid for, may go on after a deadline or a fault.
GRACE_SECONDS = 10.0


async def conduct(spec: Spec, session: Session) -> Status:
    ledger, reporter, synthesis = session.ledger, session.reporter, spec.synthesis
    text = fault = None
    try:
        end = await _work(spec, session)
        while (
            synthesis and end.reason == termination.BUDGET and await Tree(spec, synthesis, session).condense()
        ):
            end = await _work(spec, session)
    except SynthesisFailed as failure:
        fault = failure.cause

    tasks = reporter.build(Phase.RUNNING, end, session.snapshot).tasks
    counted = totals(session.journal.lines("complete"), tasks, name_workers=len(spec.workers) > 1)
    if synthesis and ledger.complete and not end.fatal and not fault:
        reporter.phase = Phase.SYNTHESIZING
        try:
            text = await Tree(spec, synthesis, session).reduce(counted)
        except SynthesisFailed as failure:
            fault = failure.cause
    if fault:
        session.halt(Cause(fault.reason, fault.message, fatal=True))
        await session.tick()
        await session.recall_agents(GRACE_SECONDS)

    await session.close()
    audit = review_failures(session.journal, ledger)
    tasks = reporter.build(Phase.RUNNING, end, session.snapshot).tasks
    status = reporter.build(*termination.verdict(end, tasks, fault), session.snapshot)
    status.audit = audit
    return finish(
        session.config, session.journal, status, unfinished(session.index, ledger, end), text, counted
    )


async def _work(spec: Spec, session: Session) -> Cause:
    """Feed the board until a termination rule fires, and commit the records. Returns that rule."""
    await session.open()
    ledger, reporter = session.ledger, session.reporter
    reporter.phase = Phase.RUNNING
    loader = Loader(spec, session.index, ledger, session.board)
    give_up_at = time.monotonic() + seconds(spec.termination.startup_deadline)
    while True:
        loading = not loader.done and loader.has_room and not session.snapshot.halt
        if loading:
            await loader.post_batch()
        await session.tick(hurry=loading)
        if halt := session.snapshot.halt:
            await session.recall_agents(
                GRACE_SECONDS if halt.fatal or halt.reason == termination.DEADLINE else math.inf
            )
        elif not reporter.saw_agents and time.monotonic() > give_up_at:
            session.halt(Cause("NoAgents", "No agent started within the start-up deadline.", fatal=True))
        elif cause := termination.hopeless(ledger.newly_complete, ledger.newly_failed):
            session.halt(cause)
        snapshot = session.snapshot
        drained = loader.done and not ledger.on_board
        if end := termination.ending(
            snapshot.halt, unsettled=ledger.unsettled, drained=drained, in_progress=snapshot.in_progress
        ):
            session.commit()
            if end.reason == termination.BUDGET:
                return Cause(end.reason, budget.describe(snapshot.shortfall, spec))
            return end
