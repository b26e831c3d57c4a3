"""Plain text, Markdown and source code: a row for each file, or for each line."""

from collections.abc import Iterator
from typing import Any

from swarmrun.inputs.file import File
from swarmrun.inputs.formats.document import document, whole_text
from swarmrun.inputs.row import Row
from swarmrun.spec import Input


@document
def read_text(file: File, source: Input) -> dict[str, Any]:
    return {"text": whole_text(file, source.encoding)}


def read_lines(file: File, source: Input) -> Iterator[Row]:
    for number, line in enumerate(file.lines(source.encoding), 1):
        if not line.isspace():
            yield Row(number, {"text": line.rstrip("\r\n")})
