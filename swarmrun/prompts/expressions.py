"""Expressions over a task's result, in Jinja's syntax."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from jinja2 import ChainableUndefined, TemplateSyntaxError, nodes
from pydantic import AfterValidator, Field

from swarmrun.common.fields import lacks_field
from swarmrun.common.text import suggest
from swarmrun.prompts.sandbox import Sandbox
from swarmrun.prompts.templates import WHOLE_ROW

NAMES = ("result", "payload", "page")
_sandbox = Sandbox(undefined=ChainableUndefined)
FieldPath = tuple[str, ...]


class Expression:
    """A compiled expression from a manifest, such as `result.score > 3`.

    A missing field evaluates to None, and `missing` reports it. Other errors raise ValueError.
    """

    # The names that it may use, or None for any.
    _names: tuple[str, ...] | None = NAMES
    _example = "result.score > 3"

    def __init__(self, source: str, result_schema: Mapping[str, Any] | None = None) -> None:
        self._source = source
        try:
            self._compiled = _sandbox.compiled(tree := _sandbox.assignment(source))
        except TemplateSyntaxError as error:
            raise ValueError(f"{error.message}; write an expression such as {self._example}") from None
        for name in self._compiled.names - set(self._names) if self._names else ():
            raise ValueError(f"unknown name {name!r}: {suggest(name, NAMES)}")
        self._tree, found = tree, list(_paths(tree))
        self.paths = [path for path, _ in found]
        self._optional = optional = [path for path, is_optional in found if is_optional]
        self._expected = [
            path
            for path in dict.fromkeys(self.paths)
            if len(path) > 1
            and path[0] != "page"
            and not any(path[: len(each)] == each for each in optional if len(each) > 1)
            and not (path[0] == "result" and _declares(result_schema, path[1:]))
        ]

    def missing(self, names: Mapping[str, Any]) -> str | None:
        """Describes an absent field, unless the expression or the result's schema makes it optional."""
        for path in self._expected:
            if lacks_field(names, path):
                return f"{self._source}: there is no {dotted(path)}; if it is optional, use | default"
        return None

    def value(self, names: Mapping[str, Any]) -> Any:
        try:
            return self._compiled.result(names)
        except Exception as error:  # An expression can fail in any way that Python can.
            raise ValueError(f"{self._source}: {error}") from None

    def number(self, names: Mapping[str, Any]) -> float | None:
        """Evaluates the expression as a number. True counts as 1, and a list as its length."""
        value = self.value(names)
        if isinstance(value, list | dict):
            return len(value)
        if value is None or (isinstance(value, int | float) and abs(value) < 1e12):
            return value and float(value)
        raise ValueError(f"{self._source}: expected a number, true or false, or a list")


class RowExpression(Expression):
    """An expression whose names are a row's fields, such as `stars > 3` or `payload["true label"]`."""

    _names = None
    _example = 'stars > 3, or payload["a name"]'

    def __init__(self, source: str) -> None:
        super().__init__(source)
        # These start within the row. An empty one stands for the whole row.
        self.row_paths = [_in_row(path) for path in self.paths]
        optional = [_in_row(path) for path in self._optional]
        # The expression does not handle the absence of these.
        self.required_paths = [
            path
            for path in dict.fromkeys(self.row_paths)
            if path and not any(path[: len(each)] == each for each in optional if each)
        ]
        value = next(self._tree.find_all(nodes.Assign)).node
        parts = [
            _path(each) for each in (value.items if isinstance(value, nodes.List | nodes.Tuple) else [value])
        ]
        # These are the fields that it gives as they are: itself, or the entries of a list of fields.
        self.plain_paths = [path for each in parts if each and (path := _in_row(each))]

    def of_row(self, row: Mapping[str, Any]) -> Any:
        return self.value({**row, WHOLE_ROW: row})


def _in_row(path: FieldPath) -> FieldPath:
    return path[1:] if path[0] == WHOLE_ROW else path


def dotted(path: FieldPath) -> str:
    return ".".join(path)


def _paths(node: nodes.Node, is_optional: bool = False) -> Iterator[tuple[FieldPath, bool]]:
    """Yields each field that an expression reads, and whether the expression handles its absence."""
    if path := _path(node):
        yield path, is_optional
        return
    guarded = None
    match node:
        case nodes.Assign():
            yield from _paths(node.node)
            return
        case nodes.Call(node=nodes.Getattr(node=owner)):  # A method's name is not a field.
            for part in (owner, *node.iter_child_nodes(exclude=("node",))):
                yield from _paths(part)
            return
        case nodes.Filter(name="default" | "d") | nodes.Test(name="defined" | "undefined") | nodes.Not():
            guarded = node.node
        case nodes.Or() | nodes.And():
            guarded = node.left
        case nodes.CondExpr():
            guarded = node.test
    for child in node.iter_child_nodes():
        yield from _paths(child, child is guarded)


def _path(node: nodes.Node) -> FieldPath | None:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case (
            nodes.Getattr(node=owner, attr=field)
            | nodes.Getitem(node=owner, arg=nodes.Const(value=str(field)))
        ):
            return (start := _path(owner)) and (*start, field)
    return None


def _declares(schema: Any, fields: FieldPath) -> bool:
    for field in fields:
        if not isinstance(schema, Mapping) or field not in schema.get("properties", ()):
            return False
        schema = schema["properties"][field]
    return True


def _checked(source: str) -> str:
    Expression(source)
    return source


ExpressionSource = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_checked)]


def _checked_over_row(source: str) -> str:
    RowExpression(source)
    return source


RowExpressionSource = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_checked_over_row)]
