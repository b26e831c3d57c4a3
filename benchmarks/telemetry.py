"""What metrics and tracing add to the CPU of a model call, over all of a run's processes.

The metrics are scraped every five seconds. The collector and the scraper are not counted.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import median

from benchmarks.harness import Options
from benchmarks.harness.figures import Findings, Target, shown
from benchmarks.harness.measuring import Cost
from benchmarks.harness.model import MockModel
from benchmarks.harness.swarm import classify_rows
from tests.support.collector import Collector
from tests.support.ports import free_port
from tests.support.prometheus import fetch

ROWS, TURNS = 50_000, 3


@contextmanager
def scraping(port: int) -> Iterator[list[str]]:
    pages, done = [], threading.Event()

    def scrape() -> None:
        while not done.wait(5 if pages else 0.5):
            with suppress(OSError):
                pages.append(fetch(port, "/metrics"))

    threading.Thread(target=scrape, daemon=True).start()
    try:
        yield pages
    finally:
        done.set()


def observed(model: MockModel, rows: int) -> Cost:
    port = free_port()
    with Collector() as collector, scraping(port) as pages:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        cost = classify_rows(model, rows, {}, ["--metrics-port", str(port)], variables)
    assert collector.spans("swarm.run") and collector.spans("chat") and pages
    return cost


def run(options: Options) -> Findings:
    rows, trials = options.sized(ROWS), {"None": classify_rows, "Metrics and default tracing": observed}
    with MockModel() as model:
        turns = [[1e6 * trial(model, rows).cpu / rows for trial in trials.values()] for _ in range(TURNS)]
    samples = list(zip(*turns, strict=True))
    medians = [median(costs) for costs in samples]
    shares = [typical / medians[0] - 1 for typical in medians]
    for name, costs, typical, added in zip(trials, samples, medians, shares, strict=True):
        yield {
            "Telemetry": name,
            "Calls": rows,
            f"CPU per call, median of {TURNS}, µs": typical,
            "Range": f"{shown(min(costs))} to {shown(max(costs))}",
            "Added": f"{added:.1%}",
        }
    yield Target("CPU that metrics and tracing add to a call", 100 * shares[-1], "%", at_most=10)
