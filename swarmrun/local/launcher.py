"""Starts a run's Redis, monitor and agents, replaces any that die, and stops them in order."""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from swarmrun.blackboard import UNAVAILABLE, Blackboard
from swarmrun.errors import SwarmError
from swarmrun.launch import (
    AGENT_MODULE,
    AGENT_NAME_VARIABLE,
    MONITOR_MODULE,
    REDIS_PASSWORD_VARIABLE,
    REDIS_URL_VARIABLE,
    RunConfig,
)
from swarmrun.local.child import Child
from swarmrun.local.redis_server import find_redis, redis_command
from swarmrun.local.workspace import workspace
from swarmrun.outputs.layout import LOG, WORK
from swarmrun.prices import tariffs
from swarmrun.scaling import wanted_agents
from swarmrun.spec import Phase, Status, SwarmRun

TICK_SECONDS = 0.05
_CRASH_LOOP_DEATHS, _CRASH_LOOP_SECONDS = 5, 20
_STOP_SECONDS = 20


def local_config(manifest: SwarmRun, home: Path, output: Path, *, retry_failed: bool = False) -> RunConfig:
    return RunConfig(
        name=manifest.metadata.name,
        spec=manifest.spec,
        tariffs=tariffs(manifest.spec),
        home=home.absolute(),
        output=output.absolute(),
        scratch=output.absolute() / WORK / "index",
        retry_failed=retry_failed,
    )


def run_locally(config: RunConfig, on_status: Callable[[Status], None] = lambda _: None) -> Status:
    """The run's final status, or a Suspended one after Ctrl-C."""
    for model in config.spec.models:
        config.api_key(model)
    redis = find_redis()
    # A socket's path must be short, which the output's may not be.
    with workspace(config.output) as work, tempfile.TemporaryDirectory(dir="/tmp") as private:
        try:
            status = asyncio.run(_Launcher(config, redis, work, Path(private, "redis")).run(on_status))
        finally:
            if (log := config.output / LOG).exists() and not log.stat().st_size:
                log.unlink()
        if status.audit:  # The journal has everything.
            shutil.rmtree(work)
    return status


class _Launcher:
    def __init__(self, config: RunConfig, redis: str, work: Path, socket: Path) -> None:
        self._config = config
        self._log, self._redis_log = config.output / LOG, work / "redis.log"
        self._config_file = work / "config.json"
        self._config_file.write_text(config.model_dump_json())
        url = f"unix://{socket}"
        self._board = Blackboard(url, config.name)
        self._environment = os.environ | {REDIS_URL_VARIABLE: url, REDIS_PASSWORD_VARIABLE: ""}
        self._redis_command = redis_command(redis, work, socket)
        self._services: dict[str, Child] = {}
        self._agents: dict[str, Child] = {}
        self._deaths: deque[float] = deque(maxlen=_CRASH_LOOP_DEATHS)
        self._interrupts = 0

    async def run(self, on_status: Callable[[Status], None]) -> Status:
        for interrupt in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(interrupt, self._interrupt)
        try:
            async with self._board:
                await self._clear_board()
                status = await self._watch(on_status)
                if not status.phase.at_rest:
                    status = status.model_copy(update={"phase": Phase.SUSPENDED, "reason": "Interrupted"})
                    on_status(status)
                    await self._stop(self._agents.values())
                    await self._reap_agents()
                    await self._stop([each for name, each in self._services.items() if name == "monitor"])
                return status
        finally:
            for child in (*self._agents.values(), *self._services.values()):
                child.kill()

    def _interrupt(self) -> None:
        self._interrupts += 1
        if self._interrupts > 1:  # Give up on the calls in flight.
            for agent in self._agents.values():
                agent.stop()

    async def _clear_board(self) -> None:
        """Start Redis, and remove what a killed launcher left there: its agents, and its last status."""
        while not self._interrupts:
            self._keep("redis", self._redis_command, self._redis_log)
            with suppress(*UNAVAILABLE):
                await self._board.evict([seat.name for seat in await self._board.seats()], died=False)
                await self._board.publish_status(Status())
                return
            await asyncio.sleep(0.005)

    async def _watch(self, on_status: Callable[[Status], None]) -> Status:
        status = Status()
        while not status.phase.at_rest and not self._interrupts:
            self._keep("redis", self._redis_command, self._redis_log)
            self._keep("monitor", self._python(MONITOR_MODULE), self._log)
            await self._reap_agents()
            self._scale(wanted_agents(self._config.spec, status))
            await asyncio.sleep(TICK_SECONDS)
            try:
                status = await self._board.status() or status
            except UNAVAILABLE:
                status = status.model_copy(update={"reason": "BlackboardUnavailable", "message": ""})
            on_status(status)
        return status

    def _keep(self, name: str, command: list[str], log: Path) -> None:
        if service := self._services.get(name):
            if service.exit_code is None:
                return
            service.kill()
            self._deaths.append(time.monotonic())
            if (
                len(self._deaths) == _CRASH_LOOP_DEATHS
                and self._deaths[-1] - self._deaths[0] < _CRASH_LOOP_SECONDS
            ):
                tail = log.read_text(errors="replace").splitlines()[-10:]
                raise SwarmError("\n".join([f"the {name} process keeps exiting. Its last words:", *tail]))
        self._services[name] = Child(command, self._environment, log)

    async def _reap_agents(self) -> None:
        for name, agent in list(self._agents.items()):
            if agent.exit_code is not None:
                with suppress(*UNAVAILABLE):
                    await self._board.evict([name], died=not agent.stopping)
                    self._agents.pop(name).kill()

    def _scale(self, wanted: int) -> None:
        working = [agent for agent in self._agents.values() if not agent.stopping]
        for agent in working[wanted:]:
            agent.stop()
        for _ in range(wanted - len(self._agents)):
            name = next(name for number in count(1) if (name := f"agent-{number}") not in self._agents)
            environment = self._environment | {AGENT_NAME_VARIABLE: name}
            self._agents[name] = Child(self._python(AGENT_MODULE), environment, self._log)

    def _python(self, module: str) -> list[str]:
        # -P keeps a file such as random.py in the current folder from shadowing a library.
        return [sys.executable, "-P", "-u", "-m", module, str(self._config_file)]

    async def _stop(self, children: Iterable[Child]) -> None:
        for child in children:
            if not child.stopping:
                child.stop()
        give_up_at = time.monotonic() + _STOP_SECONDS
        while any(child.exit_code is None for child in children) and time.monotonic() < give_up_at:
            await asyncio.sleep(0.02)
