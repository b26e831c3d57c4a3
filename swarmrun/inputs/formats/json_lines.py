"""JSON Lines: one object a line."""

from collections.abc import Iterator
from typing import Any

import msgspec

from swarmrun.inputs.file import File
from swarmrun.inputs.limits import MAX_DEPTH
from swarmrun.inputs.row import Row
from swarmrun.spec import Input

TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


def read_json_lines(file: File, source: Input) -> Iterator[Row]:
    for number, line in enumerate(file.lines(source.encoding), 1):
        # Files that were joined end to end have byte-order marks in the middle.
        if text := line.strip().removeprefix("\ufeff"):
            yield json_row(number, text)


def json_row(number: int, text: str) -> Row:
    """The object is passed on as it was written, so that no number loses a digit."""
    content = text.encode()
    try:
        payload = msgspec.json.decode(content)
    except msgspec.DecodeError as error:
        problem = str(error)
    except RecursionError:
        problem = TOO_DEEP
    else:
        if not isinstance(payload, dict):
            problem = "expected a JSON object, in curly braces"
        elif len(content) > 2 * MAX_DEPTH and _too_deep(payload):
            problem = TOO_DEEP
        else:
            return Row(number, payload, content)
    return Row(number, {"line": text}, problem=problem)


def _too_deep(payload: dict[str, Any]) -> bool:
    level: list[Any] = [payload]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for each in level
            for child in (each.values() if type(each) is dict else each)
            if type(child) in (dict, list)
        ]
        if not level:
            return False
    return True
