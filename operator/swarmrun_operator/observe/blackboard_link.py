"""The operator's link to one run's blackboard, as Redis's administrator. Redis may be away at any time."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from redis.exceptions import RedisClusterException, RedisError

from swarmrun.blackboard import Blackboard, access
from swarmrun.blackboard.connection import CERTIFICATES
from swarmrun.blackboard.messages import Registration
from swarmrun.blackboard.meter import MeterOrder, MeterReading
from swarmrun.blackboard.shares import Share, TierUse
from swarmrun.common.text import clip
from swarmrun.spec import Status
from swarmrun.spec.acceptance import Acceptance
from swarmrun_operator.resources.credentials import Credentials
from swarmrun_operator.resources.redis import redis_url
from swarmrun_operator.state.run import Run

REDIS_ERRORS = (RedisError, RedisClusterException, OSError)
T = TypeVar("T")
log = logging.getLogger(__name__)


class BlackboardLink:
    """A connection whose methods record a Redis error in `error` instead of raising it."""

    def __init__(self, run: Run, users_lock: asyncio.Lock) -> None:
        self._run, self._users_lock = run, users_lock
        self._board: Blackboard | None = None
        self._target: object = None
        self._granted: Credentials | None = None
        self._saved: Credentials | None = None
        self.certificates: str | None = None
        self._last_error: str | None = None
        self._grant_error: str | None = None

    @property
    def error(self) -> str | None:
        """Why Redis did not answer last time, or refused to create the run's user."""
        return self._last_error or self._grant_error

    async def connect(self, accepted: Acceptance | None, own_password: str) -> None:
        self._granted = None  # A Redis that restarted may have forgotten the user.
        target = accepted and (accepted.shared_redis, self._run.board(accepted), own_password)
        shared = self._run.settings.shared_redis.get(accepted.shared_redis or "") if accepted else None
        authority = shared and shared.credentials / CERTIFICATES
        self.certificates = authority.read_text() if authority and authority.exists() else None
        if target != self._target:
            await self.aclose()
            self._target = target
            if accepted:
                url, name = redis_url(self._run, accepted), self._run.board(accepted)
                self._board = Blackboard(url, name, shared.credentials if shared else own_password)

    async def status(self) -> Status | None:
        return await self._read(Blackboard.status)

    async def registrations(self) -> list[Registration]:
        return await self._try(Blackboard.registrations) or []

    async def evict(self, registration: Registration) -> None:
        await self._try(
            lambda board: board.evict([registration.name], died=True, session=registration.session)
        )

    async def meter(self, order: MeterOrder) -> MeterReading | None:
        return await self._read(lambda board: board.meter(order))

    async def share(self, tiers: Sequence[str], shares: Mapping[str, Share]) -> list[TierUse] | None:
        return await self._read(lambda board: board.share(tiers, shares))

    async def grant(self, credentials: Credentials) -> None:
        async def grant(board: Blackboard) -> None:
            async with self._users_lock:
                await access.grant(board.redis, credentials.board, credentials.passwords)
            if credentials != self._saved:
                await access.save_users(board.redis)
            self._granted = self._saved = credentials

        if credentials != self._granted:
            await self._try(grant)
            self._grant_error = self._last_error

    async def aclose(self) -> None:
        board, self._board, self._target = self._board, None, None
        self._last_error = self._grant_error = None
        if board:
            await board.redis.aclose()

    async def _read(self, operation: Callable[[Blackboard], Awaitable[T]]) -> T | None:
        """Also returns None for a malformed reply, since the run's own code can write anything there."""
        try:
            return await self._try(operation)
        except ValueError:
            return None

    async def _try(self, operation: Callable[[Blackboard], Awaitable[T]]) -> T | None:
        try:
            result, self._last_error = await operation(self._board) if self._board else None, None
        except REDIS_ERRORS as error:
            if not self.error:
                log.info("Redis: %s", error)
            result, self._last_error, self._granted = None, clip(str(error), 300), None
        return result
