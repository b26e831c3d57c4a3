"""Plain text, with a row for each line."""

from collections.abc import Iterator

from swarmrun.inputs.file import File
from swarmrun.inputs.reader import Reader, Row
from swarmrun.spec import Input


def read_lines(file: File, source: Input) -> Iterator[Row]:
    for number, line in enumerate(file.lines(source.encoding), 1):
        if not line.isspace():
            yield Row(number, {"text": line.rstrip("\r\n")})


READER = Reader(read_lines, unit="line")
