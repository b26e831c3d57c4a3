"""How a cost grows with the size of a run."""

from collections.abc import Callable

from benchmarks.harness.figures import Cells
from benchmarks.harness.measuring import Cost

SMALLEST = 10


def growth(trial: Callable[[int], Cost], usual: int) -> Cells:
    """CPU at the usual size and at ten times that. Both are less start-up, which would hide growth."""
    sizes = (max(usual, 2 * SMALLEST), 10 * max(usual, 2 * SMALLEST))
    start_up, *costs = map(trial, (SMALLEST, *sizes))
    small, large = (
        1e6 * (cost.cpu - start_up.cpu) / (size - SMALLEST) for cost, size in zip(costs, sizes, strict=True)
    )
    return {
        "Size": sizes[0],
        "CPU for each, µs": small,
        "At ten times the size": large,
        "Growth": f"{large / small:.2f}x",
        "Peak memory then, MiB": costs[1].peak,
    }
