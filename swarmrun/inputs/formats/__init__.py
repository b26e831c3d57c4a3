"""The file formats. Each is a function from a file to its rows."""

from collections.abc import Callable, Iterator

from swarmrun.inputs.formats.delimited import read_csv, read_tsv
from swarmrun.inputs.formats.json_lines import read_json_lines
from swarmrun.inputs.formats.text import read_lines, read_text
from swarmrun.inputs.row import File, Row
from swarmrun.spec.inputs import Format, Input

READERS: dict[Format, Callable[[File, Input], Iterator[Row]]] = {
    "csv": read_csv,
    "tsv": read_tsv,
    "jsonl": read_json_lines,
    "text": read_text,
    "lines": read_lines,
}
SUFFIXES: dict[str, Format] = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
