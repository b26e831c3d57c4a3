"""The monitor's main loop, one tick at a time."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from swarmrun.blackboard import Blackboard
from swarmrun.blackboard.code import share_code, withdraw_code
from swarmrun.blackboard.messages import BoardEvent, Cause, Snapshot
from swarmrun.blackboard.monitor_requests import CALL_LOOKUPS, MonitorRequests
from swarmrun.launch.config import RunConfig
from swarmrun.launch.updates import earlier_journals
from swarmrun_agent.monitor.session.poller import BoardPoller
from swarmrun_agent.monitor.session.rules import rules_for
from swarmrun_agent.monitor.session.startup import open_run
from swarmrun_agent.monitor.shared_calls.sharing import CallSharing, needs_sharing
from swarmrun_agent.monitor.status.reporter import Reporter
from swarmrun_agent.monitor.tasks.end_reasons import DEADLINE
from swarmrun_agent.monitor.tasks.ledger import Ledger

TICK_SECONDS, QUIET_SECONDS = 0.05, 0.25
GRACE_AFTER_DEADLINE_MS = 5 * 60 * 1000

T = TypeVar("T")


class Interrupted(Exception):
    """The monitor was told to stop."""


class Halted(Exception):
    """A fault or the deadline ended the run while the monitor waited for steps."""

    def __init__(self, cause: Cause) -> None:
        self.cause = cause


class Session:
    """Drives one run. Each tick posts the waiting steps, polls the blackboard and reports the status."""

    def __init__(self, config: RunConfig, board: Blackboard, stopping: asyncio.Event) -> None:
        self.config = config = config.with_code()
        self.board, self.rules, self.stopping = board, rules_for(config), stopping
        self.journal, self.index, identity, checkpoint, omitted = open_run(config)
        self.run_id = checkpoint.run_id
        earlier = earlier_journals(config, self.journal)
        self.ledger = Ledger(self.index, self.journal, earlier, retry_failed=config.retry_failed)
        tally = self.ledger.omissions.source("inputs")
        for kind, count, message in omitted.entries():
            tally.add(kind, message, count)
        self.poller = BoardPoller(board, self.ledger, checkpoint, epoch=self.journal.commits)
        if needs_sharing(config) or self.journal.count("sharing"):
            self.poller.sharing = CallSharing(
                config, self.index, self.ledger, self.poller.apply, self.poller.commit
            )
        self.reporter = Reporter(config, board, identity, self.ledger, self.index, self.run_id, self.journal)
        self._out_of_time_at: int | None = None
        self._lookups, self._had_lookups = MonitorRequests(board, CALL_LOOKUPS), False

    @property
    def snapshot(self) -> Snapshot:
        """The blackboard's state at the latest poll."""
        return self.poller.snapshot

    @property
    def is_open(self) -> bool:
        """Whether a client may still dispatch tasks."""
        return self.config.spec.open and not self.snapshot.closed

    @property
    def out_of_time(self) -> bool:
        """Whether a fault, or the end of the grace after the deadline, leaves no time for steps."""
        clock, halt = self.snapshot.clock, self.snapshot.halt
        if self.rules.deadline and clock >= self.rules.deadline:
            self._out_of_time_at = self._out_of_time_at or clock + GRACE_AFTER_DEADLINE_MS
        return bool(halt and halt.fatal) or clock > (self._out_of_time_at or clock)

    async def open(self) -> None:
        """Takes charge of the blackboard. The next tick reads the events that the journal lacks."""
        if self.config.handler_homes and self.config.code is not None:
            await share_code(self.board, self.config.code)
        await self.poller.open(self.rules)

    async def close(self) -> None:
        await self.poller.close()
        await withdraw_code(self.board)  # The next monitor may be given corrected code.

    def halt(self, cause: Cause) -> None:
        self.poller.orders.halt = cause

    def switch_topology(self, change: BoardEvent) -> None:
        self.rules.topology, self.poller.orders.switch = change.topology, change

    async def tick(self, *, hurry: bool = False) -> None:
        if self.stopping.is_set():
            raise Interrupted
        await asyncio.sleep(0)  # This lets coroutines that were just started ask for their steps.
        await self.ledger.steps.post(self.board)
        if not (hurry or self._had_lookups):
            await self._pause()
        # While tasks are replaying their calls, the next lookup ends the pause.
        lookups = await self._lookups.take(TICK_SECONDS if self._had_lookups and not hurry else 0)
        # Polling comes between the two, so the log has every call that was made before a lookup.
        await self.poller.catch_up()
        await self._lookups.answer(lookups, {"replies": self.ledger.calls.replies})
        self._had_lookups = bool(lookups)
        await self.poller.adjust_allowance()
        await self.reporter.progress(self.snapshot, self.rules)

    async def _pause(self) -> None:
        if self.config.spec.open:  # A client may be waiting, so any event ends the pause.
            quiet = self.is_open and not self.ledger.window.tasks
            await self.poller.wait_for_events(QUIET_SECONDS if quiet else TICK_SECONDS)
        else:
            await asyncio.sleep(TICK_SECONDS)

    async def tick_during(self, work: Coroutine[Any, Any, T]) -> T:
        """Keeps ticking while a coroutine awaits steps, and returns its result."""
        task = asyncio.create_task(work)
        try:
            while not task.done():
                if self.out_of_time:
                    halt, late = self.snapshot.halt, "it was not done five minutes after the deadline."
                    raise Halted(halt if halt and halt.fatal else Cause(DEADLINE, late))
                await self.tick()
            return task.result()
        finally:
            task.cancel()

    async def wait_for_tasks(self, grace: float) -> None:
        """Waits for the tasks in flight, and takes back those that are not done within `grace` seconds."""
        give_up_at = time.monotonic() + grace
        while self.snapshot.in_progress:
            if time.monotonic() > give_up_at:
                await self.board.evict([agent.name for agent in await self.board.registrations()], died=False)
            await self.tick()
