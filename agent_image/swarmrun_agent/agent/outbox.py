"""What an agent has to tell the blackboard, gathered so that one exchange carries it all."""

import asyncio
from collections import deque

from swarmrun.blackboard.messages import (
    MAX_BATCH,
    Ask,
    Cause,
    Exchange,
    Hold,
    Release,
    Settlement,
    Usage,
    Verdict,
)
from swarmrun_agent.failures import Stopped

_Waiter = tuple[Ask, asyncio.Future[bool]]


class Outbox:
    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.fault: Cause | None = None
        self.closed = False
        self._releases: dict[tuple[str, str], Release] = {}
        self._settlements: list[Settlement] = []
        self._growth = 0
        self._asks: deque[_Waiter] = deque()
        self._asked: list[_Waiter] = []

    @property
    def has_news(self) -> bool:
        return bool(self._releases or self._settlements or self.fault)

    @property
    def has_asks(self) -> bool:
        return bool(self._asks)

    async def reserve(self, ask: Ask, *, first: bool) -> None:
        """Returns once the blackboard has set the amount aside. Raises Stopped if it will not."""
        if self.closed:
            raise Stopped
        granted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        (self._asks.appendleft if first else self._asks.append)((ask, granted))
        self.changed.set()
        try:
            if not await granted:
                raise Stopped
        except asyncio.CancelledError:
            if not granted.cancelled() and granted.result():
                self.release(ask, Usage())
            raise

    def release(self, ask: Ask, usage: Usage) -> None:
        account = ask.worker, ask.tier
        if not (release := self._releases.get(account)):
            release = self._releases[account] = Release(Hold(*account), Usage())
        hold = release.hold
        hold.calls += 1
        hold.tokens += ask.tokens
        hold.cost += ask.cost
        hold.growth += ask.growth
        release.usage.add(usage)
        self.changed.set()

    def settle(self, settlement: Settlement, growth: int = 0) -> None:
        self._settlements.append(settlement)
        self._growth += growth
        self.changed.set()

    def close(self) -> None:
        """From now on no call may start."""
        self.closed = True
        while self._asks:
            _resolve(self._asks.popleft()[1], False)

    def pack(self, exchange: Exchange) -> None:
        self.changed.clear()
        exchange.releases, self._releases = list(self._releases.values()), {}
        exchange.growth, self._growth = self._growth, 0
        exchange.fault, self.fault = self.fault, None
        exchange.settlements = self._settlements[:MAX_BATCH]
        del self._settlements[:MAX_BATCH]
        self._asked = [self._asks.popleft() for _ in range(min(MAX_BATCH, len(self._asks)))]
        exchange.asks = [ask for ask, _ in self._asked]
        if self._settlements:
            self.changed.set()

    def apply(self, verdicts: list[int]) -> None:
        """Pass on the answers to the asks that were packed last."""
        waiting = []
        for (ask, granted), verdict in zip(self._asked, verdicts, strict=True):
            if granted.done() or self.closed:
                _resolve(granted, False)
                if verdict == Verdict.GRANTED:
                    self.release(ask, Usage())
            elif verdict == Verdict.WAIT:
                waiting.append((ask, granted))
            else:
                granted.set_result(verdict == Verdict.GRANTED)
        if self._asks and not waiting:
            self.changed.set()
        self._asks.extendleft(reversed(waiting))


def _resolve(future: asyncio.Future[bool], value: bool) -> None:
    if not future.done():
        future.set_result(value)
