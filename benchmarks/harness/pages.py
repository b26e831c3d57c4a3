"""Writes the stored figures into the docs, each table between `<!-- bench NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Mapping

from benchmarks.harness import ROOT
from benchmarks.harness.figures import Figures, table
from benchmarks.harness.plot import draw
from benchmarks.harness.sizing import one_redis, redis_cluster

_BLOCK = re.compile(r"(<!-- bench (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def write_pages(stored: Mapping[str, Figures]) -> None:
    blocks = {name: f"{table(each.lines)}\n\n{_source(name, each)}" for name, each in stored.items()}
    blocks["targets"] = table(
        [
            {"Scenario": f"`{name}`{_trial(figures)}"} | target.cells()
            for name, figures in stored.items()
            for target in figures.targets
        ]
    )
    if stored.keys() >= {"model-calls", "many-agents"}:
        sources = " ".join(_source(name, stored[name]) for name in ("model-calls", "many-agents"))
        blocks["one-redis"] = f"{table(one_redis(stored))}\n\n{sources}"
        blocks["redis-cluster"] = table(redis_cluster(stored))

    def fill(block: re.Match[str]) -> str:
        return f"{block[1]}{blocks[block[2]]}\n{block[3]}" if block[2] in blocks else block[0]

    for page in (ROOT / "docs").glob("*.md"):
        page.write_text(_BLOCK.sub(fill, page.read_text()))
    draw(stored, ROOT / "docs/images/performance.svg")


def _trial(figures: Figures) -> str:
    return "" if figures.scale == 1 else f" at {figures.scale:.0%} of its size"


def _source(name: str, figures: Figures) -> str:
    return f"From `make bench ARGS={name}`{_trial(figures)}, on {figures.machine}."
