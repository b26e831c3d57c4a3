"""Serves the Python client: one line of JSON in, {"op": ..., arguments}, and one out, {"value"} or {"error"}.

It listens on a private socket or, in a pod, on the loopback address, which only a port-forward can reach.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import islice
from typing import Any

import msgspec

from swarmrun.blackboard import UNAVAILABLE
from swarmrun.blackboard.messages import BoardEvent
from swarmrun.common.text import as_text, suggest
from swarmrun.common.times import timestamp
from swarmrun.consensus.proposals import choose_judge
from swarmrun.errors import SwarmError
from swarmrun.inputs.limits import MAX_ROW_CHARS
from swarmrun.launch.config import CONTROL_PORT
from swarmrun.launch.pools import ANY
from swarmrun.outputs.records import SpawnRequest
from swarmrun.outputs.spawn_keys import spawn_key
from swarmrun.spec import Phase
from swarmrun_agent.monitor.session.session import Session

_LONGEST_WAIT, _EVENTS_AT_ONCE = 1.0, 1000


class Unavailable(Exception):
    """The client is to ask again."""


class Operations:
    """The requests that a client can make. Each is safe to repeat."""

    def __init__(self, session: Session) -> None:
        self._session, self._spec = session, session.config.spec

    async def dispatch(self, task: dict[str, Any]) -> str:
        session = self._session
        child = msgspec.convert(task | {"worker": self._worker(task["worker"])}, SpawnRequest)
        if self._spec.worker(child.worker).swarm:
            raise SwarmError(f"{child.worker!r} belongs to a child swarm, whose tasks only results can spawn")
        if self._spec.worker(child.worker).is_stage:
            raise SwarmError(
                f"{child.worker!r} has from, where, each, groupBy or resolve, so it takes no such task; "
                "dispatch to another worker, and name that one in `from`"
            )
        key = spawn_key(child.worker, child.id)
        if session.index.position_of_key(key) is None:
            if session.snapshot.closed:
                raise SwarmError("the run was closed; once it has finished, start it again to dispatch more")
            if not session.is_open:
                raise SwarmError("the run is not open for dispatched work; that takes spec.open: true")
            await session.board.announce(BoardEvent("task:dispatched", keys=[key], outcomes=[as_text(child)]))
        give_up_at = time.monotonic() + _LONGEST_WAIT
        while (position := session.index.position_of_key(key)) is None:
            if time.monotonic() > give_up_at:
                raise Unavailable
            await session.poller.next_poll()
        return str(msgspec.json.decode(session.index.entry(position).json)["taskId"])

    async def judge(self, worker: str | None) -> str:
        """The worker that a proposal goes to."""
        return choose_judge(self._spec, worker and self._worker(worker))

    async def record(self, task_id: str, seconds: float | None) -> dict[str, Any] | None:
        """The task's record, or None if it has none within so many seconds, or one."""
        session = self._session
        give_up_at = time.monotonic() + (_LONGEST_WAIT if seconds is None else min(seconds, _LONGEST_WAIT))
        if (position := session.index.position_of_id(task_id)) is None:
            raise SwarmError(f"the run has no task {task_id!r}")
        session.ledger.records.start_indexing()
        while not (record := session.index.record(position)) and time.monotonic() < give_up_at:
            await session.poller.next_poll()
        return record

    async def events(self, skip: int) -> list[msgspec.Raw]:
        lines = islice(self._session.ledger.buffer.lines("events", skip), _EVENTS_AT_ONCE)
        return [msgspec.Raw(line.strip()) for line in lines]

    async def commit(self) -> None:
        self._session.poller.commit()

    async def close(self) -> None:
        self._session.poller.orders.close = True

    async def agents(self) -> list[dict[str, Any]]:
        session, records = self._session, []
        for registration in await session.board.registrations():
            key, beat = await session.board.activity(registration.name)
            silence = max(0, session.snapshot.clock - beat)
            position = session.index.position_of_key(key) if key else None
            entry = None if position is None else session.index.entry(position)
            records.append(
                {
                    "id": registration.name,
                    "type": registration.pool or None,
                    "status": "offline"
                    if silence > 2 * session.rules.heartbeat
                    else "busy"
                    if key
                    else "idle",
                    "currentTask": msgspec.json.decode(entry.json)["taskId"] if entry else key,
                    "completedTasks": registration.completed,
                    "failedTasks": registration.failed,
                    "lastHeartbeat": timestamp(1000 * time.time() - silence),
                }
            )
        return sorted(records, key=lambda record: str(record["id"]))

    async def pool(self, worker: str | None) -> str | None:
        """The kind of agent that a request for this worker gets."""
        return self._worker(worker) if worker or self._spec.strategy != "balanced" else None

    async def request_agents(self, worker: str | None, count: int) -> None:
        """Keep at least so many agents of this kind."""
        session, balanced = self._session, self._spec.strategy == "balanced"
        pool = worker or ANY
        wanted = session.snapshot.requested | {pool: count}
        # A balanced run always has an agent that takes any task.
        if sum(wanted.values()) + (balanced and not wanted.get(ANY)) > self._spec.agents.max:
            raise SwarmError(
                f"the ceiling of {self._spec.agents.max} agents leaves no room; raise agents.max"
            )
        session.poller.orders.requested = wanted
        await session.poller.next_poll()
        await session.poller.next_poll()  # The first may have been under way.
        if session.snapshot.requested.get(pool) != count:
            raise Unavailable

    async def dismiss(self, agent: str, worker: str | None, count: int) -> None:
        """Send an agent away, and keep no more than `count` of its kind for the client's sake."""
        await self._session.board.dismiss(agent)
        await self.request_agents(worker, min(count, self._session.snapshot.requested.get(worker or ANY, 0)))

    def _worker(self, name: str | None) -> str:
        names = [worker.name for worker in self._spec.workers]
        if name is not None and name not in names:
            raise SwarmError(f"the run has no worker {name!r}: {suggest(name, names)}")
        return name or names[0]


@asynccontextmanager
async def serving_clients(session: Session) -> AsyncIterator[None]:
    operations, clients = Operations(session), set[asyncio.StreamWriter]()

    async def answer(request: dict[str, Any]) -> dict[str, Any]:
        if (
            session.reporter.status.phase not in (Phase.RUNNING, Phase.SYNTHESIZING)
            or not session.poller.has_polled
        ):
            return {"again": True}
        try:
            return {"value": await getattr(operations, request.pop("op"))(**request)}
        except (SwarmError, msgspec.ValidationError) as error:
            return {"error": str(error)}
        except (Unavailable, OSError, *UNAVAILABLE):
            return {"again": True}
        except Exception as error:  # A dropped connection would have the client ask again for ever.
            return {"error": f"the monitor could not do that: {error!r}"}

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.add(writer)
        with suppress(ConnectionError, asyncio.CancelledError):
            while line := await reader.readline():
                writer.write(msgspec.json.encode(await answer(msgspec.json.decode(line))) + b"\n")
                await writer.drain()
        clients.discard(writer)
        writer.close()

    if path := session.config.control_socket:
        server = await asyncio.start_unix_server(serve, path, limit=2 * MAX_ROW_CHARS)
    else:
        server = await asyncio.start_server(serve, "127.0.0.1", CONTROL_PORT, limit=2 * MAX_ROW_CHARS)
    try:
        yield
    finally:
        server.close()
        for writer in clients:
            writer.close()
