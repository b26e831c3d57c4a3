"""Whether time per task and memory stay as they are at ten times the size, and how soon the work starts."""

import time
from operator import itemgetter

from benchmarks.harness import Options
from benchmarks.harness.figures import Cells, Curve, Findings, Target
from benchmarks.harness.measuring import MEMORY_TARGET, Cost, need_disk, scratch
from benchmarks.harness.rows import check, read_lines, write_rows
from benchmarks.harness.swarm import handling, results, run_swarm, summary
from swarmrun.common.times import epoch_seconds

ROWS, DISK_PER_ROW = 10_000_000, 2000
POINTS = 200
WAIT = "From then to the first result, s"


def handle(rows: int) -> tuple[Cost, Cells]:
    with scratch() as folder:
        write_rows(folder, rows)
        began = time.time()
        cost = run_swarm(folder, handling("empty"))
        check(results(folder), rows, itemgetter("id"))
        checked = epoch_seconds(summary(folder)["startedAt"])
        earliest = read_lines([min(folder.glob("out/results/*.jsonl"))])
        first = min(epoch_seconds(record["completedAt"]) for record in earliest)
    return cost, {"Reading and checking the inputs, s": checked - began, WAIT: first - checked}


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
        cost, waits = handle(rows)
        lines.append(
            {
                "Tasks": rows,
                "Wall time per task, µs": 1e6 * cost.wall / rows,
                "CPU per task, µs": 1e6 * cost.cpu / rows,
                "Peak memory, MiB": cost.peak,
            }
        )
        yield from (lines[-1] | waits, memory_curve(rows, cost))
    small, large = lines
    for column in list(small)[1:]:
        figure = f"{column.partition(',')[0]} at {large['Tasks']:,} tasks, against {small['Tasks']:,}"
        yield Target(figure, large[column] / small[column], "x", at_most=1.2)
    yield Target(f"Peak memory at {rows:,} tasks", cost.peak, " MiB", at_most=MEMORY_TARGET)
    yield Target(f"From checked inputs to the first of {rows:,} results", waits[WAIT], " s", at_most=2)
