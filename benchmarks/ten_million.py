"""Whether time per task and memory stay as they are when a run is ten times the size."""

from benchmarks.harness import Options
from benchmarks.harness.figures import Curve, Findings, Target
from benchmarks.harness.measuring import MEMORY_TARGET, Cost, need_disk
from benchmarks.harness.swarm import handle_rows

ROWS, DISK_PER_ROW = 10_000_000, 2000
POINTS = 200


def memory_curve(rows: int, cost: Cost) -> Curve:
    """Each point is the highest sample in its stretch of the run."""
    highest = {}
    for moment, size in cost.memory:
        share = 100 * int(POINTS * moment / cost.wall) / POINTS
        highest[share] = max(size, highest.get(share, 0))
    return Curve(f"{rows:,} tasks", list(highest.items()))


def run(options: Options) -> Findings:
    need_disk(options.sized(ROWS) * DISK_PER_ROW)
    lines = []
    for rows in (options.sized(ROWS // 10), options.sized(ROWS)):
        cost = handle_rows(rows)
        lines.append(
            {
                "Tasks": rows,
                "Wall time per task, µs": 1e6 * cost.wall / rows,
                "CPU per task, µs": 1e6 * cost.cpu / rows,
                "Peak memory, MiB": cost.peak,
            }
        )
        yield from (lines[-1], memory_curve(rows, cost))
    small, large = lines
    for column in list(small)[1:]:
        figure = f"{column.partition(',')[0]} at {large['Tasks']:,} tasks, against {small['Tasks']:,}"
        yield Target(figure, large[column] / small[column], "x", at_most=1.2)
    yield Target(f"Peak memory at {rows:,} tasks", cost.peak, " MiB", at_most=MEMORY_TARGET)
