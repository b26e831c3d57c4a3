"""CPU per row for one schema-checked model call a row: SwarmRun beside a bare loop on the openai SDK.

Each contender's CPU is that of all its processes, Redis included, from start-up to written output.
"""

import argparse
import json
import platform
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.support.local_run import SENTIMENT, LocalRun

IN_FLIGHT = 256
WORDS = ["the", "kettle", "handle", "water", "boils", "quickly", "never", "always", "good", "loud", "bad"]


def measure(
    command: list[str], folder: Path, environment: Mapping[str, str] | None = None
) -> tuple[float, float]:
    """Seconds of CPU and of wall time."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, timeout=1800)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, time.monotonic() - started


def check(files: list[Path], rows: list[dict[str, str]]) -> None:
    records = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    got = sorted((record["payload"]["id"], record["result"]["sentiment"]) for record in records)
    assert got == sorted((row["id"], "negative" if "bad" in row["text"] else "positive") for row in rows)


def trial(
    url: str,
    rows: list[dict[str, str]],
    agents: int | None,
    options: Sequence[str] = (),
    variables: Mapping[str, str] = {},
) -> tuple[float, float]:
    """SwarmRun with so many agents, or without agents the SDK's loop."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run = LocalRun(folder, url)
        run.rows(rows)
        if agents:
            run.worker["maxOutputTokens"] = 100
            run.spec |= {
                "agents": {"max": agents, "concurrency": IN_FLIGHT // agents},
                "budget": {"usd": 1000},
            }
            command = [sys.executable, "-m", "swarmrun.cli", "run", run.write(), "-o", "out", *options]
            figures = measure(command, folder, run.environment | variables)
        else:
            job = {"system": "Classify the review, in JSON.", "schema": SENTIMENT, "inFlight": IN_FLIGHT}
            (folder / "job.json").write_text(json.dumps(job))
            (folder / "out/results").mkdir(parents=True)
            loop = str(Path(__file__).with_name("sdk_loop.py"))
            figures = measure(
                [sys.executable, loop, url, "job.json", "rows.jsonl", "out/results/0.jsonl"], folder
            )
        check(list(folder.glob("out/results/*.jsonl")), rows)
        return figures


def random_rows(count: int) -> list[dict[str, str]]:
    chance = random.Random(1)
    return [{"id": f"r{n}", "text": " ".join(chance.choices(WORDS, k=30))} for n in range(count)]


@contextmanager
def model_server() -> Iterator[str]:
    serve = [sys.executable, "-m", "tests.support.model_server", "--latency", "0.05"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = random_rows(options.rows)
    contenders = {"Bare openai SDK loop, aiohttp": None, "SwarmRun, 1 agent": 1, "SwarmRun, 4 agents": 4}
    with model_server() as url:
        rounds = [[trial(url, rows, each) for each in contenders.values()] for _ in range(options.repeats)]
    print(f"{options.rows:,} rows on {platform.machine()}, Python {platform.python_version()}\n")
    print("| Contender | CPU per row, µs | Wall time, s |\n|---|---|---|")
    for name, trials in zip(contenders, zip(*rounds, strict=True), strict=True):
        cpu, wall = map(statistics.median, zip(*trials, strict=True))
        print(f"| {name} | {cpu / options.rows * 1e6:,.0f} | {wall:.2f} |")


if __name__ == "__main__":
    main()
