"""Calls the blackboard's Lua scripts with typed requests and replies."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, get_args

import msgspec
from redis import exceptions
from redis.commands.core import AsyncScript

from swarmrun.blackboard.connection import (
    BOARD_VARIABLE,
    REDIS_CREDENTIALS_VARIABLE,
    REDIS_URL_VARIABLE,
    connect,
    key_prefix,
)
from swarmrun.blackboard.lua import script_source
from swarmrun.blackboard.messages import (
    BoardEvent,
    Checkpoint,
    Exchange,
    Orders,
    Registration,
    Reply,
    Rules,
    RunIds,
    Snapshot,
)
from swarmrun.blackboard.meter import MeterOrder, MeterReading
from swarmrun.blackboard.shares import Share, TierUse
from swarmrun.spec import Status
from swarmrun.spec.workers import Priority

# Redis is away, loading, full or failing over. Every script is safe to repeat after one of these.
UNAVAILABLE = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
    exceptions.TryAgainError,
)
EVENTS_PER_POLL = 500
# Rank 0 is for last attempts.
RANKS = {priority: rank for rank, priority in enumerate(get_args(Priority), start=1)}
_WAKE_TIMEOUT_MS = 3000

_encode = msgspec.msgpack.Encoder().encode
_decode_reply = msgspec.msgpack.Decoder(Reply).decode
_decode_event = msgspec.msgpack.Decoder(BoardEvent).decode


class Evicted(Exception):
    """The agent is no longer registered, and has lost all its tasks and reservations."""


class Superseded(Exception):
    """A newer monitor has taken charge."""


class Forgot(Exception):
    """The board has lost writes, and must be opened again."""


_REFUSALS = {"REFUSED evicted": Evicted, "REFUSED superseded": Superseded, "REFUSED forgot": Forgot}


class Blackboard:
    """One run's keys in Redis. Each script's header says what it does."""

    def __init__(self, url: str, run: str, credentials: Path | str | None = None) -> None:
        self.redis = connect(url, credentials)
        self.prefix = key_prefix(run)
        self._scripts: dict[str, AsyncScript] = {}
        # The fence on a monitor's calls: its epoch, and the latest version of the board that it has seen.
        self._epoch = self._version = 0

    @classmethod
    def from_environment(cls, run: str) -> Self:
        name, folder = os.environ.get(BOARD_VARIABLE) or run, os.environ.get(REDIS_CREDENTIALS_VARIABLE)
        return cls(os.environ[REDIS_URL_VARIABLE], name, Path(folder) if folder else None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.redis.aclose()

    async def _run(self, name: str, request: object) -> Any:
        if name not in self._scripts:
            self._scripts[name] = self.redis.register_script(script_source(name))
        try:
            return await self._scripts[name]([self.prefix + "state"], [_encode(request)])
        except exceptions.ResponseError as error:
            if refusal := _REFUSALS.get(str(error)):
                raise refusal from None
            raise

    # For agents

    async def join(self, agent: str, session: str, pool: str = "") -> bool:
        return bool(await self._run("join", {"agent": agent, "session": session, "pool": pool}))

    async def exchange(self, request: Exchange) -> Reply:
        packed, *columns = await self._run("exchange", request)
        reply = _decode_reply(packed)
        for number, batch in enumerate(reply.batches):
            batch.tasks, batch.histories, batch.abandons = columns[3 * number : 3 * number + 3]
        return reply

    async def relay(self, request: object) -> None:
        """The request is a panels.Relay."""
        await self._run("relay", request)

    async def cache(self, request: Mapping[str, object]) -> object:
        return await self._run("cache", request)

    async def heartbeat(self, agent: str, session: str) -> None:
        await self._run("heartbeat", {"agent": agent, "session": session})

    async def visit(self, host: str, delay: int, *, force: bool) -> int:
        return int(await self._run("visit", {"host": host, "delay": delay, "force": force}))

    async def tool_tickets(
        self, agent: str, session: str, tool: str, limit: int, tickets: list[int]
    ) -> list[int]:
        request = {"agent": agent, "session": session, "tool": tool, "limit": limit, "tickets": tickets}
        return list(await self._run("tool_tickets", request))

    async def leave(self, agent: str, session: str) -> None:
        await self.evict([agent], died=False, session=session)

    async def wait_for_wake(self, seen: bytes) -> bytes:
        """Block until there may be something new to do, or a few seconds pass. Returns the next `seen`."""
        streams: Any = await self.redis.xread({self.prefix + "wake": seen}, block=_WAKE_TIMEOUT_MS)
        return bytes(streams[0][1][-1][0]) if streams else seen

    # For the monitor

    async def open(self, epoch: int, rules: Rules, checkpoint: Checkpoint) -> list[str]:
        keys = await self._run("open", {"epoch": epoch, "rules": rules, "checkpoint": checkpoint})
        self._epoch, self._version = epoch, checkpoint.version
        return [key.decode() for key in keys]

    async def post(
        self, worker: str, priority: Priority, tasks: Mapping[str, str], areas: Sequence[str] | None = None
    ) -> None:
        """Add tasks by key and, where areas steer claims, with the area of each."""
        lane = f"{RANKS[priority]}/{worker}"
        request = {"lane": lane, "keys": list(tasks), "tasks": list(tasks.values()), "areas": areas}
        self._version = await self._run("post", self._fence() | request)

    async def poll(self, cursor: str, orders: Orders) -> tuple[Snapshot, list[tuple[str, BoardEvent]]]:
        request = {"cursor": cursor, "count": EVENTS_PER_POLL} | msgspec.to_builtins(orders)
        packed, entries = await self._run("poll", self._fence() | request)
        snapshot = msgspec.msgpack.decode(packed, type=Snapshot)
        self._version = snapshot.version
        return snapshot, [(entry.decode(), _decode_event(fields[1])) for entry, fields in entries]

    async def waiting_events(self) -> list[BoardEvent]:
        """The events that no monitor has reported as committed."""
        entries: Any = await self.redis.xrange(self.prefix + "events")
        return [_decode_event(fields[b"event"]) for _, fields in entries]

    async def wait_for_events(self, cursor: str, seconds: float) -> None:
        await self.redis.xread({self.prefix + "events": cursor}, count=1, block=int(1000 * seconds))

    async def publish_status(self, status: Status) -> None:
        await self._run("publish", {"status": status.model_dump_json(exclude_none=True)})

    def _fence(self) -> dict[str, Any]:
        return {"epoch": self._epoch, "version": self._version}

    # For the operator

    async def meter(self, order: MeterOrder) -> MeterReading | None:
        packed = await self._run("meter", order)
        return msgspec.msgpack.decode(packed, type=MeterReading) if packed else None

    async def share(self, tiers: Sequence[str], shares: Mapping[str, Share]) -> list[TierUse] | None:
        packed = await self._run("share", {"tiers": tiers, "shares": shares})
        return msgspec.msgpack.decode(packed, type=list[TierUse]) if packed else None

    # For anyone who watches over the run

    async def status(self) -> Status | None:
        published = await self.redis.get(self.prefix + "status")
        return Status.model_validate_json(published) if published else None

    async def registrations(self) -> list[Registration]:
        """The records of all registered agents."""
        packed: Any = await self.redis.hvals(self.prefix + "agents")
        return [msgspec.msgpack.decode(each, type=Registration) for each in packed]

    async def abandons(self) -> dict[str, int]:
        """By key, how many agents have died holding each unsettled task."""
        return await self._counts("abandons")

    async def tallies(self) -> dict[str, int]:
        """What the agents have counted for the metrics."""
        return await self._counts("tallies")

    async def _counts(self, name: str) -> dict[str, int]:
        counts: Any = await self.redis.hgetall(self.prefix + name)
        return {key.decode(): int(count) for key, count in counts.items()}

    async def run_ids(self) -> RunIds:
        packed: Any = await self.redis.get(self.prefix + "state")
        if not packed:
            raise Evicted
        return msgspec.msgpack.decode(packed, type=RunIds)

    async def activity(self, agent: str) -> tuple[str | None, float]:
        """The key of a task that the agent holds, and the run's clock at its last heartbeat."""
        key: Any = await self.redis.hrandfield(f"{self.prefix}held:{agent}")
        return key and key.decode(), await self.redis.zscore(self.prefix + "beats", agent) or 0

    async def announce(self, event: BoardEvent) -> None:
        await self._run("announce", event)

    async def dismiss(self, agent: str) -> bool:
        return bool(await self._run("dismiss", {"agent": agent}))

    async def evict(self, agents: Sequence[str], *, died: bool, session: str | None = None) -> None:
        """Free these agents' tasks at once. If they died, each task counts as abandoned. With a session, a
        later agent of the same name is left alone."""
        await self._run("evict", {"agents": agents, "died": died, "session": session})
