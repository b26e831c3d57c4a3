"""Rewrites a user's schema into the subset of JSON Schema that a server enforces.

The subset never rules out an answer that the user wants. What it leaves out is still in the system prompt,
and every reply is checked against the user's own schema.
"""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

from swarmrun.prompts.schema_references import DEFINITIONS

_PLAIN_REFERENCE = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")
# Each of these can bring in properties that a closed object would forbid.
_ADDS_PROPERTIES = {"anyOf", "oneOf", "$ref", "if", "patternProperties", "dependentSchemas", "dependencies"}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_NULL = {"type": "null"}


class Unenforceable(ValueError):
    """The schema has no equivalent in the subset. The message says why."""


@dataclass(frozen=True)
class Subset:
    """What a server takes beside types, enums, alternatives, references, arrays and closed objects."""

    keywords: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()
    optional_properties: bool = False
    """Without them, null stands for a property that is left out."""
    typed_enums: bool = True


OPENAI = Subset(
    (
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
        *("minLength", "maxLength", "pattern", "minItems", "maxItems"),
    ),
    _FORMATS,
)
OPENAI_WITHOUT_BOUNDS = Subset()
ANTHROPIC = Subset(formats=(*_FORMATS, "uri"), optional_properties=True, typed_enums=False)


def wrapper_key(schema: dict[str, Any]) -> str | None:
    """Servers want an object at the root, so any other answer is asked for under this one key."""
    if schema.get("type") == "object" or "properties" in schema:
        return None
    key, text = "result", msgspec.json.encode(schema).decode()
    # A key that the schema does not use cannot be mistaken for a part of the answer.
    while f'"{key}"' in text:
        key += "_"
    return key


def enforceable(schema: dict[str, Any], subset: Subset) -> dict[str, Any]:
    root = _rewrite(schema, subset)
    if key := wrapper_key(schema):
        if b'"$ref":"#"' in msgspec.json.encode(schema):
            raise Unenforceable("refers to its own root, which is not an object")
        root = {"type": "object", "properties": {key: root}, "required": [key], "additionalProperties": False}
    elif root.get("type") != "object":
        raise Unenforceable("has a root that need not be an object")
    for place in DEFINITIONS:
        if isinstance(schema.get(place), dict):
            root[place] = {name: _rewrite(part, subset) for name, part in schema[place].items()}
    return root


def _rewrite(node: Any, subset: Subset) -> dict[str, Any]:
    if not isinstance(node, dict):
        raise Unenforceable("has a value of any type")
    if "allOf" in node:
        only, *others = node["allOf"] or [None]
        if others or not isinstance(only, dict) or "properties" in only.keys() & node.keys():
            raise Unenforceable("joins schemas with allOf")
        return _rewrite(only | {key: each for key, each in node.items() if key != "allOf"}, subset)
    kept = {key: node[key] for key in ("type", "title", "description", *subset.keywords) if key in node}
    if node.get("format") in subset.formats:
        kept["format"] = node["format"]
    if listed := {key: node[key] for key in ("enum", "const") if key in node}:
        if not subset.typed_enums:
            kept.pop("type", None)
        elif all(isinstance(each, str) for each in node.get("enum", [node.get("const")])):
            kept["type"] = "string"
        return kept | listed
    if "properties" in node:
        return {"type": "object"} | kept | _closed_object(node, subset)
    if "$ref" in node:
        if not _PLAIN_REFERENCE.fullmatch(node["$ref"]):
            raise Unenforceable("has a $ref to a place outside $defs")
        return {"$ref": node["$ref"]}
    if choices := node.get("anyOf") or node.get("oneOf"):
        shared = {key: node[key] for key in ("type", "items") if key in node}
        choices = [shared | each if isinstance(each, dict) else each for each in choices]
        notes = {key: node[key] for key in ("title", "description") if key in node}
        return notes | {"anyOf": [_rewrite(each, subset) for each in choices]}
    if "type" not in node:
        raise Unenforceable("has a value of any type")
    if "object" in node["type"]:
        raise Unenforceable("has an object with keys that it does not list")
    if "array" in node["type"]:
        kept["items"] = _rewrite(_any_item(node), subset)
        if node.get("minItems") in (0, 1):
            kept["minItems"] = node["minItems"]
    return kept


def _closed_object(node: dict[str, Any], subset: Subset) -> dict[str, Any]:
    properties = {name: _rewrite(part, subset) for name, part in node["properties"].items()}
    required = node.get("required", [])
    is_open = node.get("additionalProperties", False) is not False or node.keys() & _ADDS_PROPERTIES
    if is_open or not properties.keys() >= set(required):
        raise Unenforceable("has an object with keys that it does not list")
    if not subset.optional_properties:
        properties = {name: part if name in required else _or_null(part) for name, part in properties.items()}
        required = list(properties)
    return {"properties": properties, "required": required, "additionalProperties": False}


def _or_null(node: dict[str, Any]) -> dict[str, Any]:
    choices = node.get("anyOf", [node])
    return node if _NULL in choices else {"anyOf": [*choices, _NULL]}


def _any_item(array: dict[str, Any]) -> Any:
    """A schema that fits every item. A tuple becomes a list of any of its members' types."""
    if not (members := array.get("prefixItems")):
        return array.get("items")
    is_closed = array.get("items") is False or array.get("maxItems") == len(members)
    return {"anyOf": members if is_closed else [*members, array.get("items")]}
