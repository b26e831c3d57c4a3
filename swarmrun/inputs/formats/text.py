"""Plain text, Markdown and source code, with a row for each file."""

from typing import Any

from swarmrun.inputs.file import File
from swarmrun.inputs.formats.shared.document import document, whole_text
from swarmrun.inputs.reader import Reader
from swarmrun.spec import Input


def read_text(file: File, source: Input) -> dict[str, Any]:
    return {"text": whole_text(file, source.encoding)}


READER = Reader(document(read_text))
