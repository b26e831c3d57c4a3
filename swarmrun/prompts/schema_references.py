"""Follows the references within one JSON Schema."""

from typing import Any

# A schema keeps its named parts under one of these keywords. The second is that of older drafts.
DEFINITIONS = ("$defs", "definitions")


def ref_target(node: dict[str, Any], root: dict[str, Any]) -> dict[str, Any] | None:
    """The object that the node's `$ref` points to, or None if it has no `$ref` that leads to one."""
    start, *steps = node.get("$ref", "").split("/")
    target: Any = root if start == "#" else None
    for step in steps:
        target = target.get(step) if isinstance(target, dict) else None
    return target if isinstance(target, dict) else None
