"""Rate limiters on a clock that is passed in, and scripts for the model server that limit or queue."""

import asyncio
import math
import time

from tests.support.model_server import error, sentiment


class Bucket:
    """A token bucket. `take` gives 0, or the seconds to wait."""

    def __init__(self, rate, burst):
        self.rate, self.burst, self._level, self._at = rate, burst, burst, None

    def take(self, now):
        if self._at is not None:
            self._level = min(self.burst, self._level + (now - self._at) * self.rate)
        self._at = now
        if self._level < 1:
            return (1 - self._level) / self.rate
        self._level -= 1
        return 0


class Window:
    """So many calls in each fixed window."""

    def __init__(self, rate, seconds):
        self.rate, self._seconds, self._number, self._used = rate, seconds, None, 0

    def take(self, now):
        if (number := now // self._seconds) != self._number:
            self._number, self._used = number, 0
        if self._used >= self.rate * self._seconds:
            return (number + 1) * self._seconds - now
        self._used += 1
        return 0


class Limited:
    def __init__(self, limiter, retry_after=True):
        self._limiter, self._retry_after = limiter, retry_after
        self.taken, self.refused = [], []

    def __call__(self, call):
        wait = self._limiter.take(now := time.monotonic())
        (self.refused if wait else self.taken).append(now)
        if wait:
            return error(429, "slow down", {"Retry-After": str(math.ceil(wait))} if self._retry_after else {})
        return sentiment(call)


class Queueing:
    """Serves a few calls at a time, in order, and never refuses."""

    def __init__(self, slots, seconds):
        self._slots, self._seconds = asyncio.Semaphore(slots), seconds
        self.finished, self.latencies = [], []

    async def __call__(self, call):
        arrived = time.monotonic()
        async with self._slots:
            await asyncio.sleep(self._seconds)
        self.finished.append(time.monotonic())
        self.latencies.append(self.finished[-1] - arrived)
        return sentiment(call)
