"""Makes a tool of a Python function, with a schema from its type hints and docstring."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextvars import copy_context
from functools import partial
from typing import Annotated, Any, get_args, get_type_hints

import docstring_parser
import msgspec
from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from swarmrun.common.failures import TaskFailed
from swarmrun.spec.tools import ToolEntry
from swarmrun.tools.tool import Slot, Tool, ToolContext, ToolError

_SHOWN_PROBLEMS = 5
# An iterator may never end. This is far more than a model is shown of a result.
_MAX_ITERATED_BYTES = 2**20
_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


class _WithoutTitles(GenerateJsonSchema):
    """A title repeats its field's name, and would be paid for in every turn."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class FunctionTool(Tool):
    """Calls a function with checked arguments, in a thread unless it is async."""

    def __init__(
        self, entry: ToolEntry, function: Callable[..., Any], slot: Slot | None, threads: Executor | None
    ) -> None:
        self._function = function
        self._threads = None if inspect.iscoroutinefunction(function) else threads
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("it yields; return the result instead")
        docstring = docstring_parser.parse(inspect.getdoc(function) or "")
        described = {each.arg_name: each.description for each in docstring.params}
        hints = get_type_hints(function, include_extras=True)
        self._context_names: list[str] = []
        # The model's fields have made-up names, since pydantic reserves some that a parameter may have.
        self._names: dict[str, str] = {}
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"a model passes each argument by name, which {parameter} does not allow")
            if name not in hints:
                raise TypeError(f"its parameter {name!r} needs a type hint, such as {name}: str")
            if ToolContext in (hints[name], *get_args(hints[name])):
                self._context_names.append(name)
                continue
            about = (
                Field(alias=name, description=text) if (text := described.get(name)) else Field(alias=name)
            )
            default = ... if parameter.default is parameter.empty else parameter.default
            self._names[field := f"field{len(fields)}"] = name
            fields[field] = (Annotated[hints[name], about], default)
        self._arguments = create_model("Arguments", __config__=_CONFIG, **fields)
        parameters = self._arguments.model_json_schema(schema_generator=_WithoutTitles)
        del parameters["title"]
        super().__init__(entry.name, (docstring.description or "").strip(), parameters, entry, slot)

    def _check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            checked = self._arguments.model_validate_json(msgspec.json.encode(arguments))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ValueError("; ".join([*problems][:_SHOWN_PROBLEMS])) from None
        return {name: getattr(checked, field) for field, name in self._names.items()}

    async def _run(self, arguments: dict[str, Any], context: ToolContext) -> str:
        call = partial(self._function, **arguments, **dict.fromkeys(self._context_names, context))
        try:
            if self._threads:
                result = await asyncio.wrap_future(self._threads.submit(copy_context().run, _in_thread, call))
            else:
                result = call()
            if inspect.isawaitable(result):  # A plain decorator may hide that a function is async.
                result = await result
            return _text_of(result)
        except (ToolError, TaskFailed) as error:
            raise ToolError(str(error)) from None
        except (Exception, SystemExit) as error:
            raise ToolError(f"{type(error).__name__}: {error}") from None


def _in_thread(call: Callable[[], Any]) -> Any:
    try:
        result = call()
    except StopIteration:  # A future cannot hold this exception.
        raise ToolError("StopIteration: the function found no next item") from None
    # An iterator runs the user's code as it is read, which must not hold up the event loop.
    return result if inspect.isawaitable(result) else _text_of(result)


def _text_of(result: Any) -> str:
    room = _MAX_ITERATED_BYTES

    def listed(value: Any) -> Any:
        """Reads the iterators in a value, which `to_json` would follow without a limit."""
        nonlocal room
        if isinstance(value, dict):
            return {key: listed(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [listed(each) for each in value]
        if not isinstance(value, Iterator):
            return value
        items = []
        for each in value:
            before = room
            items.append(listed(each))
            if (room := before - len(to_json(items[-1], fallback=str)) - 1) < 0:
                raise ToolError(f"the result has an iterator that gave over {_MAX_ITERATED_BYTES >> 20} MiB")
        return items

    try:
        return result if isinstance(result, str) else to_json(listed(result), fallback=str).decode()
    except RecursionError:
        raise ToolError("the result is nested too deeply, or contains itself") from None
