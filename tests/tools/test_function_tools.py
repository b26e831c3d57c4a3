import asyncio
import datetime
import threading
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import pytest
from pydantic import Field

from swarmrun import ToolContext, ToolError
from swarmrun.common.failures import RunFailed, TaskFailed
from swarmrun.common.user_code import Module
from swarmrun.manifest.edits import fixed_parts
from swarmrun.outputs.fingerprints import worker_fingerprint
from swarmrun.outputs.reuse import answerers
from swarmrun.tools.toolbox import Toolbox
from tests.support.tools import CALL, function_tool, spec_with


@dataclass
class Quote:
    day: datetime.date
    thread: bool


def price(
    schema: str,
    day: datetime.date,
    call: ToolContext,
    count: Annotated[int, Field(ge=1, description="How many.")] = 1,
    unit: Literal["usd", "eur"] = "usd",
):
    """Looks up a price.

    Args:
        schema: The product's code.
    """
    return [schema, count, call.idempotency_key, Quote(day, threading.current_thread().name != "MainThread")]


async def test_the_schema_comes_from_the_hints_and_the_docstring():
    tool = await function_tool(price)
    assert (tool.name, tool.description, tool.repeatable) == ("f", "Looks up a price.", False)
    assert tool.parameters == {
        "type": "object",
        "additionalProperties": False,
        "required": ["schema", "day"],
        "properties": {
            "schema": {"type": "string", "description": "The product's code."},
            "day": {"type": "string", "format": "date"},
            "count": {"type": "integer", "minimum": 1, "default": 1, "description": "How many."},
            "unit": {"type": "string", "enum": ["usd", "eur"], "default": "usd"},
        },
    }
    result = await tool.call({"schema": "a", "day": "2027-01-02", "count": "2"}, CALL)
    assert result == '["a",2,"key-1",{"day":"2027-01-02","thread":true}]'


async def test_bad_arguments_are_named_and_start_nothing():
    started = []

    async def on_start():
        started.append(True)

    tool, call = await function_tool(price), replace(CALL, on_start=on_start)
    with pytest.raises(ToolError, match=r"invalid arguments: day: Field required; count: Input.*call: Extra"):
        await tool.call({"schema": "a", "count": 0, "call": "forged"}, call)
    assert not started
    await tool.call({"schema": "a", "day": "2027-01-02"}, call)
    assert started == [True]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ToolError("sold out"), "^sold out$"),
        (KeyError("a"), "^KeyError: 'a'$"),
        (TimeoutError("the shop's"), "^TimeoutError: the shop's$"),
        (SystemExit(3), "^SystemExit: 3$"),
        (StopIteration(), "^StopIteration"),
    ],
)
async def test_an_exception_goes_back_to_the_model(error, message):
    def fail():
        raise error

    with pytest.raises(ToolError, match=message):
        await (await function_tool(fail)).call({}, CALL)


async def test_a_call_has_a_time_limit():
    async def hang():
        await asyncio.Event().wait()

    with pytest.raises(ToolError, match="within 10ms, so its outcome is unknown"):
        await (await function_tool(hang, timeout="10ms")).call({}, CALL)


@pytest.mark.parametrize(
    ("function", "advice"), [(lambda sku: 1, "'sku' needs a type hint"), (lambda *all: 1, "by name")]
)
async def test_a_function_that_cannot_be_a_tool_stops_the_run(function, advice):
    with pytest.raises(RunFailed, match=f"cannot load module:f as a tool: .*{advice}"):
        await function_tool(function)


async def test_a_worker_has_only_the_tools_that_it_lists():
    spec = spec_with({"name": "f", "function": "module:f"}, listed=[])
    with pytest.raises(TaskFailed, match="add 'f' to the tools of the worker 'w'"):
        await Toolbox(spec, None, None).offered(["f"], spec.workers[0])
    with pytest.raises(ValueError, match=r"names 'prise', which .* did you mean 'price'"):
        spec_with({"name": "price", "function": "module:f"}, listed=["prise"])


def test_a_tools_code_decides_the_answers_and_its_limits_do_not():
    def identity(source="a", turns=10, **settings):
        spec = spec_with({"name": "f", "function": "module:f", **settings}, maxTurns=turns)

        def code_of(_):
            return {"module": Module("module.py", source)}

        return worker_fingerprint(spec.workers[0], spec, code_of), answerers(spec, code_of), fixed_parts(spec)

    assert identity(turns=3, timeout="1s", maxInFlight=2, repeatable=True) == identity()
    assert all(new != old for new, old in zip(identity(function="module:g"), identity(), strict=True))
    assert identity("b")[0]["the tool 'f'"] != identity()[0]["the tool 'f'"]


@pytest.mark.parametrize("wrapped", [lambda items: items, lambda items: {"found": [items]}])
async def test_an_iterator_is_read_only_so_far(wrapped):
    def search(count: int):
        return wrapped("x" * 1000 for _ in range(count))

    tool = await function_tool(search)
    assert (await tool.call({"count": 3}, CALL)).count("x") == 3000
    with pytest.raises(ToolError, match="iterator that gave over 1 MiB"):
        await tool.call({"count": 10_000}, CALL)
