"""Keeps the ledger and the journal's checkpoint in step with the blackboard."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from swarmrun.blackboard import Blackboard, Evicted
from swarmrun.blackboard.client import EVENTS_PER_POLL
from swarmrun.blackboard.messages import (
    Account,
    Amount,
    BatchLedger,
    BoardEvent,
    Checkpoint,
    Hold,
    Orders,
    Rules,
    Snapshot,
)
from swarmrun_agent.monitor.session.allowance import Allowance, covering
from swarmrun_agent.monitor.shared_calls.sharing import CallSharing
from swarmrun_agent.monitor.tasks.ledger import Ledger


class BoardPoller:
    """Each poll sends the monitor's orders, and passes the new events to the ledger."""

    snapshot: Snapshot
    # The blackboard and the allowance know only of live calls. The public snapshot adds the batches' spend.
    _live: Snapshot

    def __init__(self, board: Blackboard, ledger: Ledger, checkpoint: Checkpoint, epoch: int) -> None:
        self._board, self._ledger, self._checkpoint, self._epoch = board, ledger, checkpoint, epoch
        # Each of these is called with every event, while the event still has its outcomes.
        self.listeners: list[Callable[[BoardEvent], None]] = []
        # These are called first, and see a pack as one task where the others see its rows.
        self.pack_listeners: list[Callable[[BoardEvent], None]] = []
        self.sharing: CallSharing | None = None
        # These go with the next poll.
        self.orders = Orders()
        self.has_polled = False
        self._poll_done = asyncio.Event()

    async def open(self, rules: Rules) -> None:
        """Takes charge of the blackboard, which is rebuilt from the checkpoint if it has lost its data."""
        with suppress(Evicted):  # The blackboard is empty.
            await self._salvage_calls()
        self._ledger.reopen(await self._board.open(self._epoch, rules, self._checkpoint))
        if self.sharing:
            self.sharing.reopen()
        self.orders = Orders()
        # It starts anew, since a rebuilt blackboard's losses are no sign of how fast the run spends.
        self._allowance, self._rules = Allowance(rules.cap), rules

    async def _salvage_calls(self) -> None:
        """An edit clears the board, which may have the only copy of a reply from just before a crash."""
        on_board, own = await self._board.run_ids(), self._checkpoint
        if on_board.run_id != own.run_id and on_board.lineage == own.first_run_id:
            events = await self._board.waiting_events()
            logged = [each for each in events if each.type in ("call:logged", "call:spare")]
            for lines in (lines for event in logged for lines in event.outcomes):
                self._ledger.calls.salvage(lines)
            if logged:
                self.commit()

    @property
    def has_batches(self) -> bool:
        return self._checkpoint.batches is not None

    def batch_ledger(self) -> BatchLedger:
        """It is a part of the checkpoint, so each commit stores it as it is then."""
        self._checkpoint.batches = self._checkpoint.batches or BatchLedger()
        return self._checkpoint.batches

    @property
    def live_accounts(self) -> list[Account]:
        return self._live.accounts

    def update_rules(self, rules: Rules) -> None:
        if rules != self._rules:
            self._rules = self.orders.rules = rules

    async def freeze(self) -> None:
        """Lowers the allowance to what is spent or reserved. It stays there until it is next adjusted."""
        self.orders.freeze = True
        await self.catch_up()
        self._checkpoint = replace(self._checkpoint, allowance=self.snapshot.allowance)

    async def wait_for_events(self, seconds: float) -> None:
        await self._board.wait_for_events(self._checkpoint.cursor, seconds)

    async def catch_up(self) -> None:
        while await self._poll() == EVENTS_PER_POLL:
            pass

    async def next_poll(self) -> None:
        """Waits, for a second at most, until another coroutine's poll has ended."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._poll_done.wait(), 1)

    def commit(self, allowance: Amount | None = None) -> None:
        checkpoint = replace(self._checkpoint, allowance=allowance or self._checkpoint.allowance)
        self._ledger.buffer.commit(checkpoint)
        self._checkpoint, self.orders.committed = checkpoint, checkpoint.cursor

    async def adjust_allowance(self) -> None:
        """The checkpoint must never allow less than the blackboard, which sets the order of the writes."""
        if batches := self._checkpoint.batches:
            self._allowance.leave_room(_total(batches.taken))
        self._allowance.note(self._live, now := time.monotonic())
        if raised := self._allowance.raised(self._live):
            self.commit(raised)
            self.orders.allowance = raised
            await self._poll()
        elif lowered := self._allowance.lowered(self._live, now):
            self.orders.allowance = lowered
            await self._poll()
            self.commit(covering(self._live))

    async def close(self) -> None:
        """Commits everything, with a checkpoint that allows no more than has been spent or reserved."""
        await self.freeze()
        self.commit()
        await self._poll()

    def apply(self, events: Iterable[BoardEvent]) -> None:
        for event in events:
            for listener in self.listeners:
                listener(event)
            self._ledger.events.record(event)
        if self.sharing:
            self.orders.growth += self.sharing.outcomes.take_growth()

    async def _poll(self) -> int:
        """Returns the number of events that it read."""
        ledger, orders, self.orders = self._ledger, self.orders, Orders()
        orders.exhausted, ledger.areas.exhausted = ledger.areas.exhausted, []
        self.snapshot, events = await self._board.poll(self._checkpoint.cursor, orders)
        self._live, ledger.clock = self.snapshot, self.snapshot.clock
        for _, event in events:
            for listener in self.pack_listeners:
                listener(event)
            self.apply(self.sharing.row_events(event) if self.sharing else [event])
        self._checkpoint = replace(
            self._checkpoint,
            version=self.snapshot.version,
            cursor=events[-1][0] if events else self._checkpoint.cursor,
            clock=self.snapshot.clock,
            unread=self.snapshot.unread,
            spent=self.snapshot.accounts,
        )
        if batches := self._checkpoint.batches:
            accounts = batches.added_to(self._live.accounts)
            self.snapshot = replace(self._live, accounts=accounts, spent=_total(accounts))
        if ledger.buffer.commit_due:
            self.commit()
        self.has_polled = True
        self._poll_done.set()
        self._poll_done = asyncio.Event()
        return len(events)


def _total(entries: Sequence[Account | Hold]) -> Amount:
    return Amount(sum(each.tokens for each in entries), sum(each.cost for each in entries))
