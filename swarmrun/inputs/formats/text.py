"""Plain text: a task for each file, or for each line."""

import posixpath
from collections.abc import Iterator

from swarmrun.errors import InputError
from swarmrun.inputs.row import MAX_ROW_CHARS, File, Row, lines
from swarmrun.spec import Input


def read_text(file: File, source: Input) -> Iterator[Row]:
    if file.path.stat().st_size > MAX_ROW_CHARS:
        yield Row(0, {"path": file.name}, problem=f"the file has over {MAX_ROW_CHARS:,} bytes; split it")
        return
    folder = posixpath.dirname(file.name) or "."
    try:
        yield Row(0, {"path": file.name, "text": "".join(lines(file, source.encoding))}, area=folder)
    except InputError as error:  # One odd file among thousands fails alone.
        yield Row(0, {"path": file.name}, problem=str(error))


def read_lines(file: File, source: Input) -> Iterator[Row]:
    for number, line in enumerate(lines(file, source.encoding), 1):
        if not line.isspace():
            yield Row(number, {"text": line.rstrip("\r\n")})
