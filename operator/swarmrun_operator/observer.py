"""Gathers what a plan is made from: the API server's objects, and the blackboard's news."""

import asyncio
import secrets
import time
from collections.abc import Iterable
from dataclasses import replace

from swarmrun.blackboard.connection import PASSWORD
from swarmrun.cluster.conventions import OUTPUT, REDIS, UID_LABEL, KubeObject, component_of, output_claim_name
from swarmrun.cluster.pods import is_ready
from swarmrun.spec import Status
from swarmrun_operator.api import Api
from swarmrun_operator.board import BoardLink
from swarmrun_operator.course import is_resting, is_suspended
from swarmrun_operator.objects.credentials import CREDENTIALS, files_in
from swarmrun_operator.observed import Identity, Observed, Run

# Secrets are missing here because the operator may not list them. It reads its own by name.
LISTED_KINDS = (
    *("Pod", "Deployment", "StatefulSet", "Service", "ConfigMap", "PersistentVolumeClaim"),
    *("ServiceAccount", "NetworkPolicy"),
)


class Observer:
    """Looks at one run. It asks the API server itself: no cache can then hide a pod or an output."""

    def __init__(self, api: Api, run: Run, board: BoardLink) -> None:
        self._api, self._run, self._board = api, run, board
        self._since = time.time()
        self._admin_password = secrets.token_hex(24)

    async def survey(self, stored: Status) -> Observed:
        """A look at everything."""
        api, run, board = self._api, self._run, self._board
        seats = await board.seats()
        redis_secret, credentials, claim, lists = await asyncio.gather(
            api.get("Secret", run.namespace, run.child_name(REDIS)),
            api.get("Secret", run.namespace, run.child_name(CREDENTIALS)),
            api.get("PersistentVolumeClaim", run.namespace, output_claim_name(run.name)),
            asyncio.gather(*(api.find(kind, run.namespace, {UID_LABEL: run.uid}) for kind in LISTED_KINDS)),
        )
        pods, *others = lists
        children = [each for found in others for each in found if component_of(each) != OUTPUT]
        children += filter(None, [redis_secret, credentials])
        if redis_secret:
            self._admin_password = files_in(redis_secret).get(PASSWORD) or self._admin_password
        accepted = None if is_resting(stored) or is_suspended(stored) else stored.accepted
        redis_runs = any(component_of(pod) == REDIS and is_ready(pod) for pod in pods)
        reachable = accepted and (accepted.shared_redis or redis_runs)
        await board.aim_at(accepted if reachable else None, self._admin_password)
        observed = Observed(
            now=time.time(),
            watching_since=self._since,
            stored=stored,
            admin_password=self._admin_password,
            fresh_password=secrets.token_hex(24),
            certificates=board.certificates,
            pods=pods,
            children=children,
            output_claim=claim,
            refusal=await self._why_no_redis(children),
        )
        return replace(await self.glance(observed), seats=seats)

    async def glance(self, earlier: Observed) -> Observed:
        """A look at the blackboard alone, for when nothing has changed in Kubernetes."""
        reported = await self._board.status()
        # Only the Python client dismisses agents, and the status has pools wherever it is in use.
        seats = await self._board.seats() if reported and reported.pools else []
        return replace(
            earlier,
            now=time.time(),
            reported=reported,
            redis_error=self._board.error,
            seats=(),
            dismissed=[seat.name for seat in seats if seat.dismissed],
        )

    async def look_up(self, earlier: Observed, references: Iterable[Identity]) -> Observed:
        wanted, namespace = list(references), self._run.namespace
        found = await asyncio.gather(*(self._api.labels(kind, namespace, name) for kind, name in wanted))
        return replace(earlier, labels={**earlier.labels, **dict(zip(wanted, found, strict=True))})

    async def _why_no_redis(self, children: list[KubeObject]) -> str | None:
        """A StatefulSet has no condition for a pod that it may not create. It only emits an Event."""
        for each in children:
            if each["kind"] == "StatefulSet" and not each.get("status", {}).get("replicas"):
                return await self._api.last_event(each, "FailedCreate")
        return None
