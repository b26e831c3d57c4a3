"""CSV and TSV. Cells stay text, so leading zeros and long numbers survive."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from swarmrun.errors import InputError
from swarmrun.inputs.row import MAX_ROW_CHARS, File, Row, lines
from swarmrun.spec import Input
from swarmrun.spec.base import repeated

DELIMITERS = ",;\t|"
_SAMPLE_LINES = 50

csv.field_size_limit(MAX_ROW_CHARS)


def read_csv(file: File, source: Input) -> Iterator[Row]:
    return _read(file, source, DELIMITERS)


def read_tsv(file: File, source: Input) -> Iterator[Row]:
    return _read(file, source, "\t")


def _read(file: File, source: Input, delimiters: str) -> Iterator[Row]:
    text = lines(file, source.encoding)
    sample = list(islice(text, _SAMPLE_LINES))
    delimiter = source.delimiter or max(delimiters, key=lambda each: _fit(sample, each))
    records = _records(chain(sample, text), delimiter)
    columns = source.columns or _header(file, records)
    for number, cells in records:
        if len(cells) == len(columns):
            yield Row(number, dict(zip(columns, cells, strict=False)))
        else:
            problem = f"expected {len(columns)} cells, found {len(cells)}; quote any that holds {delimiter!r}"
            yield Row(number, {"cells": cells}, problem=problem)


def _fit(sample: list[str], delimiter: str) -> int:
    """How many of the sample's rows this delimiter splits as it splits the first."""
    widths = [len(cells) for _, cells in _records(sample, delimiter)]
    return widths.count(widths[0]) if widths and widths[0] > 1 else 0


def _header(file: File, records: Iterator[tuple[int, list[str]]]) -> list[str]:
    number, cells = next(records, (0, []))
    columns = [cell.strip() or f"column{place}" for place, cell in enumerate(cells, 1)]
    if twice := repeated(columns):
        raise InputError(
            f"{file.name}, line {number}: two columns are named {twice[0]!r}; rename one, "
            "or set the input's columns if the file has no header"
        )
    return columns


def _records(text: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number. A stray quote never swallows the rows below it."""
    source = iter(text)
    taken: list[str] = []
    put_back: deque[str] = deque()

    def next_line() -> str:
        line = put_back.popleft() if put_back else next(source, "")
        if line:
            taken.append(line)
        return line

    def split(line: str) -> list[str]:
        return line.rstrip("\r\n").split(delimiter)

    number, width = 1, 0
    while True:
        reader = csv.reader(iter(next_line, ""), delimiter=delimiter, strict=True)
        try:
            for cells in reader:
                if len(taken) > 1 and all(1 < len(split(line)) == (width or len(cells)) for line in taken):
                    raise csv.Error("these lines are whole rows between two stray quotes")
                if any(cells) and not "".join(cells).isspace():
                    width = width or len(cells)
                    yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            cells = split(taken[0])
            width = width or len(cells)
            yield number, cells
            number += 1
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()
