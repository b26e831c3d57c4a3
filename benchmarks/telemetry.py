"""What metrics and tracing add to the CPU of a model call, over all of a run's processes.

The metrics are scraped every five seconds. The model server, the collector and the scraper are not counted.
"""

import argparse
import platform
import random
import statistics
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmarks.model_calls import model_server, random_rows, trial
from tests.support.collector import Collector
from tests.support.prometheus import fetch, free_port


@contextmanager
def scraping(port: int) -> Iterator[list[str]]:
    pages, done = [], threading.Event()

    def scrape() -> None:
        while not done.wait(5):
            with suppress(OSError):
                pages.append(fetch(port, "/metrics"))

    threading.Thread(target=scrape, daemon=True).start()
    try:
        yield pages
    finally:
        done.set()


def observed(url: str, rows: list[dict[str, str]], agents: int, variables: dict[str, str]) -> float:
    port = free_port()
    with Collector() as collector, scraping(port) as pages:
        variables = variables | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        cpu, _ = trial(url, rows, agents, ["--metrics-port", str(port)], variables)
    assert collector.spans("swarm.run") and collector.spans("chat") and "duration_seconds_count" in pages[-1]
    return cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--agents", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--every-task", action="store_true", help="also measure tracing without sampling")
    options = parser.parse_args()
    rows, agents = random_rows(options.rows), options.agents
    with model_server() as url:
        contenders = {
            "None": lambda: trial(url, rows, agents)[0],
            "Metrics and default tracing": lambda: observed(url, rows, agents, {}),
        }
        if options.every_task:
            always = {"OTEL_TRACES_SAMPLER": "always_on"}
            contenders["Metrics, and every task traced"] = lambda: observed(url, rows, agents, always)
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for turn in range(options.repeats):
            for name in random.Random(turn).sample(list(contenders), len(contenders)):
                seconds[name].append(contenders[name]())
    print(
        f"{options.rows:,} rows, {agents} agents, {platform.machine()}, Python {platform.python_version()}\n"
    )
    print("| Telemetry | CPU per call, µs | Range | Added |\n|---|---|---|---|")
    for name, trials in seconds.items():
        least, median, most = (f(trials) / options.rows * 1e6 for f in (min, statistics.median, max))
        added = statistics.median(trials) / statistics.median(seconds["None"]) - 1
        print(f"| {name} | {median:,.0f} | {least:,.0f} to {most:,.0f} | {added:.1%} |")


if __name__ == "__main__":
    main()
