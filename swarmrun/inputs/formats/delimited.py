"""CSV and TSV. Cells stay text, so leading zeros and long numbers survive."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from swarmrun.inputs.file import File
from swarmrun.inputs.formats.table import SAMPLE_ROWS, Table, count_titles
from swarmrun.inputs.limits import MAX_ROW_CHARS
from swarmrun.inputs.row import Row
from swarmrun.spec import Input

DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')

csv.field_size_limit(MAX_ROW_CHARS)


def read_csv(file: File, source: Input) -> Iterator[Row]:
    return _read(file, source, DELIMITERS)


def read_tsv(file: File, source: Input) -> Iterator[Row]:
    return _read(file, source, "\t")


def _read(file: File, source: Input, delimiters: str) -> Iterator[Row]:
    text = file.lines(source.encoding)
    sample = list(islice(text, SAMPLE_ROWS + (source.header_row or 0)))
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        sample[0], delimiters = "\n", hint[1]
    delimiter = source.delimiter or max(delimiters, key=lambda each: _fit(sample, source, each))
    spaced = not source.columns and _is_spaced(sample, delimiter)
    table = Table(file, source, _records(chain(sample, text), delimiter, spaced=spaced))
    width = len(table.columns)
    for number, cells in table.records:
        if len(cells) != width:
            if len(cells) < table.named_width or any(cells[width:]):
                problem = f"expected {width} cells, found {len(cells)}; quote any that holds {delimiter!r}"
                yield Row(number, {"cells": cells}, problem=problem)
                continue
            cells += [""] * (width - len(cells))
        if not table.is_header(cells):
            yield Row(number, table.payload(cells))


def _fit(sample: list[str], source: Input, delimiter: str) -> int:
    """How many of the sample's rows this delimiter splits as it splits the header."""
    records = [each for each in _records(sample, delimiter) if each[0] >= (source.header_row or 0)]
    widths = [len(cells) for _, cells in records[0 if source.header_row else count_titles(records) :]]
    return widths.count(widths[0]) if widths and widths[0] > 1 else 0


def _is_spaced(sample: list[str], delimiter: str) -> bool:
    """Whether a space follows each of the header's separators, as in a file that was typed."""
    _, header = next(_records(sample, delimiter), (0, []))
    return len(header) > 1 and header[0][:1] != " " and all(cell[:1] == " " for cell in header[1:])


def _are_whole_rows(lines: list[str], delimiter: str, width: int, *, spaced: bool) -> bool:
    """Whether lines that read as one row, with a quoted cell of several lines, are rather a row each."""
    if not all(0 < line.count(delimiter) == width - 1 for line in lines):
        return False
    # Prose has commas and semicolons of its own, as in an address, so with those it takes more to tell.
    is_prose = not spaced and any(line.partition(delimiter)[2].startswith(" ") for line in lines[1:])
    return delimiter == "\t" or (len(lines) > 2 and not is_prose)


def _records(text: Iterable[str], delimiter: str, *, spaced: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number. A stray quote never swallows the rows below it."""
    source = iter(text)
    taken: list[str] = []
    put_back: deque[str] = deque()

    def next_line() -> str:
        if taken and put_back:  # From here it would go just as it went for the last stray quote.
            raise csv.Error
        line = put_back.popleft() if put_back else next(source, "")
        if line:
            taken.append(line)
        return line

    def split(line: str) -> list[str]:
        return line.rstrip("\r\n").split(delimiter)

    number, width = 1, 0
    while True:
        reader = csv.reader(iter(next_line, ""), delimiter=delimiter, strict=True, skipinitialspace=spaced)
        try:
            for cells in reader:
                if len(taken) > 1 and _are_whole_rows(taken, delimiter, width or len(cells), spaced=spaced):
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
