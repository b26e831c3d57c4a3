"""The file formats. Each is a function from a file to its rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from swarmrun.errors import InputError
from swarmrun.inputs.file import File
from swarmrun.inputs.formats.delimited import read_csv, read_tsv
from swarmrun.inputs.formats.excel import read_excel
from swarmrun.inputs.formats.html import read_html
from swarmrun.inputs.formats.json import read_json
from swarmrun.inputs.formats.json_lines import read_json_lines
from swarmrun.inputs.formats.parquet import read_parquet
from swarmrun.inputs.formats.pdf import read_pdf
from swarmrun.inputs.formats.text import read_lines, read_text
from swarmrun.inputs.formats.word import read_word
from swarmrun.inputs.row import Row
from swarmrun.spec.inputs import Format, Input


class Reader(NamedTuple):
    read: Callable[[File, Input], Iterator[Row]]
    suffixes: tuple[str, ...] = ()
    unit: str | None = None
    """What a row's number counts. A document has none."""
    binary: bool = False


READERS: dict[Format, Reader] = {
    "csv": Reader(read_csv, (".csv",), "line"),
    "tsv": Reader(read_tsv, (".tsv", ".tab"), "line"),
    "json": Reader(read_json, (".json",), "item"),
    "jsonl": Reader(read_json_lines, (".jsonl", ".ndjson"), "line"),
    "parquet": Reader(read_parquet, (".parquet", ".pq"), "row", binary=True),
    "excel": Reader(read_excel, (".xlsx", ".xlsm"), "row", binary=True),
    "lines": Reader(read_lines, (), "line"),
    "text": Reader(read_text),
    "html": Reader(read_html, (".html", ".htm", ".xhtml")),
    "pdf": Reader(read_pdf, (".pdf",), binary=True),
    "word": Reader(read_word, (".docx",), binary=True),
}
_BY_SUFFIX = {suffix: reader for reader in READERS.values() for suffix in reader.suffixes}
_SAVE_AS = {".xls": ".xlsx", ".xlsb": ".xlsx", ".ods": ".xlsx", ".doc": ".docx", ".odt": ".docx"}


def reader_for(file: File, source: Input) -> Reader | None:
    """None for a file that a folder or a glob passes over."""
    by_suffix = _BY_SUFFIX.get(file.suffix) or _BY_SUFFIX.get(file.served_as)
    reader = READERS[source.format] if source.format else _by_default(file, by_suffix)
    if reader.binary:
        is_lock = "/~$" in f"/{file.name}"  # Office leaves one beside each file that is open.
        chosen = file.origin in ("named", "glob") or reader is by_suffix
        return reader if chosen and not is_lock else None
    # An export may have a NUL in some cell.
    if file.is_text(source.encoding, by_first_line=reader is by_suffix and bool(reader.unit)):
        return reader
    if file.origin != "named":
        return None
    if file.suffix in _SAVE_AS:
        raise InputError(f"{file.name} cannot be read; save it as {_SAVE_AS[file.suffix]}")
    raise InputError(
        f"{file.name} is not a text file; set the input's format, or its encoding if it is UTF-16"
    )


def _by_default(file: File, by_suffix: Reader | None) -> Reader:
    """A folder holds documents, even where one is a table. A repository holds source code."""
    if not by_suffix or (file.origin in ("folder", "repository") and by_suffix.unit):
        return READERS["text"]
    return READERS["text"] if file.origin == "repository" and not by_suffix.binary else by_suffix
