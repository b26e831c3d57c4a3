"""Spaces out an agent's requests to Redis, since each costs as much CPU as several model calls.

A slot stands empty for half the interval between two tasks, so the interval is a small share of the time that
a call takes. All agents send at the same clock times, so that Redis syncs its file once for many.
"""

import asyncio
import time

SHARE_OF_LATENCY = 0.03
# Each is a multiple of the next, so that agents which choose differently still meet.
INTERVALS = 0.05, 0.025, 0.0125
BUSY_FROM_ATTEMPTS = 16


def interval(attempts: int, latency: float) -> float:
    """Returns the seconds between requests, for an agent whose calls take `latency` seconds."""
    shortest = INTERVALS[-1] if attempts >= BUSY_FROM_ATTEMPTS else 0
    return next((each for each in INTERVALS if attempts and each <= SHARE_OF_LATENCY * latency), shortest)


async def wait_for_turn(attempts: int, latency: float) -> None:
    if seconds := interval(attempts, latency):
        await asyncio.sleep(-time.time() % seconds)
