"""swarmrun results"""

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


def print_results(run: Run, selection: Selection | None, form: ResultFormat, file: Path | None) -> int:
    # A table has a row for each of the input's, so that the two line up.
    selection = selection or ("complete" if form == "jsonl" else "all")
    with ExitStack() as stack:
        sink = stack.enter_context(_open(file)) if file else _standard_output(form)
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


def _open(file: Path) -> BinaryIO:
    try:
        return file.open("wb")
    except OSError as error:
        raise OutputError(f"cannot write to {file}: {error.strerror}") from None


def _standard_output(form: ResultFormat) -> BinaryIO:
    if form == "parquet" and sys.stdout.isatty():
        raise OutputError("Parquet is not for a terminal; add --output FILE")
    return standard_output()
