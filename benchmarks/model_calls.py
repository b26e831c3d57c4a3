"""One schema-checked model call a row, against a server that answers in 50 ms."""

from functools import partial

from benchmarks.harness import Options, peers, swarm
from benchmarks.harness.figures import Findings, Target
from benchmarks.harness.model import MockModel, classify
from benchmarks.harness.peers import compared

PEERS = ["curator"]
ROWS, CURATOR_ROWS = 50_000, 5000
CPU = "CPU per row, µs"


def answer(request: str) -> str:
    # Curator first tries whether the server has structured output.
    return '{"name": "Jason", "age": 25}' if "Jason is 25" in request else classify(request)


def run(options: Options) -> Findings:
    rows = options.sized(ROWS)
    with MockModel(answer=answer) as model:
        ours, theirs = partial(swarm.classify_rows, model), partial(peers.classify_rows, model)
        yield (default := compared("SwarmRun", ours, rows))
        yield compared("SwarmRun, eight agents", partial(ours, settings={"agents": {"max": 8}}), rows)
        if not options.peers:
            return
        yield compared("Bare aiohttp loop", partial(theirs, program="aiohttp_loop.py"), rows)
        yield (sdk := compared("Bare openai SDK loop", partial(theirs, program="sdk_loop.py"), rows))
        trial = partial(theirs, program="curator/classify.py", python=peers.python_of("curator"))
        yield (curator := compared("Curator", trial, min(rows, CURATOR_ROWS), spare_start_up=True))
    yield Target("CPU per row, against the SDK loop's", default[CPU] / sdk[CPU], "x", at_most=0.25)
    yield Target("CPU per row, against Curator's", default[CPU] / curator[CPU], "x", at_most=0.1)
