"""From a model's text to a checked result."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from swarmrun.spec.schemas import Schema

_REASONING = re.compile(r"(?:\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z))+", re.DOTALL)
# Some chat templates open the block themselves, so that the reply only closes it.
_CLOSING_ALONE = re.compile(r"^</think>$", re.MULTILINE)
# No JSON string holds a line break, so fences within one make no block.
_CODE_BLOCK = re.compile(r"(?:^```\w*|```\w*[ \r]*\n)(.*?)```", re.DOTALL)
_OPENING = re.compile(r"[\[{]")
# Bounds the time that a reply full of brackets can take.
_MAX_TRIES = 50


def without_reasoning(text: str) -> str:
    reasoning = _REASONING.match(text) or ("<think>" not in text and _CLOSING_ALONE.search(text))
    return text[reasoning.end() if reasoning else 0 :].strip()


def parse_result(text: str, schema: Schema) -> Any:
    """The JSON in the text that matches the schema. Raises ValueError, in words fit for the model."""
    try:
        candidates = [msgspec.json.decode(text)]
    except (msgspec.DecodeError, RecursionError):
        candidates = list(_embedded_json(text))
        if schema.source.get("type") == "string" and not candidates:
            candidates = [text]
    problems = [schema.problem(candidate) for candidate in candidates]
    matching = [each for each, problem in zip(candidates, problems, strict=True) if problem is None]
    if not matching:
        raise ValueError(problems[-1] if problems else "the reply holds no JSON")
    if any(each != matching[0] for each in matching):
        raise ValueError("the reply holds several different answers")
    return matching[0]


def _embedded_json(text: str) -> Iterator[Any]:
    """The values in code blocks or, where there are none, among the prose."""
    for part in _CODE_BLOCK.findall(text) if text.count("```") == 2 else ():
        try:
            yield msgspec.json.decode(part)
            return
        except (msgspec.DecodeError, RecursionError):
            pass
    decoder, position = json.JSONDecoder(), 0
    for _ in range(_MAX_TRIES):
        if not (opening := _OPENING.search(text, position)):
            return
        try:
            position = decoder.raw_decode(text, opening.start())[1]
            # Decoded again, since the standard library lets NaN and lone surrogates through.
            yield msgspec.json.decode(text[opening.start() : position])
        except json.JSONDecodeError as error:
            # Going on from the error keeps a part of a broken answer from passing for the whole.
            position = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            return
