"""The monitor's hold on the blackboard: one tick reads what is new, commits it and reports the status."""

import asyncio
import time
import uuid

from msgspec.structs import replace

from swarmrun.blackboard import Blackboard
from swarmrun.blackboard.client import EVENTS_PER_POLL
from swarmrun.blackboard.messages import Amount, Cause, Checkpoint, Orders, Rules, Snapshot
from swarmrun.inputs import read_tasks
from swarmrun.launch import RunConfig
from swarmrun.outputs.journal import Journal
from swarmrun.outputs.store import Store
from swarmrun.spec.base import seconds
from swarmrun_agent.monitor import budget
from swarmrun_agent.monitor.ended import honour_decision, keep_ending
from swarmrun_agent.monitor.identity import identify
from swarmrun_agent.monitor.index import TaskIndex
from swarmrun_agent.monitor.ledger import Ledger
from swarmrun_agent.monitor.reporter import Reporter

TICK_SECONDS = 0.05


class Interrupted(Exception):
    """The monitor was told to stop."""


def rules_for(config: RunConfig) -> Rules:
    spec = config.spec
    return Rules(
        max_agents=spec.agents.max,
        max_abandons=spec.agents.max_abandons,
        cap=budget.cap(spec),
        max_in_flight={model.name: model.max_in_flight for model in spec.models if model.max_in_flight},
        synthesis=budget.synthesis_share(config),
        deadline=max(1, int(1000 * seconds(spec.termination.deadline))) if spec.termination.deadline else 0,
    )


class Session:
    snapshot: Snapshot

    def __init__(self, config: RunConfig, board: Blackboard, stopping: asyncio.Event) -> None:
        """Reads the inputs and the output, and fences out any earlier monitor."""
        self.board, self.rules = board, rules_for(config)
        self.config, self.stopping = config, stopping
        self.journal = journal = Journal(Store(config.output))
        honour_decision(config, journal)
        self.index = TaskIndex(config.scratch, read_tasks(config.spec, config.home, config.input_homes))
        identity = identify(config, self.index, journal)
        keep_ending(config, journal, identity)
        self._checkpoint = journal.checkpoint or Checkpoint(uuid.uuid4().hex)
        if journal.identity and journal.identity.fingerprint != identity.fingerprint:
            # The earlier manifest's tasks must leave the board. Only its spend carries over.
            self._checkpoint = replace(self._checkpoint, run_id=uuid.uuid4().hex, clock=0, unread=0)
        journal.commit(self._checkpoint, identity=identity)
        self._epoch = journal.commits
        self.ledger = Ledger(self.index, journal, retry_failed=config.retry_failed)
        self.reporter = Reporter(config, board, identity, self.ledger)
        self._orders = Orders()

    async def open(self) -> None:
        """Take charge of the board, and catch up with all that it has to tell."""
        self.ledger.reopen(await self.board.open(self._epoch, self.rules, self._checkpoint))
        self._orders = Orders()
        await self._catch_up()

    def halt(self, cause: Cause) -> None:
        self._orders.halt = cause

    async def tick(self, *, hurry: bool = False) -> None:
        if self.stopping.is_set():
            raise Interrupted
        if not hurry:
            await asyncio.sleep(TICK_SECONDS)
        await self._catch_up()
        if allowance := budget.raised_allowance(self.rules.cap, self.snapshot):
            self.commit(allowance)
            self._orders.allowance = allowance
            await self._poll()
        await self.reporter.progress(self.snapshot)

    def commit(self, allowance: Amount | None = None) -> None:
        checkpoint = replace(self._checkpoint, allowance=allowance or self._checkpoint.allowance)
        self.ledger.commit(checkpoint)
        self._checkpoint, self._orders.committed = checkpoint, checkpoint.cursor

    async def close(self) -> None:
        """Commit everything, with a checkpoint that allows no more than has been spent or reserved."""
        self._orders.freeze = True
        await self._catch_up()
        self.commit(self.snapshot.allowance)
        await self._poll()

    async def recall_agents(self, grace: float) -> None:
        """Wait for the tasks in flight, and take back those that are not done in time."""
        give_up_at = time.monotonic() + grace
        while self.snapshot.in_progress:
            if time.monotonic() > give_up_at:
                await self.board.evict([seat.name for seat in await self.board.seats()], died=False)
            await self.tick()

    async def _catch_up(self) -> None:
        while await self._poll() == EVENTS_PER_POLL:
            pass

    async def _poll(self) -> int:
        orders, self._orders = self._orders, Orders()
        self.snapshot, events = await self.board.poll(self._checkpoint.cursor, orders)
        for _, event in events:
            self.ledger.absorb(event)
        self._checkpoint = replace(
            self._checkpoint,
            version=self.snapshot.version,
            cursor=events[-1][0] if events else self._checkpoint.cursor,
            clock=self.snapshot.clock,
            unread=self.snapshot.unread,
            spent=self.snapshot.accounts,
        )
        if self.ledger.commit_due:
            self.commit()
        return len(events)
