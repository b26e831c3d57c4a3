"""A handler that does nothing, beside two job queues.

The queues' Redis keeps nothing on disk. Their results stay in it, and are checked after the count has ended.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from redis import Redis
from redis.client import Pipeline

from benchmarks.harness import Options
from benchmarks.harness.figures import Findings, Target
from benchmarks.harness.measuring import Cost, measure, scratch
from benchmarks.harness.peers import INSTALLED, PROGRAMS, compared, python_of, redis_server
from benchmarks.harness.rows import INPUT, review, write_rows
from benchmarks.harness.swarm import handle_rows

PEERS = ["bullmq", "celery"]
ROWS, CELERY_ROWS = 500_000, 15_000
CPU = "CPU per row, µs"


def queue(
    command: list[str | Path],
    look_up: Callable[[Pipeline, str], object],
    result_in: Callable[[object], object],
    count: int,
) -> Cost:
    with scratch() as folder, redis_server(folder) as server:
        write_rows(folder, count)
        modules = {"NODE_PATH": str(INSTALLED / "bullmq/node_modules")}
        cost = measure([*command, INPUT, folder / "redis"], folder, modules, beside=[server])
        ids = [review(number)["id"] for number in range(count)]
        with Redis(unix_socket_path=str(folder / "redis")) as redis:
            lookups = redis.pipeline(transaction=False)
            for task in ids:
                look_up(lookups, task)
            assert [result_in(json.loads(each)) for each in lookups.execute()] == ids
        return cost


bullmq = partial(
    queue,
    ["node", PROGRAMS / "bullmq/empty.js"],
    lambda redis, task: redis.hget(f"bull:tasks:{task}", "returnvalue"),
    lambda stored: stored,
)
celery = partial(
    queue,
    [python_of("celery"), PROGRAMS / "celery/empty.py"],
    lambda redis, task: redis.get(f"celery-task-meta-{task}"),
    lambda stored: stored["result"],
)


def run(options: Options) -> Findings:
    rows = options.sized(ROWS)
    yield (ours := compared("SwarmRun", handle_rows, rows))
    two_agents = {"agents": {"max": 2, "concurrency": 256}}
    yield compared("SwarmRun, two agents of 256", partial(handle_rows, settings=two_agents), rows)
    if options.peers:
        yield (line := compared("BullMQ", bullmq, rows))
        yield Target("CPU per task, against BullMQ's", ours[CPU] / line[CPU], "x", at_most=0.33)
        yield (line := compared("Celery", celery, min(rows, CELERY_ROWS), spare_start_up=True))
        yield Target("CPU per task, against Celery's", ours[CPU] / line[CPU], "x", at_most=0.1)
