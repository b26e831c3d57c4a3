"""Each protocol through `swarmrun run`, against a scripted model that is right 80% of the time.

python -m benchmarks.consensus_runs --tasks 2000
"""

import argparse
import json
import random
import resource
import tempfile
from pathlib import Path

from swarmrun_agent.consensus.protocols import PROTOCOLS
from tests.support.local_run import LocalRun, reviews
from tests.support.model_server import ModelServer


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(protocol, tasks):
    dice = random.Random(0)
    model = ModelServer(
        lambda _: json.dumps({"sentiment": "positive" if dice.random() < 0.8 else "negative"}),
        latency=0.05,
        keep_calls=False,
    ).start()
    with tempfile.TemporaryDirectory() as folder:
        run, before = LocalRun(Path(folder), model.url), children_cpu()
        run.rows(reviews(tasks))
        run.worker["consensus"] = protocol and {"protocol": protocol}
        run.spec["agents"] = {"min": 2, "max": 2}
        run.start()
        try:
            assert run.wait(1800) in (0, 3), run.printed
        finally:
            run.kill()
            model.stop()
        answers = [result["sentiment"] for result in run.results().values()]
    right = answers.count("positive") / len(answers)
    print(
        f"{protocol or 'none':10}{len(answers) / tasks:7.1%} decided, {right:6.1%}"
        f" of them right, {model.answered.total() / tasks:.2f} calls and"
        f" {1000 * (children_cpu() - before) / tasks:.1f} ms of CPU a task"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2000)
    for protocol in (None, *PROTOCOLS):
        measure(protocol, parser.parse_args().tasks)


if __name__ == "__main__":
    main()
