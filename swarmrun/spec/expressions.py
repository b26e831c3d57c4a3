"""Expressions over a task's result, in Jinja's syntax."""

from collections.abc import Mapping
from typing import Annotated, Any

from jinja2 import ChainableUndefined, TemplateSyntaxError
from pydantic import AfterValidator, Field

from swarmrun.spec.base import suggest
from swarmrun.spec.sandbox import Sandbox

NAMES = ("result", "payload", "page")
_sandbox = Sandbox(undefined=ChainableUndefined)


class Expression:
    """What is missing from a result is None. Other faults raise ValueError."""

    def __init__(self, source: str) -> None:
        self._source = source
        try:
            self._compiled = _sandbox.compiled(_sandbox.assignment(source))
        except TemplateSyntaxError as error:
            raise ValueError(f"{error.message}; write an expression such as result.score > 3") from None
        for name in self._compiled.names - set(NAMES):
            raise ValueError(f"unknown name {name!r}: {suggest(name, NAMES)}")

    def value(self, names: Mapping[str, Any]) -> Any:
        try:
            return self._compiled.result(names)
        except Exception as error:  # An expression can fail in any way that Python can.
            raise ValueError(f"{self._source}: {error}") from None

    def number(self, names: Mapping[str, Any]) -> float | None:
        """True counts as 1, and a list as its length."""
        value = self.value(names)
        if isinstance(value, list | dict):
            return len(value)
        if value is None or (isinstance(value, int | float) and abs(value) < 1e12):
            return value and float(value)
        raise ValueError(f"{self._source}: expected a number, true or false, or a list")


def _checked(source: str) -> str:
    Expression(source)
    return source


ExpressionSource = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_checked)]
