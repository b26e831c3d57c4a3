"""The built-in workers against independent answers, each through `swarmrun run`.

They take a folder or a model of the user's, and so are no part of `make bench`.

python -m benchmarks.builtin_workers map FOLDER            against Python's ast
python -m benchmarks.builtin_workers testgaps COVERAGE     against this project's coverage.json
python -m benchmarks.builtin_workers model URL NAME        one small task of each worker, by a real model
"""

import json
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import ROOT
from benchmarks.harness.measuring import scratch
from tests.support.local_run import LocalRun
from tests.support.model_server import ModelServer
from tests.support.outlines import by_ast, by_map, gaps_by_coverage, gaps_by_worker


@contextmanager
def local_run(script=None):
    with scratch() as folder, ModelServer(script) as server:
        yield LocalRun(folder, server.url)


def timed(run):
    started = time.monotonic()
    run.start()
    assert run.wait(600) == 0, run.printed
    return time.monotonic() - started


def check_map(folder):
    with local_run() as run:
        run.spec = {
            "inputs": [{"uri": f"{Path(folder).resolve()}/**/*.py"}],
            "workers": [{"name": "map", "builtin": "map"}],
        }
        took, records = timed(run), run.records()
    expected = {name: by_ast(each["payload"]["text"]) for name, each in records.items()}
    wrong = [name for name, each in records.items() if by_map(each["result"]) != expected[name]]
    symbols, imports = (sum(map(len, part)) for part in zip(*expected.values(), strict=True))
    print(f"{len(records):,} files, {symbols:,} functions and classes, {imports:,} imports, in {took:.1f} s")
    print(f"Files that differ from ast: {len(wrong)}", *wrong, sep="\n")


def check_testgaps(coverage):
    report = json.loads(Path(coverage).read_text())
    with local_run(lambda call: '{"cases": []}') as run:
        rows = [{"path": path, "text": (ROOT / path).read_text()} for path in report["files"]]
        run.rows(rows)
        run.spec["workers"] = [{"name": name, "builtin": name} for name in ("map", "testgaps")]
        run.spec["inputs"] = [
            {"uri": "rows.jsonl", "workers": ["map", "testgaps"]},
            {"uri": str(Path(coverage).resolve())},
        ]
        timed(run)
        found = gaps_by_worker(
            each["result"] for each in run.records().values() if each["taskType"] == "testgaps"
        )
    expected = gaps_by_coverage(report)
    wrong = [key for key, gap in expected.items() if found.get(key) != gap]
    lines, branches = (sum(map(len, part)) for part in zip(*found.values(), strict=True))
    totals = report["totals"]
    print(f"{len(rows)} files. Missing lines: {lines:,}; by coverage.py {totals['missing_lines']:,}.")
    print(f"Missing branches: {branches:,}; by coverage.py {totals['missing_branches']:,}.")
    print(f"Functions with gaps: {len(expected):,}. Those that differ: {len(wrong)}", *wrong, sep="\n")


def try_model(url, name):
    examples, coders = (
        ROOT / "examples",
        ["audit", "deepdive", "document", "refactor", "optimize", "testgaps"],
    )
    patient = {"maxOutputTokens": 200, "timeout": "15m", "retries": 0}
    with scratch() as folder:
        run = LocalRun(folder, url)
        shutil.copy(examples / "repository-review/shop/users.py", folder)
        shutil.copy(examples / "document-index/documents/annual-report.txt", folder)
        run.tier |= {"model": name, "params": {"temperature": 0}, "maxInFlight": 1}
        run.spec["workers"] = [
            {"name": each, "builtin": each} | patient for each in ("ultralearn", "map", *coders)
        ]
        run.spec["inputs"] = [{"uri": "annual-report.txt"}, {"uri": "users.py", "workers": ["map", *coders]}]
        run.start()
        run.wait(3600)
        for record in (run.records() | run.records("failed")).values():
            shown = {field: record[field] for field in ("result", "error", "warnings") if field in record}
            print(record["taskType"], json.dumps(shown))


if __name__ == "__main__":
    checks = {"map": check_map, "testgaps": check_testgaps, "model": try_model}
    checks[sys.argv[1]](*sys.argv[2:])
