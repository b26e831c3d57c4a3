"""The manifest's reference page, generated from the models: `python -m swarmrun.spec.reference` prints it."""

import json
from collections.abc import Iterator
from typing import Any

from swarmrun.spec.base import DURATION_PATTERN
from swarmrun.spec.crd import structural_schema
from swarmrun.spec.run import Spec
from swarmrun.spec.status import Status

_HEADER = """\
<!-- Generated from swarmrun/spec by `make generate`. -->
# Manifest reference

A manifest has `apiVersion: swarmrun.dev/v1alpha1`, `kind: SwarmRun`, a `metadata.name` of at most 40
characters, and a `spec`. A duration is written as `90s`, `15m` or `2h30m`. On a cluster,
`kubectl explain swarmrun.spec` gives the same descriptions.
"""


def reference() -> str:
    return "\n".join(
        [_HEADER, *_tables("spec", structural_schema(Spec)), *_tables("status", structural_schema(Status))]
    )


def _tables(path: str, schema: dict[str, Any]) -> Iterator[str]:
    if "items" in schema:
        yield from _tables(f"{path}[]", schema["items"])
    if not (fields := schema.get("properties")):
        return
    yield f"## `{path}`\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|"
    for name, field in fields.items():
        default = "" if field.get("default", {}) == {} else f"`{json.dumps(field['default']).strip(chr(34))}`"
        if name in schema.get("required", ()):
            default = "required"
        yield f"| `{name}` | {_kind(field)} | {default} | {field.get('description', '')} |"
    yield ""
    for name, field in fields.items():
        yield from _tables(f"{path}.{name}", field)


def _kind(field: dict[str, Any]) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "items" in field:
        return f"list of {_kind(field['items'])}"
    if field.get("pattern") == DURATION_PATTERN:
        return "duration"
    return str(field.get("type", "any"))


if __name__ == "__main__":
    print(reference(), end="")
