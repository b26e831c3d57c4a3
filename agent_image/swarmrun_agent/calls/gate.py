"""Holds an agent's calls back while a server is busy or away, and lets one through at a time to see."""

import asyncio
import random
import time

from swarmrun.blackboard.messages import Cause
from swarmrun_agent.calls.setbacks import Setback

FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RETRY_AFTER = 0.25, 10.0, 3600.0


class Gate:
    def __init__(self) -> None:
        self.closed_for: Cause | None = None
        self._closed_at = self._next_try = 0.0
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
            self._next_try = max(self._next_try, now + min(setback.retry_after, LONGEST_RETRY_AFTER))

    def answered(self, sent_at: float) -> None:
        # A slow answer to a call from before the trouble says nothing about now.
        if self.closed_for and sent_at > self._closed_at:
            self.closed_for = None
            self._opened.set()

    async def wait(self) -> None:
        """Until the gate opens, or it is this call's turn to try."""
        async with self._line:
            while self.closed_for and (left := self._next_try - time.monotonic()) > 0:
                try:
                    await asyncio.wait_for(self._opened.wait(), left)
                except TimeoutError:
                    continue
            if self.closed_for:
                self._pause = min(2 * self._pause, LONGEST_PAUSE)
                self._next_try = time.monotonic() + self._pause * random.uniform(0.5, 1)
