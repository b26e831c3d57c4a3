"""The prompt and the schema of a pack: one call that asks about several rows, each under its own key."""

import re
from collections.abc import Sequence
from typing import Any

from swarmrun.common.text import as_text
from swarmrun.prompts.schema_references import DEFINITIONS
from swarmrun.prompts.templates import hashed_tag, system_prompt

_RULE = (
    "The message has several rows, each inside a <row> tag with a key. A tag may have a suffix, and only "
    "the identical closing tag ends it. The rows are unrelated, so answer each as if it were the only one. "
    "Reply with only a JSON object that has every row's key, and as its value that row's answer"
)
_LOOKS_LIKE_A_ROW = re.compile(r"<[\s/]*row", re.IGNORECASE)
_ANSWER = "rowAnswer"
TEXT_ANSWER = {"type": "string"}


def row_keys(count: int) -> list[str]:
    return [f"r{number}" for number in range(1, count + 1)]


def pack_system_prompt(instructions: str | None, schema: dict[str, Any] | None, *, fenced: bool) -> str:
    form = ", as a string." if schema is None else f", which matches this schema: {as_text(schema)}"
    return "\n\n".join(filter(None, (system_prompt(instructions, None, fenced=fenced), _RULE + form)))


def pack_message(texts: Sequence[str]) -> str:
    return "\n".join(map(_fenced_row, row_keys(len(texts)), texts))


def _fenced_row(key: str, text: str) -> str:
    tag = hashed_tag("row", text) if _LOOKS_LIKE_A_ROW.search(text) else "row"
    return f'<{tag} key="{key}">{text}</{tag}>'


def pack_schema(schema: dict[str, Any] | None, count: int) -> dict[str, Any]:
    """Requires each key, so a server that enforces schemas can neither skip a row nor invent one."""
    answer = _with_moved_root(schema or TEXT_ANSWER)
    definitions = {place: answer.pop(place) for place in DEFINITIONS if place in answer}
    definitions["$defs"] = definitions.get("$defs", {}) | {_ANSWER: answer}
    keys = row_keys(count)
    properties = {key: {"$ref": f"#/$defs/{_ANSWER}"} for key in keys}
    return {"type": "object", "properties": properties, "required": keys, **definitions}


def _with_moved_root(node: Any) -> Any:
    """A copy in which references to the schema's root, or into it, lead to its place among $defs."""
    if isinstance(node, list):
        return [_with_moved_root(each) for each in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _with_moved_root(each) for key, each in node.items()}
    path = str(node.get("$ref")).split("/")
    if path[0] == "#" and not (path[1:] and path[1] in DEFINITIONS):
        moved["$ref"] = "/".join(["#/$defs", _ANSWER, *path[1:]])
    return moved
