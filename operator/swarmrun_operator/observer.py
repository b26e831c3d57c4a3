"""Gathers what a plan is made from: the API server's objects, and the blackboard's news."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from redis.exceptions import RedisError

from swarmrun.blackboard import Blackboard
from swarmrun.cluster.conventions import (
    OUTPUT,
    REDIS,
    UID_LABEL,
    component_of,
    output_claim_name,
)
from swarmrun.cluster.pods import is_ready
from swarmrun.spec import Status
from swarmrun_operator.api import Api
from swarmrun_operator.objects.redis import password_in, redis_url
from swarmrun_operator.observed import Observed, Run

# Secrets are missing here because the operator may not list them. It reads its own by name.
LISTED_KINDS = ("Pod", "Deployment", "StatefulSet", "Service", "ConfigMap", "PersistentVolumeClaim")

T = TypeVar("T")
log = logging.getLogger(__name__)


class Observer:
    """Looks at one run. It asks the API server itself: no cache can then hide a pod or an output."""

    def __init__(self, api: Api, run: Run) -> None:
        self._api, self._run = api, run
        self._since = time.time()
        self._password = secrets.token_hex(24)
        self._board: Blackboard | None = None

    async def survey(self, stored: Status) -> Observed:
        """A look at everything."""
        api, run = self._api, self._run
        seats = await self._ask(Blackboard.seats) or []
        secret, claim, lists = await asyncio.gather(
            api.get("Secret", run.namespace, run.child_name(REDIS)),
            api.get("PersistentVolumeClaim", run.namespace, output_claim_name(run.name)),
            asyncio.gather(*(api.find(kind, run.namespace, {UID_LABEL: run.uid}) for kind in LISTED_KINDS)),
        )
        pods, *others = lists
        children = [each for found in others for each in found if component_of(each) != OUTPUT]
        if secret:
            self._password = password_in(secret)
            children.append(secret)
        if stored.phase.final or not any(component_of(pod) == REDIS and is_ready(pod) for pod in pods):
            await self.aclose()
        elif not self._board:
            self._board = Blackboard(redis_url(run), run.name, self._password)
        return Observed(
            now=time.time(),
            watching_since=self._since,
            stored=stored,
            password=self._password,
            reported=await self._ask(Blackboard.status),
            seats=[seat.name for seat in seats],
            pods=pods,
            children=children,
            output_claim=claim,
        )

    async def glance(self, earlier: Observed) -> Observed:
        """A look at the blackboard alone, for when nothing has changed in Kubernetes."""
        return replace(earlier, now=time.time(), reported=await self._ask(Blackboard.status), seats=())

    async def evict(self, agents: list[str]) -> None:
        await self._ask(lambda board: board.evict(agents, died=True))

    async def aclose(self) -> None:
        if board := self._board:
            self._board = None
            await board.redis.aclose()

    async def _ask(self, question: Callable[[Blackboard], Awaitable[T]]) -> T | None:
        try:
            return await question(self._board) if self._board else None
        except RedisError as error:
            log.info("%s/%s: Redis did not answer: %s", self._run.namespace, self._run.name, error)
            return None
