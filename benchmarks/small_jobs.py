"""What one waits for when there is next to nothing to do. The contenders take turns."""

import sys
from functools import partial
from statistics import median

from benchmarks.harness import ROOT, Options, peers, swarm
from benchmarks.harness.figures import Findings, Target
from benchmarks.harness.measuring import measure
from benchmarks.harness.model import MockModel

ROWS, TURNS = 10, 9
RUN, SCRIPT = f"`swarmrun run` on {ROWS} rows", f"The SDK loop on {ROWS} rows"
HELP, IMPORT = "`swarmrun --help`", "`import openai`"


def run(options: Options) -> Findings:
    with MockModel() as model:
        trials = {
            RUN: partial(swarm.classify_rows, model, ROWS),
            HELP: partial(measure, [swarm.SWARMRUN, "--help"], ROOT),
        }
        if options.peers:
            trials[SCRIPT] = partial(peers.classify_rows, model, ROWS, "sdk_loop.py")
            trials[IMPORT] = partial(measure, [sys.executable, "-P", "-c", "import openai"], ROOT)
        turns = [[trial() for trial in trials.values()] for _ in range(options.sized(TURNS))]
    wall = {}
    for name, costs in zip(trials, zip(*turns, strict=True), strict=True):
        wall[name] = median(cost.wall for cost in costs)
        yield {"Command": name, "Wall time, s": wall[name], "CPU, s": median(cost.cpu for cost in costs)}
    if options.peers:
        yield Target(
            f"Wall time of {ROWS} rows, against the SDK loop's", wall[RUN] / wall[SCRIPT], "x", at_most=2
        )
        yield Target(
            "Wall time of `--help`, against importing the SDK", wall[HELP] / wall[IMPORT], "x", at_most=1
        )
