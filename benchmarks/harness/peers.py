"""Installs the peers, each in an environment of its own, and runs them as contenders."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.harness import ROOT
from benchmarks.harness.figures import Cells
from benchmarks.harness.measuring import Cost, measure, scratch
from benchmarks.harness.model import MockModel
from benchmarks.harness.rows import INPUT, check, classified, read_lines, write_rows
from benchmarks.harness.swarm import CLASSIFY
from swarmrun.launch.local.redis_server import find_redis
from tests.support.waiting import wait_for

PROGRAMS, INSTALLED = ROOT / "benchmarks/peers", ROOT / ".tools/peers"
IN_FLIGHT = 256
_FEW_ROWS = 10


def install(peer: str) -> None:
    """Unless its pins are installed already."""
    (pins,) = (each for each in (PROGRAMS / peer).iterdir() if each.suffix in (".txt", ".json"))
    home, uv = INSTALLED / peer, Path(sys.executable).with_name("uv")
    if (done := home / "installed").exists() and done.read_bytes() == pins.read_bytes():
        return
    print(f"Installing {peer} in {home.relative_to(ROOT)}", flush=True)
    if pins.name == "package.json":
        if not shutil.which("npm"):
            sys.exit(f"{peer} needs Node.js and npm. Install them, or add --no-peers.")
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(pins, home)
        subprocess.check_call(["npm", "install", "--no-package-lock", "--no-audit", "--no-fund"], cwd=home)
    else:
        subprocess.check_call([uv, "venv", "--quiet", "--clear", "--python", sys.executable, home])
        subprocess.check_call([uv, "pip", "sync", "--quiet", "--compile-bytecode", "--python", home, pins])
    shutil.copy(pins, done)


def python_of(peer: str) -> Path:
    return INSTALLED / peer / "bin/python"


def classify_rows(
    model: MockModel,
    count: int,
    program: str,
    python: Path | str = sys.executable,
    in_flight: int = IN_FLIGHT,
) -> Cost:
    """A checked run of a program that makes one model call a row."""
    job = {"url": model.url, "input": INPUT, "output": "results.jsonl", "inFlight": in_flight} | CLASSIFY
    with scratch() as folder:
        write_rows(folder, count)
        cost = measure([python, PROGRAMS / program, json.dumps(job)], folder)
        check(read_lines([folder / job["output"]]), count, classified)
        return cost


@contextmanager
def redis_server(folder: Path, arguments: Sequence[str] = ("--save", "")) -> Iterator[psutil.Process]:
    """It listens on the Unix socket `redis` in the folder. By default it keeps nothing on disk."""
    command = [find_redis(), *arguments, "--port", "0", "--unixsocket", str(folder / "redis")]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for((folder / "redis").exists)
            yield psutil.Process(server.pid)
        finally:
            server.kill()


def compared(name: str, trial: Callable[[int], Cost], count: int, *, spare_start_up: bool = False) -> Cells:
    """A contender's line in a table. One that runs fewer rows than the rest is spared its start-up."""
    cost = trial(count)
    cpu, wall, rows = cost.cpu, cost.wall, count
    if spare_start_up:
        start_up = trial(_FEW_ROWS)
        name, rows = f"{name}, less its start-up", count - _FEW_ROWS
        cpu, wall = cpu - start_up.cpu, wall - start_up.wall
    return {
        "Contender": name,
        "Rows": count,
        "CPU per row, µs": 1e6 * cpu / rows,
        "Of that in Redis": 1e6 * cost.redis_cpu / count if cost.redis_cpu else "",
        "In the monitor": 1e6 * cost.monitor_cpu / count if cost.monitor_cpu else "",
        "Rows a second": rows / wall,
        "Peak memory, MiB": cost.peak,
    }
