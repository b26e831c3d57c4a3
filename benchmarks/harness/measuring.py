"""What a command costs, with every process that it starts."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SAMPLE_SECONDS = 0.25
MEMORY_TARGET = 1024
# The kernel reports a running process's CPU in ticks, and an ended one's exactly.
_TICKS_SECONDS = 0.1


class Cost(NamedTuple):
    cpu: float
    wall: float
    # Seconds from the start, and MiB of all processes together. A page that they share counts once (PSS).
    memory: list[tuple[float, float]]
    # The parts of `cpu` that are Redis's and the monitor's, up to the last sample.
    redis_cpu: float
    monitor_cpu: float

    @property
    def peak(self) -> float:
        return max((size for _, size in self.memory), default=0)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="swarmrun-bench-") as folder:
        yield Path(folder)


def need_disk(size: int) -> None:
    if shutil.disk_usage(place := tempfile.gettempdir()).free < size:
        sys.exit(f"This needs {size / 1e9:.0f} GB in {place}. Set TMPDIR to a larger disk, or use --scale.")


def cpu_of(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def measure(
    command: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str] = {},
    *,
    beside: Sequence[psutil.Process] = (),
    exits: Sequence[int] = (0,),
) -> Cost:
    """`beside` are processes that are running already, and whose work counts too."""
    sampler = _Sampler(beside)
    before = _reaped_cpu() + sum(map(cpu_of, beside))
    with tempfile.TemporaryFile() as printed:
        sampler.start()
        code = subprocess.call(
            command, cwd=folder, env=os.environ | variables, stdout=printed, stderr=printed
        )
        wall = time.monotonic() - sampler.started
        sampler.finish()
        printed.seek(0)
        assert code in exits, (
            f"{command} exited with {code}:\n{printed.read()[-4000:].decode(errors='replace')}"
        )
    while orphans := set(psutil.Process().children()) - sampler.bystanders:
        os.waitpid(orphans.pop().pid, 0)
    cpu = _reaped_cpu() + sum(map(cpu_of, beside)) - before
    assert cpu > sum(sampler.cpu.values()) - _TICKS_SECONDS, (
        "a process was never waited for, so its CPU is lost"
    )
    redis, monitor = (sum(sampler.cpu[each] for each in part) for part in (sampler.redis, sampler.monitor))
    return Cost(cpu, wall, sampler.memory, redis, monitor)


def _reaped_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _is_monitor(process: psutil.Process) -> bool:
    """A run's processes are forks with the same command line, but only the monitor has the index open."""
    return any(file.path.endswith("tasks.sqlite") for file in process.open_files())


class _Sampler(threading.Thread):
    def __init__(self, beside: Sequence[psutil.Process]) -> None:
        super().__init__(daemon=True)
        self.bystanders = set(psutil.Process().children(recursive=True))
        self.memory: list[tuple[float, float]] = []
        self.cpu: dict[psutil.Process, float] = {}
        self.redis: set[psutil.Process] = set()
        self.monitor: set[psutil.Process] = set()
        self._spent_before = {process: cpu_of(process) for process in beside}
        self._done = threading.Event()
        self.started = time.monotonic()

    def run(self) -> None:
        while not self._done.wait(SAMPLE_SECONDS):
            size, tree = 0, set(psutil.Process().children(recursive=True)) - self.bystanders
            for process in (*tree, *self._spent_before):
                with suppress(psutil.Error):
                    self.cpu[process] = cpu_of(process) - self._spent_before.get(process, 0)
                    size += process.memory_full_info().pss
                    if process.name().startswith(("redis", "valkey")):
                        self.redis.add(process)
                    elif not self.monitor and _is_monitor(process):
                        self.monitor.add(process)
            self.memory.append((round(time.monotonic() - self.started, 2), round(size / 2**20, 1)))

    def finish(self) -> None:
        self._done.set()
        self.join()
