"""Waits for several pieces of work at once."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def gather_to_the_end(work: Iterable[Awaitable[T]]) -> list[T]:
    """Raises the first error only after all have ended, so that none is cut off or left running."""
    results = []
    for each in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(each, BaseException):
            raise each
        results.append(each)
    return results
