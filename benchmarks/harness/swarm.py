"""`swarmrun run` as a contender. A setting that is not named here or by the scenario has its default."""

import json
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness.measuring import Cost, measure, scratch
from benchmarks.harness.model import MockModel
from benchmarks.harness.rows import INPUT, Row, check, classified, read_lines, write_rows
from tests.support.local_run import SENTIMENT, manifest

SWARMRUN = Path(sys.executable).with_name("swarmrun")
INPUTS = [{"uri": INPUT, "idField": "id"}]
BY_AREA = {"inputs": [INPUTS[0] | {"areaField": "area"}]}
CLASSIFY = {
    "name": "classify",
    "instructions": "Classify the review, in JSON.",
    "prompt": "{{ text }}",
    "outputSchema": SENTIMENT,
    "maxOutputTokens": 100,
}


def classifying(model: MockModel) -> dict[str, Any]:
    price = {"inputPerMillion": 0.15, "outputPerMillion": 0.6}
    tier = {"name": "mock", "model": "mock", "baseURL": model.url, "price": price}
    return {"inputs": INPUTS, "models": [tier], "workers": [CLASSIFY], "budget": {"usd": 10_000}}


def handling(handler: str, **settings: Any) -> dict[str, Any]:
    return {"inputs": INPUTS, "workers": [{"name": handler, "handler": f"handlers:{handler}", **settings}]}


def write_manifest(folder: Path, spec: Mapping[str, Any]) -> Path:
    shutil.copy(Path(__file__).with_name("handlers.py"), folder)
    (path := folder / "run.yaml").write_text(json.dumps(manifest(spec)))
    return path


def run_swarm(
    folder: Path, spec: Mapping[str, Any], options: Sequence[str] = (), *details: Any, **named: Any
) -> Cost:
    """Further arguments are those of `measure`."""
    command = [SWARMRUN, "run", write_manifest(folder, spec), "--output", "out", *options]
    return measure(command, folder, *details, **named)


def results(folder: Path) -> Iterable[Row]:
    return read_lines(folder.glob("out/results/*.jsonl"))


def summary(folder: Path) -> Row:
    return json.loads((folder / "out/summary.json").read_text())


def classify_rows(model: MockModel, count: int, settings: Mapping[str, Any] = {}, *details: Any) -> Cost:
    """A checked run of one model call a row. Further arguments are those of `run_swarm`."""
    with scratch() as folder:
        write_rows(folder, count)
        before = len(model.calls)
        cost = run_swarm(folder, classifying(model) | settings, *details)
        check(results(folder), count, classified)
        assert len(model.calls) - before == count, "a row was paid for twice"
        return cost


def handle_rows(count: int, settings: Mapping[str, Any] = {}) -> Cost:
    """A checked run of the empty handler."""
    with scratch() as folder:
        write_rows(folder, count)
        cost = run_swarm(folder, handling("empty") | settings)
        check(results(folder), count, lambda row: row["id"])
        return cost
