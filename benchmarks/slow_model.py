"""How full the swarm keeps a server that takes 2,000 calls at once, and answers in a long-tailed 2 s.

It is measured at the server, from the first call to the last, so the swarm's start counts against it.
"""

import math
import random
from bisect import bisect
from functools import partial

from benchmarks.harness import Options
from benchmarks.harness.figures import Curve, Findings, Target
from benchmarks.harness.model import MockModel
from benchmarks.harness.swarm import classify_rows

ROWS, PLACES, AGENTS = 50_000, 2000, 8
# Log-normal: the median is 2 s, and one call in a hundred takes over 8 s.
MEDIAN_SECONDS, SIGMA = 2, 0.6


def run(options: Options) -> Findings:
    rows, latency = (
        options.sized(ROWS),
        partial(random.Random(0).lognormvariate, math.log(MEDIAN_SECONDS), SIGMA),
    )
    with MockModel(latency) as model:
        cost = classify_rows(model, rows, {"agents": {"max": AGENTS, "concurrency": PLACES // AGENTS}})
    starts, ends = map(sorted, zip(*model.calls, strict=True))
    first, last = starts[0], starts[-1]

    def at_server(moment: float) -> int:
        return bisect(starts, moment) - bisect(ends, moment)

    assert max(map(at_server, starts)) <= PLACES
    mean = sum(min(end, last) - start for start, end in model.calls) / (last - first)
    yield {
        "Calls": rows,
        "From the first call to the last, s": last - first,
        "Mean calls at the server": mean,
        "CPU per call, µs": 1e6 * cost.cpu / rows,
        "Peak memory, MiB": cost.peak,
    }
    moments = (tenth / 10 for tenth in range(0, int(10 * (last - first)), 2))
    yield Curve("Until the input runs out", [(moment, at_server(first + moment)) for moment in moments])
    yield Target(f"Share of the server's {PLACES:,} places in use", 100 * mean / PLACES, "%", at_least=95)
