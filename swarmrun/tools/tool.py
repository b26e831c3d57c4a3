"""What every tool has in common, whatever its source."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from swarmrun.common.redaction import redact
from swarmrun.common.times import seconds
from swarmrun.spec.fetching import Page
from swarmrun.spec.tools import ToolEntry

# No provider takes a longer name for a tool.
LONGEST_NAME = 64
# Waits for a call's turn under the tool's limit on calls at once, and holds it.
Slot = Callable[[], AbstractAsyncContextManager[object]]


class ToolError(Exception):
    """A call failed in a way that the model should hear of. The message becomes the call's result."""


class TaskContext(Protocol):
    """The part of an async handler's `ctx` that the built-in tools use."""

    async def fetch(self, url: str) -> Page: ...

    def spawn(self, payload: Any, *, worker: str | None = None) -> None: ...

    def mark(self, heat: float = 0, *, explored: bool = False) -> None: ...

    def remember(self, note: str) -> None: ...

    def warn(self, message: str) -> None: ...


@dataclass(frozen=True, slots=True)
class ToolContext:
    """What a tool knows of one call. A function gets it through a parameter of this type."""

    idempotency_key: str
    """The same whenever this call is run again, and different for every other call."""
    task: TaskContext
    on_start: Callable[[], Awaitable[object]] | None = None
    """Awaited just before the tool runs. A call that has not got this far has had no effect."""


class Tool(ABC):
    """A tool as a model is offered it. Subclasses say how arguments are checked and how a call is run."""

    replayed = True
    """Whether a logged result stands in for a call. If the only effect is on the attempt's own outcome, it
    cannot, and the tool runs again whenever the task runs from the top."""

    def __init__(
        self, name: str, description: str, parameters: dict[str, Any], entry: ToolEntry, slot: Slot | None
    ) -> None:
        self.name, self.description, self.parameters = name, description, parameters
        self.repeatable = entry.repeatable
        self._timeout = entry.time_limit
        self._seconds = seconds(self._timeout) if self._timeout else None
        self._slot: Slot = slot or nullcontext

    async def call(self, arguments: dict[str, Any], context: ToolContext) -> str:
        """Returns the result as text, or raises ToolError. Neither holds a secret that this process knows."""
        try:
            checked = self._check(arguments)
        except ValueError as error:
            raise ToolError(redact(f"invalid arguments: {error}")) from None
        async with self._slot():
            await self._prepare()
            if context.on_start:
                await context.on_start()
            try:
                async with asyncio.timeout(self._seconds):
                    result = await self._run(checked, context)
            except TimeoutError:
                outcome = "" if self.repeatable else ", so its outcome is unknown"
                raise ToolError(f"the call did not finish within {self._timeout}{outcome}") from None
            except ToolError as error:
                raise ToolError(_sendable(str(error))) from None
        return _sendable(result)

    async def _prepare(self) -> None:  # noqa: B027
        """Does what must come before a call, and is no part of it."""

    @abstractmethod
    def _check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns the arguments as `_run` takes them, or raises ValueError."""

    @abstractmethod
    async def _run(self, arguments: dict[str, Any], context: ToolContext) -> str: ...


def _sendable(text: str) -> str:
    """A lone surrogate, as in the name of a file, cannot be encoded in a request."""
    text = redact(text)
    return text if text.isascii() else text.encode(errors="replace").decode()
