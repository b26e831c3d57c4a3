"""Rewrites a tool's parameters, since the APIs refuse a whole request for some valid JSON Schemas.

The result may allow more than the original, against which each call's arguments are still checked.
"""

from typing import Any

from swarmrun.prompts.schema_references import DEFINITIONS, ref_target

_COMBINERS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_ROOT = (*_COMBINERS, "not", "enum", "const")
_HOLDS_SCHEMAS = (*_COMBINERS, "items", "prefixItems", "additionalProperties")
_NAMES_SCHEMAS = ("properties", "patternProperties", *DEFINITIONS)


def accepted(parameters: dict[str, Any]) -> dict[str, Any]:
    root = {key: each for key, each in parameters.items() if key not in _REFUSED_AT_THE_ROOT}
    properties, required = dict(root.get("properties") or {}), list(root.get("required") or ())
    choices: dict[str, list[Any]] = {}
    for combiner in _COMBINERS:
        for branch in (_resolved(each, parameters) for each in parameters.get(combiner) or ()):
            for name, schema in (branch.get("properties") or {}).items():
                if name not in properties and schema not in choices.setdefault(name, []):
                    choices[name].append(schema)
            if combiner == "allOf":
                required += branch.get("required") or ()
    if choices:
        root["properties"] = properties | {name: _any_of(each) for name, each in choices.items()}
    if required:
        root["required"] = list(dict.fromkeys(required))
    return dict(_with_items(root))


def _resolved(branch: Any, root: dict[str, Any]) -> dict[str, Any]:
    if isinstance(branch, dict) and "$ref" in branch:
        branch = ref_target(branch, root)
    return branch if isinstance(branch, dict) else {}


def _any_of(schemas: list[Any]) -> Any:
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _with_items(node: Any) -> Any:
    """OpenAI wants every array to have one schema as its `items`, which a tuple does not."""
    if isinstance(node, list):
        return [*map(_with_items, node)]
    if not isinstance(node, dict):
        return node
    node = node | {key: _with_items(node[key]) for key in _HOLDS_SCHEMAS if key in node}
    for key in _NAMES_SCHEMAS:
        if isinstance(node.get(key), dict):
            node[key] = {name: _with_items(each) for name, each in node[key].items()}
    if isinstance(node.get("items"), list):  # Older drafts write a tuple this way.
        node["prefixItems"] = node.pop("items")
    kind = node.get("type")
    if "items" not in node and "array" in (kind if isinstance(kind, list) else [kind]):
        # Some servers read only `items`, so it has to allow each member of a tuple.
        node["items"] = _any_of(node.get("prefixItems") or [{}])
    return node
