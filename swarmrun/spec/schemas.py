"""Checking values against users' JSON Schemas."""

from collections.abc import Mapping
from typing import Any

import jsonschema_rs


class Schema:
    def __init__(self, schema: dict[str, Any]) -> None:
        self.source = schema
        # Offline, so that a $ref cannot make an agent fetch an address or read a file.
        self._validator = jsonschema_rs.validator_for(schema, offline=True)

    def problem(self, value: Any) -> str | None:
        """What is wrong with the value, or None if it matches."""
        try:
            self._validator.validate(value)
        except ValueError as error:
            return _describe(error)
        return None


def check_schema(schema: dict[str, Any], samples: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Raise ValueError unless the schema is sound and each named sample matches it."""
    try:
        compiled = Schema(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"not a valid JSON Schema: {_describe(error)}") from None
    for name, sample in samples.items():
        if problem := compiled.problem(sample):
            raise ValueError(f"{name} does not match outputSchema: {problem}")
    return schema


def in_required_order(node: Any) -> Any:
    """A model writes fields in the schema's order, and a reason is of use only before its answer. Kubernetes
    sorts an object's keys but leaves lists alone, so sorted properties take the order of `required`."""
    if isinstance(node, list):
        return [in_required_order(each) for each in node]
    if not isinstance(node, dict):
        return node
    node = {key: in_required_order(each) for key, each in node.items()}
    fields, required = node.get("properties"), node.get("required")
    if isinstance(fields, dict) and isinstance(required, list) and list(fields) == sorted(fields, key=str):
        node["properties"] = {name: fields[name] for name in map(str, required) if name in fields} | fields
    return node


def _describe(error: Exception) -> str:
    if not isinstance(error, jsonschema_rs.ValidationError):
        return str(error)
    path = ".".join(map(str, error.instance_path))
    return f"{path}: {error.message}" if path else error.message
