"""The job of `model-calls`, against a server that computes on the same cores and so sets the pace.

Replies then trickle in, and each of an agent's exchanges with Redis carries fewer of them.
"""

import time
from functools import partial

from benchmarks.harness import Options, peers, swarm
from benchmarks.harness.figures import Findings, Target
from benchmarks.harness.model import MockModel, classify
from benchmarks.harness.peers import compared
from benchmarks.model_calls import CPU, ROWS

SECONDS_A_CALL = 0.0005


def answer(request: str) -> str:
    done_at = time.thread_time() + SECONDS_A_CALL
    while time.thread_time() < done_at:
        pass
    return classify(request)


def run(options: Options) -> Findings:
    rows = options.sized(ROWS)
    with MockModel(answer=answer) as model:
        yield (ours := compared("SwarmRun", partial(swarm.classify_rows, model), rows))
        if options.peers:
            trial = partial(peers.classify_rows, model, program="sdk_loop.py")
            yield (sdk := compared("Bare openai SDK loop", trial, rows))
            yield Target("CPU per row, against the SDK loop's", ours[CPU] / sdk[CPU], "x", at_most=0.25)
