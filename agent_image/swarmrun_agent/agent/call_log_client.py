"""An agent's side of the call log, which the monitor keeps."""

import asyncio
from collections.abc import Callable
from typing import Any

from swarmrun.blackboard import Blackboard
from swarmrun.blackboard.messages import MAX_BATCH, Exchange, RunIds
from swarmrun.blackboard.monitor_requests import CALL_LOOKUPS, MonitorRequests
from swarmrun.outputs.calls import WantedCall

_Answer = asyncio.Future[Any]


class CallLogClient:
    """Sends new replies with the exchange that charges for them, and looks earlier ones up in batches."""

    def __init__(self, board: Blackboard, run: RunIds) -> None:
        self.run = run
        self._waiting: list[asyncio.Future[None]] = []
        self._packed: list[asyncio.Future[None]] = []
        self._requests = MonitorRequests(board, CALL_LOOKUPS)
        self._unsent: dict[Callable[[], str], str] = {}
        self.spare: list[str] = []
        self.deferrals: list[str] = []
        self._wanted: list[tuple[WantedCall, _Answer]] = []
        self._lookups: set[asyncio.Task[None]] = set()

    def add(self, task_key: str, take_lines: Callable[[], str]) -> None:
        """The lines are taken at the next exchange, by when the task's record may have made them needless."""
        self._unsent[take_lines] = task_key

    def pack(self, exchange: Exchange) -> None:
        for take_lines, task_key in self._unsent.items():
            if lines := take_lines():
                exchange.calls[task_key] = exchange.calls.get(task_key, "") + lines
        self._unsent.clear()
        exchange.spare_calls, self.spare = "".join(self.spare), []
        exchange.deferrals, self.deferrals = self.deferrals, []
        self._packed, self._waiting = self._waiting, []

    def stored(self) -> asyncio.Future[None]:
        """Is done once the blackboard has the lines and the deferrals that have been added."""
        self._waiting.append(waiter := asyncio.get_running_loop().create_future())
        return waiter

    def confirm(self) -> None:
        """The blackboard has answered the exchange that was packed last."""
        for waiter in self._packed:
            if not waiter.done():
                waiter.set_result(None)

    async def look_up(self, call: WantedCall) -> Any:
        """The logged reply as plain JSON values, or None."""
        answer: _Answer = asyncio.get_running_loop().create_future()
        if len(self._wanted) % MAX_BATCH == 0:
            self._lookups.add(lookup := asyncio.create_task(self._ask_monitor()))
            lookup.add_done_callback(self._lookups.discard)
        self._wanted.append((call, answer))
        return await answer

    def close(self) -> None:
        for lookup in self._lookups:
            lookup.cancel()

    async def _ask_monitor(self) -> None:
        """It starts after the tasks that are ready have run, so it finds all of their calls."""
        batch, self._wanted = self._wanted[:MAX_BATCH], self._wanted[MAX_BATCH:]
        replies: list[Any] = await self._requests.ask("replies", *(call for call, _ in batch))
        for (_, answer), reply in zip(batch, replies, strict=True):
            if not answer.done():
                answer.set_result(reply)
