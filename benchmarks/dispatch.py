"""The time from the Python client's `dispatch` to the result of an empty task, in a swarm that is idle."""

import random
import time
from statistics import median, quantiles

from benchmarks.harness import Options
from benchmarks.harness.figures import Findings, Target
from benchmarks.harness.measuring import scratch
from benchmarks.harness.rows import review
from benchmarks.harness.swarm import handling, write_manifest
from swarmrun.client import Swarm

TASKS = 100
# Long enough for all to fall idle, and uneven, so as not to fall in step with any timer.
PAUSE_SECONDS = 0.05, 0.15


def round_trip(swarm: Swarm, number: int) -> float:
    row, started = review(number), time.perf_counter()
    record = swarm.wait_for_task(swarm.dispatch(row), timeout=60)
    assert record.result == row["id"]
    return 1000 * (time.perf_counter() - started)


def run(options: Options) -> Findings:
    dice, times = random.Random(0), []
    with scratch() as folder:
        manifest = write_manifest(folder, handling("empty") | {"inputs": [], "open": True})
        with Swarm.start(manifest, folder / "out") as swarm:
            round_trip(swarm, 0)  # It waits for the agent to start.
            for number in range(1 + options.sized(TASKS)):
                time.sleep(dice.uniform(*PAUSE_SECONDS))
                times.append(round_trip(swarm, number))
    yield {
        "Tasks": len(times),
        "Median, ms": median(times),
        "95th percentile, ms": quantiles(times, n=20)[-1],
    }
    yield Target("Median from `dispatch` to the result", median(times), " ms", at_most=10)
