"""Holds an agent's calls back while a server is away, and lets one through at a time to see."""

import asyncio
import random
import time
from contextlib import suppress

from swarmrun.blackboard.messages import Cause
from swarmrun_agent.calls.setbacks import Setback

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 10.0


class Gate:
    def __init__(self) -> None:
        self.closed_for: Cause | None = None
        self._closed_at = self._opened_at = self._next_try = 0.0
        self._pause = FIRST_PAUSE
        self._line = asyncio.Lock()
        self._opened = asyncio.Event()

    def close(self, setback: Setback, message: str) -> None:
        now = time.monotonic()
        if not self.closed_for:
            self._closed_at, self._pause, self._next_try = now, FIRST_PAUSE, now + FIRST_PAUSE
            self._opened.clear()
        self.closed_for = Cause(setback.reason, message)
        if setback.retry_after:
            self._next_try = max(self._next_try, now + setback.retry_after)

    def answered(self, sent_at: float) -> None:
        # A slow answer to a call from before the trouble says nothing about now.
        if self.closed_for and sent_at > self._closed_at:
            self.closed_for, self._opened_at = None, time.monotonic()
            self._opened.set()

    def reopened(self, since: float) -> bool:
        return self._opened_at > max(since, 0)

    def was_closed(self, since: float) -> bool:
        return bool(self.closed_for) or self.reopened(since)

    def admits(self) -> bool:
        """Whether the gate is open, or it is time for one call to try."""
        if self.closed_for:
            if (now := time.monotonic()) < self._next_try:
                return False
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            self._next_try = now + self._pause * random.uniform(0.5, 1)
        return True

    async def wait(self) -> None:
        async with self._line:
            while not self.admits():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._opened.wait(), self._next_try - time.monotonic())
