"""A random part of the tasks, in input order, and the same part each time, so that a run can resume."""

import heapq
import random
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import TypeVar

T = TypeVar("T")


def sampled(tasks: Iterable[T], sample: float) -> Iterator[T]:
    """`sample` is a share if it is below 1, and otherwise a number of tasks."""
    draw = random.Random(0).random  # Python keeps this sequence from one release to the next.
    if sample < 1:
        return (task for task in tasks if draw() < sample)
    drawn = heapq.nsmallest(int(sample), ((draw(), place, task) for place, task in enumerate(tasks)))
    return (task for _, _, task in sorted(drawn, key=itemgetter(1)))
