"""How many more hits the swarm finds than input order does, in the first fifth of its results.

The real corpus is this Python's standard library: a task is 40 lines of a file, its area is the file, and a
hit is a construct that few files use. Input order is averaged over all starting points, which makes it a
fifth of the hits.
"""

import re
import sysconfig
from pathlib import Path

from benchmarks.harness import Options
from benchmarks.harness.figures import Cells, Findings
from benchmarks.harness.measuring import scratch
from benchmarks.harness.rows import Row, write_rows
from benchmarks.harness.swarm import BY_AREA, handling, results, run_swarm
from tests.support.areas import skewed_rows

LINES, SKEWED_AREAS = 40, 100


def library_rows() -> list[Row]:
    rows, library = [], Path(sysconfig.get_path("stdlib"))
    for path in sorted(library.rglob("*.py")):
        if "site-packages" not in path.parts:
            lines, area = path.read_text(errors="replace").splitlines(), str(path.relative_to(library))
            for start in range(0, len(lines), LINES):
                rows.append({"id": f"{area}:{start}", "area": area, "text": "\n".join(lines[start:][:LINES])})
    return rows


def search(corpus: str, rows: list[Row], words: str) -> Cells:
    pattern = rf"\b{words}\b"
    with scratch() as folder:
        write_rows(folder, len(rows), lambda number: rows[number] | {"pattern": pattern})
        run_swarm(folder, handling("search", heat="result") | BY_AREA | {"agents": {"max": 1}})
        hits = [record["result"] for record in results(folder)]
    assert sum(hits) == sum(bool(re.search(pattern, row["text"])) for row in rows)
    found = sum(hits[: len(hits) // 5])
    return {
        "Corpus": corpus,
        "Tasks": len(rows),
        "Hits": sum(hits),
        "Found in a fifth": found,
        "Times input order": 5 * found / sum(hits),
    }


def run(options: Options) -> Findings:
    for seed in range(3):
        yield search(f"Skewed, seed {seed}", skewed_rows(seed, SKEWED_AREAS, options.sized(100)), "bad")
    library = library_rows()
    for construct in ("async def", "yield from", "lambda"):
        yield search(f"Standard library, `{construct}`", library[: options.sized(len(library))], construct)
