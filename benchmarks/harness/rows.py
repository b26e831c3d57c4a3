"""The input that every contender gets, and the check of what it makes of it."""

import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

Row = dict[str, Any]
INPUT = "rows.jsonl"
_WORDS = ["the", "kettle", "handle", "water", "boils", "quickly", "never", "always", "good", "loud", "lid"]
_COMPLAINT = "faulty"


def _review(seed: int) -> str:
    dice = random.Random(seed)
    return " ".join([*dice.choices(_WORDS, k=30), dice.choice([_COMPLAINT, "sturdy"])])


_REVIEWS = [_review(seed) for seed in range(1009)]


def review(number: int) -> Row:
    """About 200 bytes. It is a function of the number, so checking ten million takes no memory."""
    return {"id": f"r{number}", "text": _REVIEWS[number % len(_REVIEWS)]}


def sentiment(text: str) -> str:
    return "negative" if _COMPLAINT in text else "positive"


def classified(row: Row) -> Row:
    return {"sentiment": sentiment(row["text"])}


def write_rows(folder: Path, count: int, make: Callable[[int], Row] = review) -> None:
    with (folder / INPUT).open("wb") as file:
        file.writelines(msgspec.json.encode(make(number)) + b"\n" for number in range(count))


def read_lines(files: Iterable[Path]) -> Iterable[Row]:
    for path in sorted(files):
        with path.open("rb") as file:
            yield from map(msgspec.json.decode, file)


def check(
    records: Iterable[Row], count: int, expected: Callable[[Row], Any], make: Callable[[int], Row] = review
) -> None:
    """Each row has one record, which has the row unchanged and the expected result."""
    seen = bytearray(count)
    for record in records:
        number = int(record["payload"]["id"][1:])
        row = make(number)
        assert (record["payload"], record["result"]) == (row, expected(row)), f"wrong: {record}"
        seen[number] += 1
    assert seen.count(1) == count, f"of {count:,} rows, {count - seen.count(1):,} have no record or several"
