"""Builds the run's status, and puts it on the blackboard and in summary.json."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from swarmrun.blackboard import Blackboard
from swarmrun.blackboard.messages import Account, Cause, Registration, Rules, Snapshot, Usage
from swarmrun.common.money import NANODOLLARS
from swarmrun.common.text import clip
from swarmrun.common.times import timestamp
from swarmrun.launch.config import RunConfig
from swarmrun.launch.pools import ANY
from swarmrun.outputs.journal import Identity, Journal
from swarmrun.outputs.published import read_summary, write_summary
from swarmrun.spec import Phase, Status
from swarmrun.spec.batches import BatchesStatus
from swarmrun.spec.cascades import CascadeStatus
from swarmrun.spec.status import (
    Pool,
    RevisionStatus,
    Spend,
    StageStatus,
    SwarmStatus,
    UsageStatus,
    WorkerSpend,
)
from swarmrun_agent.monitor.status.progress import Gauge, limit_on
from swarmrun_agent.monitor.tasks.index import TaskIndex
from swarmrun_agent.monitor.tasks.ledger import Ledger

REPORT_SECONDS = 0.5
MAX_BREAKDOWN = 32


class BatchReporter(Protocol):
    """The part of the status that only a run with batches has."""

    def status(self, *, has_ended: bool) -> BatchesStatus: ...

    def wait(self) -> Cause | None: ...


class Reporter:
    """Builds the status from the ledger and the blackboard's snapshot."""

    def __init__(
        self,
        config: RunConfig,
        board: Blackboard,
        identity: Identity,
        ledger: Ledger,
        index: TaskIndex,
        run_id: str,
        journal: Journal,
    ) -> None:
        self._config, self._board, self._identity, self._ledger = config, board, identity, ledger
        self._store, self._gauge = config.output_store(), Gauge(index, ledger)
        self._run_id, self._journal = run_id, journal
        self.status = read_summary(self._store) or Status()
        self.phase = Phase.RUNNING
        self.saw_agents = False
        # Whether the run is waiting for agents, or for a model server.
        self.held_up = True
        self.swarm: Callable[[], SwarmStatus] | None = None
        self.stages: Callable[[], list[StageStatus]] = list
        self.batches: BatchReporter | None = None
        self.cascades: Callable[[], list[CascadeStatus]] | None = None
        self._reported_at = 0.0

    async def progress(self, snapshot: Snapshot, rules: Rules, *, at_once: bool = False) -> None:
        if not at_once and time.monotonic() - self._reported_at < REPORT_SECONDS:
            return
        self._reported_at = time.monotonic()
        registrations = await self._board.registrations()
        self.saw_agents |= bool(registrations)
        notice = next((each.notice for each in registrations if each.notice), None)
        cause = notice or Cause("Working" if registrations else "WaitingForAgents")
        cause = (self.batches and self.batches.wait()) or cause
        self.held_up = cause.reason != "Working"
        status = self.build(self.phase, cause, snapshot)
        status.agents, status.pools = len(registrations), self._pools(registrations, snapshot)
        limit = limit_on(self._config.spec, rules, status, snapshot, notice)
        status.progress = self._gauge.read(limit, snapshot, await self._board.abandons())
        self.save(status)
        await self._board.publish_status(self.status)

    def build(self, phase: Phase, cause: Cause, snapshot: Snapshot) -> Status:
        return Status(
            phase=phase,
            reason=cause.reason,
            message=clip(cause.message),
            observed_generation=self._config.generation,
            tasks=self._ledger.counts(snapshot),
            swarm=self.swarm() if self.swarm else None,
            stages=self.stages(),
            batches=self.batches.status(has_ended=phase.at_rest) if self.batches else None,
            cascades=self.cascades() if self.cascades else None,
            usage=_usage(snapshot.accounts),
            savings=self._ledger.savings.listed(snapshot.accounts),
            revision=_revision(self._journal, snapshot.accounts),
            omissions=self._ledger.omissions.listed(),
            run_id=self._run_id,
            started_at=self._identity.started_at,
        )

    def _pools(self, registrations: list[Registration], snapshot: Snapshot) -> list[Pool]:
        spec = self._config.spec
        if spec.strategy == "balanced" and not snapshot.requested:
            return []
        backlog, agents = self._ledger.backlog(), Counter(each.pool for each in registrations)
        pools = (
            Pool(
                worker=name,
                backlog=backlog[name],
                agents=agents[name],
                requested=snapshot.requested.get(name, 0),
            )
            for name in (ANY, *(worker.name for worker in spec.workers))
        )
        return [pool for pool in pools if pool.backlog or pool.agents or pool.requested]

    def save(self, status: Status) -> None:
        status = status.with_conditions(self.status, timestamp())
        if status != self.status:
            write_summary(self._store, status)
            self.status = status


def _revision(journal: Journal, accounts: list[Account]) -> RevisionStatus | None:
    if not (journal.revision.update or journal.plan):
        return None
    total = Usage().add(journal.revision.spent_before)
    for account in accounts:
        total.add(account)
    return RevisionStatus(number=journal.revision.number, plan=journal.plan, usage=Spend(**_spend(total)))


def _usage(accounts: list[Account]) -> UsageStatus:
    total = Usage()
    for account in accounts:
        total.add(account)
    largest = sorted(accounts, key=lambda each: (-each.cost, -each.tokens, each.worker, each.tier))
    return UsageStatus(
        **_spend(total),
        breakdown=[
            WorkerSpend(
                worker=each.worker,
                model=each.tier,
                **_spend(each),
                input_tokens=each.input,
                cached_tokens=each.cached,
                reasoning_tokens=each.reasoning,
                output_tokens=each.output,
            )
            for each in largest[:MAX_BREAKDOWN]
            if each.tokens or each.cost
        ],
    )


def _spend(usage: Usage) -> dict[str, Any]:
    """The fields of Spend, which every kind of usage in the status has."""
    return {
        "tokens": usage.tokens,
        "usd": usage.cost / NANODOLLARS,
        "calls": usage.calls,
        "estimated_tokens": usage.estimated,
        "estimated_usd": usage.estimated_cost / NANODOLLARS,
    }
