"""JSON Lines: one object a line."""

from collections.abc import Iterator

import msgspec

from swarmrun.inputs.row import File, Row, lines
from swarmrun.spec import Input


def read_json_lines(file: File, source: Input) -> Iterator[Row]:
    for number, line in enumerate(lines(file, source.encoding), 1):
        if not (text := line.strip()):
            continue
        try:
            payload = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            yield Row(number, {"line": text}, problem=str(error))
            continue
        if isinstance(payload, dict):
            yield Row(number, payload, text.encode())
        else:
            yield Row(number, {"line": text}, problem="expected a JSON object, in curly braces")
