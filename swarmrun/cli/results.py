"""swarmrun results"""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO

from swarmrun.cli.targets import Run
from swarmrun.cli.text import standard_output
from swarmrun.errors import OutputError
from swarmrun.outputs.layout import ResultFormat, Selection
from swarmrun.outputs.reader import OutputReader
from swarmrun.outputs.table import Table
from swarmrun.outputs.table_formats import write_csv, write_parquet

_FORMATS: dict[str, ResultFormat] = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet"}
_WORKBOOKS = (".xlsx", ".xls", ".ods")


def print_results(run: Run, selection: Selection | None, form: ResultFormat | None, file: Path | None) -> int:
    suffix = file.suffix.lower() if file else ""
    if suffix in _WORKBOOKS:
        raise OutputError(f"SwarmRun writes no {suffix} files; name a .csv file, which spreadsheets open")
    form = form or _FORMATS.get(suffix, "jsonl")
    # A table has a row for each of the input's, so that the two line up.
    selection = selection or ("complete" if form == "jsonl" else "all")
    return _save(run, selection, form, file) if file else _write(run, selection, form, _standard_output(form))


def _write(run: Run, selection: Selection, form: ResultFormat, sink: BinaryIO) -> int:
    with ExitStack() as stack:
        records: Iterable[bytes]
        if isinstance(run, OutputReader):
            records = run.records(selection)
        elif form == "jsonl":
            return run.run_command("results", ["--status", selection], sink)
        else:  # Sorting takes disk, which the pod that reads the output has little of.
            records = fetched = stack.enter_context(tempfile.TemporaryFile())
            if code := run.run_command("results", ["--status", selection], fetched):
                return code
            fetched.seek(0)
        if form == "jsonl":
            sink.writelines(records)
        else:
            write = write_csv if form == "csv" else write_parquet
            write(stack.enter_context(closing(Table(records))), sink)
        sink.flush()
    return 0


def _save(run: Run, selection: Selection, form: ResultFormat, file: Path) -> int:
    """An earlier file is kept until the whole of the new one has been read."""
    with tempfile.TemporaryFile() as draft:
        if code := _write(run, selection, form, draft):
            return code
        draft.seek(0)
        try:
            with file.open("wb") as sink:
                shutil.copyfileobj(draft, sink)
        except OSError as error:
            raise OutputError(f"cannot write to {file}: {error.strerror}") from None
    return 0


def _standard_output(form: ResultFormat) -> BinaryIO:
    if form == "parquet" and sys.stdout.isatty():
        raise OutputError("Parquet is not for a terminal; add --output FILE")
    return standard_output()
