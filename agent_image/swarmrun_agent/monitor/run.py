"""The stages of a run: work, synthesis, publication. It can be started again from the top at any point."""

import math
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

from swarmrun.blackboard.messages import BoardEvent, Cause
from swarmrun.common.times import seconds
from swarmrun.models import budget
from swarmrun.spec import Phase, Spec, Status
from swarmrun.workers.reports import write_reports
from swarmrun_agent.monitor.ending import termination
from swarmrun_agent.monitor.ending.evaluation import evaluate
from swarmrun_agent.monitor.ending.publishing import finish, review_failures, unfinished
from swarmrun_agent.monitor.plugins.registry import Plugins
from swarmrun_agent.monitor.session.session import Halted, Session
from swarmrun_agent.monitor.synthesis.synthesizer import Synthesizer, explain
from swarmrun_agent.monitor.synthesis.totals import Totals
from swarmrun_agent.monitor.tasks.end_reasons import BUDGET, CONVERGED, DEADLINE
from swarmrun_agent.monitor.tasks.loader import Loader
from swarmrun_agent.monitor.tasks.steps import StepFailed

if TYPE_CHECKING:
    from swarmrun_agent.monitor.batches.batches import Batches

# How long calls in flight, which are paid for, may go on once the run is out of time or has met a fault.
GRACE_SECONDS = 10.0


async def run_to_end(spec: Spec, session: Session) -> Status:
    ledger, reporter, journal = session.ledger, session.reporter, session.journal
    text = fault = None
    synthesizer = Synthesizer(session) if spec.synthesis else None
    steps_done = ledger.steps.done
    end, plugins = await _work(spec, session, synthesizer, again=False)
    try:
        while synthesizer and end.reason == BUDGET:
            await session.tick_during(synthesizer.condense(plugins.may_change))
            if ledger.steps.done == steps_done:  # No share has come free, even as the budget ran out.
                break
            steps_done = ledger.steps.done
            end, plugins = await _work(spec, session, synthesizer, again=True)
    except Halted as failure:
        fault = _cause(failure, session)

    tasks = ledger.counts(session.snapshot)
    reported = {worker.name for worker in spec.workers if worker.has_report}  # A report replaces the totals.
    totals = Totals(
        journal.contents("complete"), tasks, name_workers=len(spec.workers) > 1, left_out=reported
    )
    if totals.uncounted:
        message = f"Result fields that the totals do not count, such as {min(totals.uncounted)}."
        ledger.omissions.source("totals").add("totals", message, len(totals.uncounted))
    if synthesizer and tasks.complete and not end.fatal and not fault:
        reporter.phase = Phase.SYNTHESIZING
        try:
            text = await session.tick_during(synthesizer.write(totals))
        except (StepFailed, Halted) as failure:
            fault = _cause(failure, session)
    if fault:
        session.halt(Cause(fault.reason, fault.message, fatal=True))
        await session.tick()
        await session.wait_for_tasks(GRACE_SECONDS)

    await session.board.announce(BoardEvent("stopped", reason=end.reason))
    await session.close()
    reports = write_reports(session.config.spec, session.config, journal)
    fault = fault or reports.fault
    scores = evaluate(spec, journal, reports, ledger.omissions.source("expected"))
    audit = review_failures(journal, ledger)
    tasks = ledger.counts(session.snapshot)
    verdict = termination.verdict(end, tasks, audit.failure_reasons, fault, ledger.omissions.listed())
    status = reporter.build(*verdict, session.snapshot)
    status.audit, status.evaluation = audit, scores
    return finish(
        session.config, journal, status, unfinished(session.index, ledger, end), text, totals.text(), reports
    )


async def _work(
    spec: Spec, session: Session, synthesizer: Synthesizer | None, *, again: bool
) -> tuple[Cause, Plugins]:
    """Work until a termination rule fires, and commit the records. Returns that rule, and the plug-ins."""
    await session.open()
    session.reporter.phase = Phase.RUNNING
    plugins = Plugins(session, synthesizer.tree if synthesizer else None)
    async with _batches(spec, session) as batches:
        with plugins.attached():
            if again:
                plugins.keep_earlier_results()
            await session.tick(hurry=True)
            await plugins.catch_up()
            # The board's count knows nothing of reused results, or of an edit to the synthesis.
            unread = synthesizer.unread() if synthesizer else 0
            session.poller.orders.growth += unread - session.snapshot.unread
            end = await _feed(spec, session, plugins, batches)
            if end.reason == BUDGET:
                end = Cause(end.reason, _shortage(spec, session, batches))
            if batches:
                await batches.end(end)
            if not end.fatal:
                await plugins.conclude_cascades()
            await plugins.conclude_child_swarms()
    session.poller.commit()
    return end, plugins


def _batches(spec: Spec, session: Session) -> "AbstractAsyncContextManager[Batches | None]":
    """Only a run with batches has its monitor load an HTTP client."""
    if not (session.poller.has_batches or any(model.batch for model in spec.models)):
        return nullcontext()
    from swarmrun_agent.monitor.batches.batches import following_batches

    return following_batches(session)


async def _feed(spec: Spec, session: Session, plugins: Plugins, batches: "Batches | None") -> Cause:
    ledger = session.ledger
    loader = Loader(spec, session.index, ledger, session.board, session.poller.sharing)
    give_up_at = time.monotonic() + seconds(spec.termination.startup_deadline)

    def is_drained() -> bool:
        has_posted_all = loader.done or ledger.window.is_paused
        return has_posted_all and not ledger.window.tasks and not (batches and batches.is_busy)

    while True:
        fault = await batches.advance(has_posted_all=loader.done) if batches else None
        if is_drained():
            _halve_refused_pack(session, batches)
        ledger.window.is_drained = is_drained()
        stop = (
            fault
            or plugins.advance()
            or termination.hopeless(ledger.events.newly_complete, ledger.events.newly_failed)
        )
        if not session.reporter.saw_agents and time.monotonic() > give_up_at:
            stop = Cause("NoAgents", "No agent started within the start-up deadline.", fatal=True)
        if stop:
            session.halt(stop)
        await session.tick(hurry=not stop and not session.snapshot.halt and await loader.post_batch())
        if halt := session.snapshot.halt:
            hurried = halt.fatal or halt.reason in (DEADLINE, CONVERGED)
            await session.wait_for_tasks(GRACE_SECONDS if hurried else math.inf)
            plugins.admit_scheduled_tasks()
        elif plugins.busy or (session.is_open and not ledger.states.unsettled):
            continue
        if end := termination.ending(
            session.snapshot.halt,
            unsettled=ledger.states.unsettled,
            drained=ledger.window.is_drained and is_drained(),
            in_progress=session.snapshot.in_progress,
        ):
            return end


def _halve_refused_pack(session: Session, batches: "Batches | None") -> None:
    """A pack reserves far more than it costs, so it may not fit in a budget that would finish the run."""
    sharing, states, accounts = session.poller.sharing, session.ledger.states, session.snapshot.accounts
    if not sharing or not budget.may_finish(session.rules.cap, accounts, states.complete, states.unsettled):
        return
    if (key := sharing.halve_parked_pack()) and batches:
        batches.forget(key)


def _shortage(spec: Spec, session: Session, batches: "Batches | None") -> str:
    shortfall = (batches.shortfall if batches else None) or session.snapshot.shortfall
    if session.ledger.window.inputs_allowed is not None and not shortfall:
        return "What is left of the budget may not take another row through every stage. Raise it to go on."
    return budget.describe(shortfall, spec)


def _cause(failure: StepFailed | Halted, session: Session) -> Cause:
    if isinstance(failure, Halted):
        return failure.cause
    return Cause(failure.reason, explain(failure, session))
