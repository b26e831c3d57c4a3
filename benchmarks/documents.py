"""A folder of 100,000 documents of 50 KB, each of which a model reads in two chunks."""

from collections import defaultdict

from benchmarks.harness import Options
from benchmarks.harness.figures import Findings, Target
from benchmarks.harness.measuring import MEMORY_TARGET, need_disk, scratch
from benchmarks.harness.model import MockModel
from benchmarks.harness.rows import classified, review
from benchmarks.harness.swarm import classifying, results, run_swarm

DOCUMENTS, SIZE = 100_000, 50_000
# The input, the index, the journal, the published results, and some to spare.
COPIES_ON_DISK = 5
_FILLER = "".join(review(number)["text"].replace("faulty", "sturdy") + ".\n\n" for number in range(300))


def document(number: int) -> str:
    return f"Report {number}: {review(number)['text']}.\n\n{_FILLER}"[: SIZE - 1] + "."


def run(options: Options) -> Findings:
    count = options.sized(DOCUMENTS)
    need_disk(count * SIZE * COPIES_ON_DISK)
    with scratch() as folder, MockModel() as model:
        for number in range(count):
            (shelf := folder / f"documents/{number // 1000}").mkdir(parents=True, exist_ok=True)
            (shelf / f"{number}.txt").write_text(document(number))
        cost = run_swarm(folder, classifying(model) | {"inputs": [{"uri": "documents"}]})
        spans = defaultdict(list)
        for record in results(folder):
            chunk, place = record["payload"], record["payload"]["chunk"]
            number = int(chunk["path"].rpartition("/")[2].removesuffix(".txt"))
            assert chunk["text"] == document(number)[place["start"] : place["end"]]
            assert record["result"] == classified(chunk)
            spans[number].append((place["start"], place["end"]))
    assert len(spans) == count and len(model.calls) == 2 * count
    for (start, middle), (overlap, end) in map(sorted, spans.values()):
        assert start == 0 < overlap <= middle < end == SIZE
    yield {
        "Documents": count,
        "Wall time, s": cost.wall,
        "CPU per document, µs": 1e6 * cost.cpu / count,
        "Peak memory, MiB": cost.peak,
    }
    yield Target(f"Peak memory at {count:,} documents of 50 KB", cost.peak, " MiB", at_most=MEMORY_TARGET)
