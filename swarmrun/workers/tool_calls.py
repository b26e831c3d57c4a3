"""Runs the tool calls of a turn, each at most once, and makes their results ready for the model."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from swarmrun.common.concurrency import gather_to_the_end
from swarmrun.common.text import clip, suggest
from swarmrun.outputs.calls import ToolOutcome
from swarmrun.prompts.messages import ToolCall, ToolResult
from swarmrun.prompts.templates import fence
from swarmrun.tools.tool import TaskContext, Tool, ToolContext, ToolError
from swarmrun.workers.attempt import WorkerAttempt

# Every later turn pays for a result again, so one result may not fill the model's context.
MAX_RESULT_CHARS = 30_000
OUTCOME_UNKNOWN = "the call was interrupted, and its outcome is unknown; it may have taken effect"


class ToolCaller:
    """Calls the tools of one conversation, through the call log."""

    def __init__(self, attempt: WorkerAttempt, tools: Iterable[Tool], context: TaskContext) -> None:
        self._attempt, self._context = attempt, context
        self._tools = {each.name: each for each in tools}

    async def run(self, calls: Sequence[ToolCall]) -> tuple[ToolResult, ...]:
        """Runs the calls at once, and returns their results in the same order."""
        if len(calls) == 1:
            return (await self._result(calls[0]),)
        # A call that may not start must not cut off one that has, whose outcome would then be unknown.
        return tuple(await gather_to_the_end(map(self._result, calls)))

    async def _result(self, call: ToolCall) -> ToolResult:
        tool, arguments, name = self._tools.get(call.name), call.decoded(), clip(call.name, 64)
        if tool and arguments is not None:
            outcome = await self._outcome(tool, call, arguments)
        else:
            problem = f"the arguments must be a JSON object, not: {clip(call.arguments, 200)}"
            if not tool:
                problem = f"there is no tool {name!r}: {suggest(name, self._tools)}"
            outcome = ToolOutcome(problem, is_error=True)
            self._attempt.report_tool(call.name if tool else None, call, time.monotonic(), outcome)
        if (text := outcome.text) is None:
            self._attempt.warn(f"toolOutcome: a call of {name} was cut off, and not run again")
            return ToolResult(call.id, f"Error: {fence(OUTCOME_UNKNOWN)}", is_error=True)
        if outcome.left_out:
            self._attempt.warn(f"toolResult: a result of {name} was cut to {MAX_RESULT_CHARS:,} characters")
            text += f"\n[Cut here: {outcome.left_out:,} more characters are left out.]"
        if outcome.is_error:
            self._attempt.warn(f"toolError: {name}: {clip(text, 200)}")
        return ToolResult(
            call.id, f"Error: {fence(text)}" if outcome.is_error else fence(text), outcome.is_error
        )

    async def _outcome(self, tool: Tool, call: ToolCall, arguments: dict[str, Any]) -> ToolOutcome:
        run = self._attempt.tool_run(tool.name, arguments, repeatable=tool.repeatable, logged=tool.replayed)
        if outcome := await run.logged_outcome():
            if run.is_from_before_an_edit:
                self._attempt.warn(f"toolReplayed: {tool.name} was not run again, since it is not repeatable")
            return outcome
        began = time.monotonic()
        try:
            context = ToolContext(run.idempotency_key, self._context, run.start)
            outcome = _cut(await tool.call(arguments, context), is_error=False)
        except ToolError as error:
            outcome = _cut(str(error), is_error=True)
        finally:
            run.end(outcome)
            self._attempt.report_tool(tool.name, call, began, outcome)
        return outcome


def _cut(text: str, *, is_error: bool) -> ToolOutcome:
    return ToolOutcome(text[:MAX_RESULT_CHARS], is_error, max(0, len(text) - MAX_RESULT_CHARS))
