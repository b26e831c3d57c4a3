"""The sizing page's tables, which are arithmetic on the stored figures."""

import random
from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from benchmarks.harness.figures import Cells, Figures
from benchmarks.many_agents import CALLS
from swarmrun.spec.run import Agents

# The other half is for bursts, and for waiting on the disk.
SHARE_OF_A_CORE = 0.5
CALL_SECONDS = 2


def _calls_a_second(microseconds: float) -> int:
    return int(float(f"{1e6 * SHARE_OF_A_CORE / microseconds:.2g}"))


def one_redis(stored: Mapping[str, Figures]) -> list[Cells]:
    one, many = stored["many-agents"].lines
    loads = {
        "A few busy agents, calls of 50 ms": stored["model-calls"].lines[0]["Of that in Redis"],
        "One agent with 2,000 calls of 2 s in flight": one[CALLS],
        f"The same calls over {many['Agents']} agents": many[CALLS],
    }
    return [
        {
            "Load": load,
            "Redis CPU per call, µs (measured)": cost,
            "Calls a second (extrapolated)": _calls_a_second(cost),
            "Agents (extrapolated)": _calls_a_second(cost) * CALL_SECONDS // Agents().concurrency,
        }
        for load, cost in loads.items()
    ]


def redis_cluster(stored: Mapping[str, Figures]) -> list[Cells]:
    """Equal runs fall on the shards by chance, and the fullest shard sets the limit."""
    each, dice = (
        max(line["Redis CPU per call, µs (measured)"] for line in one_redis(stored)),
        random.Random(0),
    )

    def calls(runs: int, shards: int) -> int:
        fullest = fmean(max(Counter(dice.choices(range(shards), k=runs)).values()) for _ in range(500))
        return _calls_a_second(each * fullest / runs)

    return [
        {"Runs at once": runs} | {f"{shards} shards": calls(runs, shards) for shards in (3, 6, 12)}
        for runs in (1, 10, 100, 1000)
    ]
