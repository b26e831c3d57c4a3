"""Starts a run's Redis, monitor and agents, replaces any that die, and stops them in order."""

import asyncio
import os
import signal
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from swarmrun.blackboard import UNAVAILABLE, Blackboard, Evicted
from swarmrun.blackboard.connection import BOARD_VARIABLE, REDIS_CREDENTIALS_VARIABLE, REDIS_URL_VARIABLE
from swarmrun.common.extras import require
from swarmrun.common.files import PRIVATE, whole_file
from swarmrun.common.urls import is_bucket
from swarmrun.errors import ManifestError, OutputError, SwarmError
from swarmrun.launch.config import (
    AGENT_MODULE,
    AGENT_NAME_VARIABLE,
    AGENT_POOL_VARIABLE,
    MONITOR_MODULE,
    RunConfig,
)
from swarmrun.launch.local import job_control
from swarmrun.launch.local.agent_sizes import fitted_to_machine
from swarmrun.launch.local.child import Child
from swarmrun.launch.local.redis_server import find_redis, redis_command
from swarmrun.launch.local.workspace import clear, mark_stopping, workspace, write_fault
from swarmrun.launch.pools import wanted_pools
from swarmrun.models.auth.shared.identity import require_library
from swarmrun.models.prices import tariffs
from swarmrun.outputs.layout import CONFIG, LOG, WORK
from swarmrun.outputs.published import read_summary
from swarmrun.outputs.revisions import revision_location
from swarmrun.spec import Phase, Status, SwarmRun
from swarmrun.spec.tools import tool_keys
from swarmrun.telemetry.tracing import asked_tracing, import_before_forking

# The launcher looks at the run less often as the run ages, which delays its end by a hundredth at most.
SHORTEST_TICK, LONGEST_TICK, TICK_SHARE = 0.05, 0.25, 0.01
_CRASH_LOOP_EXITS, _CRASH_LOOP_SECONDS = 5, 20
_STOP_SECONDS = 20


def local_config(
    manifest: SwarmRun, home: Path, output: Path | str | None, *, retry_failed: bool = False
) -> RunConfig:
    """Builds a local run's configuration. `output`, a folder or a URL, overrides spec.output.uri."""
    spec, uri = fitted_to_machine(manifest.spec), manifest.spec.output.uri
    if "://" in str(output):
        if not is_bucket(output):
            raise OutputError(
                f"{output}: give a folder, or an address that starts with s3://, gs:// or az://"
            )
        spec, output = spec.but(output=spec.output.but(uri=output)), None
    elif output:
        spec = spec.but(output=spec.output.but(uri=None))
    elif uri and not is_bucket(uri):
        output = os.path.normpath(home / Path(uri).expanduser())
    output = Path(revision_location(output or Path("out", manifest.metadata.name), spec.revision))
    return RunConfig(
        name=manifest.metadata.name,
        spec=spec,
        tariffs=tariffs(manifest.spec),
        home=home.absolute(),
        output=output.absolute(),
        scratch=output.absolute() / WORK / "index",
        retry_failed=retry_failed,
        update=spec.on_change == "Update",
    )


def run_locally(
    config: RunConfig, on_status: Callable[[Status], None], stop: threading.Event | None = None
) -> Status:
    """Runs the swarm and returns its final status.

    Setting `stop` suspends the run. If no `stop` is given, Ctrl-C does.
    """
    if config.spec.suspend:
        return Status(phase=Phase.SUSPENDED, reason="Suspended", message="Unset spec.suspend to go on.")
    for model in config.spec.models:
        config.api_key(model)
        if model.auth:
            require_library(model.auth)
    for secret in tool_keys(config.spec):
        config.tool_key(secret)
    if any(each.cascade and each.cascade.learn for each in config.spec.workers):
        require("sklearn", "learn", "A cascade with learn: true")
    if config.metrics_port:
        require("prometheus_client", "telemetry", "Serving metrics")
    if tracing := asked_tracing():  # This refuses a bad setting once, before each process can log it.
        import_before_forking(tracing)
    redis = find_redis()
    elsewhere = is_bucket(config.output_location)
    # A socket's path must be short, which the output's may not be.
    with (
        workspace(config.output, elsewhere=elsewhere) as work,
        tempfile.TemporaryDirectory(dir="/tmp") as private,
    ):
        try:
            status = asyncio.run(_Launcher(config, redis, work, Path(private, "redis")).run(on_status, stop))
        finally:
            if (log := config.output / LOG).exists() and not log.stat().st_size:
                log.unlink()
        if status.phase is Phase.SUSPENDED and status.started_at:
            # The calls that finished during the stop may have completed the run.
            stored = read_summary(config.output_store())
            status = stored if stored and stored.phase.at_rest else status
        if status.audit:  # The journal is complete, so the working files are no longer needed.
            clear(work)
    return status


def could_not_begin(status: Status) -> bool:
    """Whether the run ended before it had an output, or because of its manifest."""
    return status.phase.at_rest and (not status.audit or status.reason == ManifestError.reason)


def _tell_to_stop(children: Iterable[Child]) -> None:
    for child in children:
        if not child.stopping:
            child.stop()


class _Launcher:
    """Supervises the processes of one local run."""

    def __init__(self, config: RunConfig, redis: str, work: Path, socket: Path) -> None:
        self._config = config
        self._log, self._redis_log = config.output / LOG, work / "redis.log"
        self._config_file = work / CONFIG
        # An agent that is stopped has time to finish its calls, which are paid for.
        drain = config.spec.longest_timeout
        settings = {"control_socket": socket.with_name("control"), "drain_seconds": drain}
        with whole_file(self._config_file, PRIVATE) as file:
            file.write(config.with_code().model_copy(update=settings).model_dump_json().encode())
        url = f"unix://{socket}"
        self._board = Blackboard(url, config.name)
        self._environment = os.environ | {
            REDIS_URL_VARIABLE: url,
            REDIS_CREDENTIALS_VARIABLE: "",
            BOARD_VARIABLE: "",
        }
        self._start_redis = partial(
            Child.program, redis_command(redis, work, socket), self._environment, self._redis_log, PRIVATE
        )
        self._services: dict[str, Child] = {}
        self._agents: dict[str, Child] = {}
        self._pools: dict[str, str] = {}
        self._crash_times: deque[float] = deque(maxlen=_CRASH_LOOP_EXITS)
        self._write_fault: str | None = None
        self._found_board = False
        self._stopping, self._giving_up = threading.Event(), False

    async def run(self, on_status: Callable[[Status], None], stop: threading.Event | None) -> Status:
        self._stopping = stop or self._stopping
        job_control.stop_agents_on_ctrl_z()
        for interrupt in () if stop else (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            is_under_nohup = interrupt == signal.SIGHUP and signal.getsignal(interrupt) is signal.SIG_IGN
            if not is_under_nohup:
                asyncio.get_running_loop().add_signal_handler(interrupt, self._interrupt)
        try:
            async with self._board:
                await self._clear_board()
                status = await self._watch(on_status)
                if not status.phase.at_rest:
                    status = status.model_copy(update={"phase": Phase.SUSPENDED, "reason": "Interrupted"})
                    mark_stopping(self._config_file.parent)
                    _tell_to_stop(self._agents.values())
                    on_status(status)
                    await self._wait_for_agents()
                    await self._reap_agents()
                    await self._stop([each for name, each in self._services.items() if name == "monitor"])
                elif asked_tracing():  # A clean stop lets the processes send their last spans.
                    await self._stop([*self._agents.values(), self._services["monitor"]])
                return status
        finally:
            for child in (*self._agents.values(), *self._services.values()):
                child.kill()

    def _interrupt(self) -> None:
        self._giving_up = self._stopping.is_set()  # A second interrupt abandons the calls in flight.
        self._stopping.set()

    async def _clear_board(self) -> None:
        """Start Redis, and remove what a killed launcher left there: its agents, and its last status."""
        while not self._stopping.is_set():
            self._ensure_running("redis", self._start_redis, self._redis_log)
            with suppress(*UNAVAILABLE):
                await self._board.evict([each.name for each in await self._board.registrations()], died=False)
                await self._board.publish_status(Status())
                with suppress(Evicted):  # The blackboard is empty.
                    self._found_board = bool(await self._board.run_ids())
                return
            await asyncio.sleep(0.005)

    async def _watch(self, on_status: Callable[[Status], None]) -> Status:
        status, began = Status(), time.monotonic()
        while not status.phase.at_rest and not self._stopping.is_set():
            self._ensure_services()
            await self._reap_agents()
            # An earlier run's tasks may be another manifest's, until the monitor has accepted this one.
            if status.started_at or not self._found_board:
                await self._scale(status)
            await asyncio.sleep(
                min(LONGEST_TICK, max(SHORTEST_TICK, TICK_SHARE * (time.monotonic() - began)))
            )
            try:
                latest = await self._board.status() or status
                # A monitor that is starting again knows nothing yet, and must not shrink the swarm.
                if latest.phase is Phase.PENDING and status.started_at:
                    latest = status.model_copy(update={"reason": latest.reason, "message": latest.message})
                status = latest
            except UNAVAILABLE:
                status = status.model_copy(update={"reason": "BlackboardUnavailable", "message": ""})
            if self._write_fault:
                message = f"Cannot write the output: {self._write_fault}"
                status = status.model_copy(update={"reason": "OutputUnavailable", "message": message})
            on_status(status)
        return status

    async def _wait_for_agents(self) -> None:
        """Agents that are stopping still need Redis and the monitor, to store the replies they paid for."""
        give_up_at = time.monotonic() + self._config.spec.longest_timeout + _STOP_SECONDS
        while any(each.exit_code is None for each in self._agents.values()) and time.monotonic() < give_up_at:
            self._ensure_services()
            await asyncio.sleep(0.02)
            # Two signals in quick succession reach a process as one, so the second is sent until it works.
            for agent in self._agents.values() if self._giving_up else ():
                if agent.exit_code is None:
                    agent.stop()

    def _ensure_services(self) -> None:
        self._ensure_running("redis", self._start_redis, self._redis_log)
        self._ensure_running("monitor", partial(self._start, "monitor", MONITOR_MODULE), self._log)

    def _ensure_running(self, name: str, start: Callable[[], Child], log: Path) -> None:
        """Starts the service unless it is running. Raises SwarmError if services keep exiting."""
        if service := self._services.get(name):
            if service.exit_code is None:
                return
            # Redis exits when its disk is full. The run then waits for space, and agents keep their results.
            self._write_fault = write_fault(self._config_file.parent)
            if self._write_fault:
                return
            service.kill()
            self._crash_times.append(time.monotonic())
            if (
                len(self._crash_times) == _CRASH_LOOP_EXITS
                and self._crash_times[-1] - self._crash_times[0] < _CRASH_LOOP_SECONDS
            ):
                tail = log.read_text(errors="replace").splitlines()[-10:]
                raise SwarmError("\n".join([f"the {name} process keeps exiting. Its last words:", *tail]))
        self._services[name] = start()

    async def _reap_agents(self) -> None:
        for name, agent in list(self._agents.items()):
            if agent.exit_code is not None:
                with suppress(*UNAVAILABLE):
                    await self._board.evict([name], died=not agent.stopping)
                    self._agents.pop(name).kill()

    async def _scale(self, status: Status) -> None:
        present = Counter(self._pools[name] for name, agent in self._agents.items() if not agent.stopping)
        wanted, dismissed = wanted_pools(self._config.spec, status, present), []
        if Counter(self._pools[name] for name in self._agents) - Counter(wanted):
            with suppress(*UNAVAILABLE):
                dismissed = [each.name for each in await self._board.registrations() if each.dismissed]
        staying = dict.fromkeys(wanted, 0)
        # An agent that the client has dismissed is leaving anyway, so it is the first to be stopped.
        for name, agent in sorted(self._agents.items(), key=lambda each: each[0] in dismissed):
            pool = self._pools[name]
            if not agent.stopping and staying.get(pool, 0) < wanted.get(pool, 0):
                staying[pool] += 1
            elif not agent.stopping:
                agent.stop()
        missing = [pool for pool, count in wanted.items() for _ in range(count - staying[pool])]
        # An agent that is still draining counts against the ceiling.
        for pool in missing[: max(0, self._config.spec.agents.max - len(self._agents))]:
            name = f"agent-{len(self._pools) + 1}"
            variables = {AGENT_NAME_VARIABLE: name, AGENT_POOL_VARIABLE: pool}
            self._agents[name], self._pools[name] = self._start(name, AGENT_MODULE, **variables), pool
            job_control.agents.add(self._agents[name])

    def _start(self, name: str, module: str, **variables: str) -> Child:
        return Child.module(name, module, str(self._config_file), self._environment | variables, self._log)

    async def _stop(self, children: Iterable[Child]) -> None:
        _tell_to_stop(children)
        give_up_at = time.monotonic() + _STOP_SECONDS
        while any(child.exit_code is None for child in children) and time.monotonic() < give_up_at:
            await asyncio.sleep(0.02)
