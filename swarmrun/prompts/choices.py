"""Finds the fields of an output schema whose value is one of a few."""

from typing import Any

from swarmrun.prompts.schema_references import ref_target

WHOLE_RESULT = "result"


def choices_in(schema: dict[str, Any] | None) -> dict[str, list[Any]]:
    """The values that each enum or boolean field can take, or that the whole result can."""
    if not schema:
        return {}
    fields = schema.get("properties", {WHOLE_RESULT: schema})
    return {name: values for name, field in fields.items() if (values := _choices(field, schema))}


def _choices(field: Any, schema: dict[str, Any]) -> list[Any]:
    if not isinstance(field, dict):
        return []
    # Pydantic writes an Enum as a reference, and an optional value as anyOf.
    options = [each for each in field.get("anyOf", [field]) if isinstance(each, dict)]
    values: list[Any] = []
    for given in options:
        option = ref_target(given, schema) or given
        values += option.get("enum") or ([True, False] if "boolean" in option.get("type", ()) else [])
    return values
