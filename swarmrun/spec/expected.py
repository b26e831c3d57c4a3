"""A worker's `expected`: where each row has the right answer, and the checks that keep it from models."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from swarmrun.common.text import suggest
from swarmrun.prompts.choices import WHOLE_RESULT
from swarmrun.prompts.expressions import Expression, FieldPath, RowExpression, RowExpressionSource, dotted
from swarmrun.prompts.schema_references import ref_target
from swarmrun.prompts.templates import WHOLE_ROW

if TYPE_CHECKING:
    from swarmrun.spec.run import Spec

Expected = Annotated[
    dict[str, RowExpressionSource],
    Field(min_length=1, max_length=16),
]


@lru_cache(256)
def paths_read_by(source: str) -> tuple[FieldPath, ...]:
    return tuple(RowExpression(source).row_paths)


def result_path(field: str, schema: dict[str, Any] | None) -> FieldPath:
    """Where in a result the field that `expected` names is. The path is empty for the whole result."""
    if field in (schema or {}).get("properties", ()):
        return (field,)
    path = tuple(field.split("."))
    return path[1:] if path[0] == WHOLE_RESULT else path


def schema_at(schema: dict[str, Any] | None, path: FieldPath) -> dict[str, Any]:
    """The part of the schema that describes a field, or {} where that is not known.

    Raises ValueError if the schema lists its fields, and this is not among them.
    """
    part = _resolved(schema, schema or {})
    for name in path:
        if "properties" in part and name not in part["properties"]:
            raise ValueError(f"which is not in the outputSchema: {suggest(name, part['properties'])}")
        part = _resolved(part.get("properties", {}).get(name), schema or {})
    return part


def _resolved(part: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """Pydantic writes an optional value as anyOf, and an Enum or a nested class as a reference."""
    if not isinstance(part, dict):
        return {}
    options = [each for each in part.get("anyOf", ()) if each != {"type": "null"}]
    if len(options) == 1:
        return _resolved(options[0], schema)
    return ref_target(part, schema) or part


def check_expected(spec: "Spec") -> None:
    for n, worker in enumerate(spec.workers):
        for field, source in (worker.expected or {}).items():
            where, path = f"workers[{n}].expected", result_path(field, worker.output_schema)
            if worker.embed is not None:
                raise ValueError(f"{where} does not go with embed, since a vector is not right or wrong")
            if path and not (worker.output_schema or worker.is_function):
                raise ValueError(
                    f"{where} names {field}, but the result is plain text; give the worker an "
                    f"outputSchema, or write {WHOLE_RESULT} in place of {field}"
                )
            try:
                schema_at(worker.output_schema, path)
            except ValueError as error:
                raise ValueError(f"{where} names {field}, {error}") from None
            if not (paths := paths_read_by(source)) or () in paths:
                raise ValueError(
                    f"{where}.{field} must name the row's field that has the right answer, "
                    f'as label or {WHOLE_ROW}["true label"]'
                )
    labels = spec.label_paths
    for where, path in _shown_to_models(spec) if labels else ():
        if path in labels:
            raise ValueError(
                f"{where} names {dotted(path)}, which `expected` reads as the right answer, so no model "
                "may see it; remove it there"
            )


def _shown_to_models(spec: "Spec") -> Iterator[tuple[str, FieldPath]]:
    for n, worker in enumerate(spec.workers):
        yield from ((f"the prompt of workers[{n}]", (name,)) for name in worker.needed_fields())
        for source in filter(
            None, [rule.each for rule in worker.spawn] + [rule.each for rule in worker.remember]
        ):
            paths = (path for path in Expression(source).paths if path[0] == WHOLE_ROW)
            yield from ((f"workers[{n}], in {source},", path[1:]) for path in paths)
    for synthesis in spec.syntheses.values():
        yield from (("synthesis.fields", (name,)) for name in synthesis.fields or ())
