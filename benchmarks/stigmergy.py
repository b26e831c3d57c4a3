"""How many more hits the swarm finds than input order does, in the first fifth of its claims.

The real corpus is this Python's standard library: a task is 40 lines of a file, its area is the file, and a
hit is a construct that few files use. Input order is averaged over all starting points, which makes it a
fifth of the hits.
"""

import re
import sysconfig
import tempfile
from pathlib import Path

from tests.support.areas import skewed_rows
from tests.support.local_run import LocalRun

CONSTRUCTS = {"async def": r"\basync def\b", "yield from": r"\byield from\b", "lambda": r"\blambda\b"}
HANDLER = """
    import asyncio, re
    async def work(task, ctx):
        await asyncio.sleep(0.02)  # In place of a model's latency.
        return bool(re.search({!r}, task.payload["text"]))
"""


def library_rows() -> list[dict[str, str]]:
    rows, library = [], Path(sysconfig.get_path("stdlib"))
    for path in sorted(library.rglob("*.py")):
        if "site-packages" not in path.parts:
            lines, area = path.read_text(errors="replace").splitlines(), str(path.relative_to(library))
            for start in range(0, len(lines), 40):
                rows.append({"id": f"{area}:{start}", "area": area, "text": "\n".join(lines[start:][:40])})
    return rows


def measure(name: str, rows: list[dict[str, str]], pattern: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = LocalRun(Path(scratch), "")
        run.rows(rows)
        run.handler(HANDLER.format(pattern), heat="result")
        run.spec |= {"models": [], "budget": None}
        run.spec["inputs"][0]["areaField"] = "area"
        assert run.run() == 0, run.printed
        hits = [record["result"] for record in run.records().values()]
    assert sum(hits) == sum(bool(re.search(pattern, row["text"])) for row in rows)
    found = sum(hits[: len(hits) // 5])
    print(f"| {name} | {len(rows):,} | {sum(hits):,} | {found:,} | {found / (sum(hits) / 5):.1f} |")


if __name__ == "__main__":
    print("| Corpus | Tasks | Hits | Found in a fifth | Times input order |\n|---|---|---|---|---|")
    for seed in range(3):
        measure(f"Skewed, seed {seed}", skewed_rows(seed, areas=100, per_area=100), "bad")
    library = library_rows()
    for construct, pattern in CONSTRUCTS.items():
        measure(f"Standard library, `{construct}`", library, pattern)
