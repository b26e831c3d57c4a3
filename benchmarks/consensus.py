"""Each protocol with 5 replicas on two agents, against a model that is right four times in five."""

import json
import random
from functools import partial

from benchmarks.harness import Options
from benchmarks.harness.figures import Cells, Findings, Target
from benchmarks.harness.growth import growth
from benchmarks.harness.measuring import Cost, scratch
from benchmarks.harness.model import MockModel
from benchmarks.harness.rows import write_rows
from benchmarks.harness.swarm import CLASSIFY, classifying, results, run_swarm, summary
from swarmrun.consensus.protocols import PROTOCOLS

TASKS, ACCURACY = 400, 0.8
RIGHT, WRONG = {"sentiment": "positive"}, {"sentiment": "negative"}


def decide(protocol: str | None, quality: Cells, tasks: int) -> Cost:
    dice = random.Random(0)
    model = MockModel(answer=lambda _: json.dumps(RIGHT if dice.random() < ACCURACY else WRONG))
    with scratch() as folder, model:
        write_rows(folder, tasks)
        worker = CLASSIFY | {"consensus": protocol and {"protocol": protocol}}
        spec = classifying(model) | {"workers": [worker], "agents": {"min": 2, "max": 2}}
        cost = run_swarm(folder, spec, exits=(0, 3))
        answers = [record["result"] for record in results(folder)]
        assert len(answers) + summary(folder)["tasks"]["failed"] == tasks
    quality["Decided"] = f"{len(answers) / tasks:.1%}"
    quality["Of those, right"] = f"{answers.count(RIGHT) / len(answers):.1%}"
    quality["Calls a task"] = len(model.calls) / tasks
    return cost


def run(options: Options) -> Findings:
    per_call = {}
    for protocol in options.chosen(["none", *PROTOCOLS]):
        quality: Cells = {}  # The largest run's stays.
        costs = growth(
            partial(decide, None if protocol == "none" else protocol, quality), options.sized(TASKS)
        )
        yield {"Protocol": f"`{protocol}`"} | quality | costs
        per_call[protocol] = costs["At ten times the size"] / quality["Calls a task"]
    if per_call.keys() >= {"none", "majority"}:
        ratio = per_call["majority"] / per_call["none"]
        yield Target("CPU per vote of `majority`, against a plain call", ratio, "x", at_most=1.5)
