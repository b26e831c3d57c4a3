"""Corrects the small mistakes in a decoded answer that have only one meaning under its schema."""

import re
from contextlib import suppress
from typing import Any

import jsonschema_rs
import msgspec

from swarmrun.prompts.schema_references import DEFINITIONS, ref_target
from swarmrun.prompts.schemas import Schema

_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?")


class Coercer:
    """Corrects three kinds of mistake under one schema.

    They are an enum's value in the wrong case, a number or a boolean in quotes, and null for an optional
    property that cannot be null. The last is also how a server in strict mode leaves a property out.
    """

    def __init__(self, schema: dict[str, Any]) -> None:
        self._root = schema
        self._definitions = {key: schema[key] for key in DEFINITIONS if key in schema}
        self._validators: dict[int, Schema | None] = {}

    def coerce(self, value: Any) -> Any:
        """Returns the corrected value, which may still not match the schema."""
        try:
            return self._correct(value, self._root, {})
        except RecursionError:
            return value

    def _correct(self, value: Any, node: Any, cache: dict[tuple[int, int], tuple[Any, Any]]) -> Any:
        if not isinstance(node, dict):
            return value
        # Without this cache, the work on nested alternatives would double with each level.
        # It holds the value too, so that its id is not used again.
        if (key := (id(value), id(node))) not in cache:
            cache[key] = value, self._correct_uncached(value, node, cache)
        return cache[key][1]

    def _correct_uncached(self, value: Any, node: dict[str, Any], cache: dict[Any, Any]) -> Any:
        for part in (ref_target(node, self._root), *node.get("allOf", ())):
            value = self._correct(value, part, cache)
        choices = node.get("anyOf") or node.get("oneOf") or ()
        if choices and not any(self._fits(value, choice) for choice in choices):
            tried = ((self._correct(value, choice, cache), choice) for choice in choices)
            value = _only([each for each, choice in tried if self._fits(each, choice)], value)
        if isinstance(value, dict):
            properties, required = node.get("properties", {}), node.get("required", ())
            return {
                name: self._correct(each, properties.get(name, node.get("additionalProperties")), cache)
                for name, each in value.items()
                if each is not None or name in required or self._fits(None, properties.get(name, True))
            }
        if isinstance(value, list):
            members = dict(enumerate(node.get("prefixItems", ())))
            return [
                self._correct(each, members.get(place, node.get("items")), cache)
                for place, each in enumerate(value)
            ]
        if isinstance(value, str) and not self._fits(value, node):
            options = [each for each in node.get("enum", [node.get("const")]) if isinstance(each, str)]
            meanings = [each for each in options if each.lower() == value.strip().lower()]
            if _LITERAL.fullmatch(value) and "string" not in node.get("type", ()):
                meanings.append(msgspec.json.decode(value))
            return _only([each for each in meanings if self._fits(each, node)], value)
        return value

    def _fits(self, value: Any, node: Any) -> bool:
        """A part of the schema that cannot be checked by itself takes any value, so nothing is changed."""
        if not isinstance(node, dict):
            return bool(node)
        if node.get("$ref") == "#":
            node = self._root
        if id(node) not in self._validators:
            self._validators[id(node)] = None
            with suppress(ValueError, jsonschema_rs.ReferencingError):
                self._validators[id(node)] = Schema(node | self._definitions)
        validator = self._validators[id(node)]
        return validator is None or validator.problem(value) is None


def _only(meanings: list[Any], otherwise: Any) -> Any:
    return meanings[0] if meanings and all(each == meanings[0] for each in meanings) else otherwise
