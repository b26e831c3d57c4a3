"""What 200 agents cost Redis against one agent, and what they cost when idle.

The load is made equal in two ways. With the same batches, the difference is what the number of agents costs.
With the same slow calls in flight, each of the many has too few to batch, and the one has them all.
Redis has a run's own settings. The monitor and the agents are the real ones, but the agents share a process.
"""

import asyncio
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from redis import Redis

from benchmarks.harness import Options
from benchmarks.harness.figures import Cells, Findings, Target
from benchmarks.harness.measuring import scratch
from benchmarks.harness.model import MockModel
from benchmarks.harness.peers import redis_server
from benchmarks.harness.rows import Row, check, classified, write_rows
from benchmarks.harness.swarm import classifying, handling, results, write_manifest
from swarmrun.blackboard import Blackboard
from swarmrun.blackboard.connection import REDIS_URL_VARIABLE
from swarmrun.blackboard.messages import HEARTBEAT_MS
from swarmrun.blackboard.server import server_arguments
from swarmrun.launch.config import MONITOR_MODULE
from swarmrun.launch.local.launcher import local_config
from swarmrun.manifest.loading import load_manifest
from swarmrun.spec import Status

AGENTS, IN_FLIGHT, ROWS = 200, 2000, 15_000
LATENCY_SECONDS = 1, 3
BATCH, EMPTY_TASKS = 64, 300_000
IDLE_SECONDS = 3 * HEARTBEAT_MS / 1000
BATCHES = f"Redis CPU per empty task in batches of {BATCH}, µs"
SCRIPTS = "Scripts per call"
CALLS = f"Redis CPU per call with {IN_FLIGHT:,} in flight, µs"


@contextmanager
def running(folder: Path, spec: Mapping[str, Any], agents: int, concurrency: int) -> Iterator[None]:
    sized = spec | {"agents": {"max": agents, "concurrency": concurrency}}
    config = local_config(load_manifest(write_manifest(folder, sized)), folder, folder / "out")
    (path := folder / "config.json").write_text(config.model_dump_json())
    environment = os.environ | {REDIS_URL_VARIABLE: f"unix://{folder}/redis"}
    with redis_server(folder, server_arguments()), ExitStack() as processes:
        for command in ([MONITOR_MODULE, path], ["benchmarks.harness.crowd", path, str(agents)]):
            process = subprocess.Popen([sys.executable, "-m", *command], env=environment)
            processes.callback(processes.enter_context(process).kill)
        yield


def wait_until(folder: Path, holds: Callable[[Status], bool]) -> None:
    async def watch() -> None:
        async with asyncio.timeout(300), Blackboard(f"unix://{folder}/redis", "test") as board:
            while not holds(await board.status() or Status()):
                await asyncio.sleep(0.25)

    asyncio.run(watch())


def redis_cpu(folder: Path) -> float:
    with Redis(unix_socket_path=str(folder / "redis")) as redis:
        return sum(seconds for name, seconds in redis.info("cpu").items() if "thread" not in name)


def scripts_run(folder: Path) -> int:
    with Redis(unix_socket_path=str(folder / "redis")) as redis:
        return redis.info("commandstats")["cmdstat_evalsha"]["calls"]


def cost_per_task(
    spec: Mapping[str, Any], agents: int, concurrency: int, rows: int, answer: Callable[[Row], object]
) -> tuple[float, float]:
    """Redis's CPU in microseconds, and the scripts that it ran."""
    with scratch() as folder:
        write_rows(folder, rows)
        with running(folder, spec, agents, concurrency):
            wait_until(folder, lambda status: status.phase.at_rest)
            cpu, scripts = redis_cpu(folder), scripts_run(folder)
        check(results(folder), rows, answer)
        assert len({record["claimedBy"] for record in results(folder)}) == agents
    return 1e6 * cpu / rows, scripts / rows


def loaded(agents: int, options: Options) -> Cells:
    tasks, calls = (
        max(8 * AGENTS * BATCH, options.sized(EMPTY_TASKS)),
        max(2 * IN_FLIGHT, options.sized(ROWS)),
    )
    with MockModel(partial(random.Random(0).uniform, *LATENCY_SECONDS)) as model:
        per_call, scripts = cost_per_task(classifying(model), agents, IN_FLIGHT // agents, calls, classified)
    per_task, _ = cost_per_task(handling("empty"), agents, BATCH, tasks, itemgetter("id"))
    return {"Agents": agents, BATCHES: per_task, CALLS: per_call, SCRIPTS: scripts}


def idle() -> float:
    with scratch() as folder, MockModel() as model:
        with running(folder, classifying(model) | {"inputs": [], "open": True}, AGENTS, BATCH):
            wait_until(folder, lambda status: status.agents == AGENTS)
            time.sleep(1)
            before = redis_cpu(folder)
            time.sleep(IDLE_SECONDS)
            used = redis_cpu(folder) - before
            wait_until(folder, lambda status: status.agents == AGENTS)
        return 100 * used / IDLE_SECONDS


def run(options: Options) -> Findings:
    yield (one := loaded(1, options))
    yield (many := loaded(AGENTS, options) | {"Redis when idle, % of a core": (share := idle())})
    for column, load in ((BATCHES, "the same batches"), (CALLS, "the same calls in flight")):
        figure = f"Redis CPU per task with {AGENTS} agents against one, for {load}"
        yield Target(figure, many[column] / one[column], "x", at_most=2)
    yield Target(f"Share of a core in Redis with {AGENTS} idle agents", share, "%", at_most=1)
