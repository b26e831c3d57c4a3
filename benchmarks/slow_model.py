"""How full the swarm keeps a server that takes 2,000 calls at once, and answers in a long-tailed 2 s.

It is measured at the server, from the first call to the last, so the swarm's start counts against it.
"""

import math
import random
from bisect import bisect
from collections.abc import Callable
from functools import partial

from benchmarks.harness import Options, peers, swarm
from benchmarks.harness.figures import Cells, Curve, Findings, Target
from benchmarks.harness.measuring import Cost
from benchmarks.harness.model import MockModel

ROWS, PLACES = 50_000, 2000
# Log-normal: the median is 2 s, and one call in a hundred takes over 8 s.
MEDIAN_SECONDS, SIGMA = 2, 0.6
CPU, MEAN = "CPU per call, µs", "Mean calls at the server"


def served(name: str, trial: Callable[[MockModel, int], Cost], rows: int) -> tuple[Cells, Curve]:
    with MockModel(partial(random.Random(0).lognormvariate, math.log(MEDIAN_SECONDS), SIGMA)) as model:
        cost = trial(model, rows)
    starts, ends = map(sorted, zip(*model.calls, strict=True))
    first, last = starts[0], starts[-1]

    def at_server(moment: float) -> int:
        return bisect(starts, moment) - bisect(ends, moment)

    assert max(map(at_server, starts)) <= PLACES
    line = {
        "Contender": name,
        "Calls": rows,
        "From the first call to the last, s": last - first,
        MEAN: sum(min(end, last) - start for start, end in model.calls) / (last - first),
        CPU: 1e6 * cost.cpu / rows,
        "Peak memory, MiB": cost.peak,
    }
    moments = (tenth / 10 for tenth in range(0, int(10 * (last - first)), 2))
    return line, Curve("Until the input runs out", [(each, at_server(first + each)) for each in moments])


def agents(count: int) -> Callable[[MockModel, int], Cost]:
    return partial(swarm.classify_rows, settings={"agents": {"max": count, "concurrency": PLACES // count}})


def loop(program: str) -> Callable[[MockModel, int], Cost]:
    return partial(peers.classify_rows, program=program, in_flight=PLACES)


def run(options: Options) -> Findings:
    rows = options.sized(ROWS)
    ours, curve = served("SwarmRun, eight agents", agents(8), rows)
    yield from (ours, curve, served("SwarmRun, one agent", agents(1), rows)[0])
    yield Target(
        f"Share of the server's {PLACES:,} places in use", 100 * ours[MEAN] / PLACES, "%", at_least=95
    )
    if options.peers:
        yield served("Bare aiohttp loop", loop("aiohttp_loop.py"), rows)[0]
        yield (sdk := served("Bare openai SDK loop", loop("sdk_loop.py"), rows)[0])
        yield Target(
            "CPU per call on eight agents, against the SDK loop's", ours[CPU] / sdk[CPU], "x", at_most=0.33
        )
