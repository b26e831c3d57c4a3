"""Gathers what a plan is made from: the API server's objects, and the status on the blackboard."""

import asyncio
import secrets
import time
from collections.abc import Iterable, Set
from dataclasses import replace

from swarmrun.blackboard.connection import PASSWORD
from swarmrun.launch.cluster.conventions import (
    OUTPUT,
    REDIS,
    UID_LABEL,
    KubeObject,
    component_of,
    output_claim_name,
)
from swarmrun.launch.cluster.pod_state import is_ready
from swarmrun.spec import Status
from swarmrun_operator.kube.api import Api
from swarmrun_operator.observe.blackboard_link import BlackboardLink
from swarmrun_operator.plan.transitions import is_dormant
from swarmrun_operator.resources.credentials import CREDENTIALS, files_in
from swarmrun_operator.state.observed import ObjectKey, Observed
from swarmrun_operator.state.run import Run

# Secrets are missing here because the operator may not list them. It reads its own by name.
LISTED_KINDS = (
    *("Pod", "Deployment", "StatefulSet", "Service", "ConfigMap", "PersistentVolumeClaim"),
    *("ServiceAccount", "NetworkPolicy"),
)
OBSERVED_KINDS = frozenset({*LISTED_KINDS, "Secret", OUTPUT})


class RunObserver:
    """Reads one run's state from the API server, never from a watch's cache, which may be stale."""

    def __init__(self, api: Api, run: Run, board: BlackboardLink) -> None:
        self._api, self._run, self._board = api, run, board
        self._since, self._read_all_at = time.time(), 0.0
        self._admin_password = secrets.token_hex(24)
        self._found: dict[str, list[KubeObject]] = {}

    @property
    def age(self) -> float:
        """The seconds since every kind of object was last read."""
        return time.monotonic() - self._read_all_at

    async def refresh(self, stored: Status, stale: Set[str]) -> Observed:
        """Reads the blackboard, the pods, and the kinds of object that may have changed."""
        board, found = self._board, self._found
        registrations = await board.registrations()
        kinds = {"Pod", *stale, *(OBSERVED_KINDS - found.keys())}
        found.update(zip(kinds, await asyncio.gather(*map(self._fetch, kinds)), strict=True))
        if kinds == OBSERVED_KINDS:
            self._read_all_at = time.monotonic()
        pods, claim = found["Pod"], next(iter(found[OUTPUT]), None)
        children = [each for kind in sorted(OBSERVED_KINDS - {"Pod", OUTPUT}) for each in found[kind]]
        for secret in found["Secret"]:
            if secret["metadata"]["name"] == self._run.child_name(REDIS):
                self._admin_password = files_in(secret).get(PASSWORD) or self._admin_password
        accepted = None if is_dormant(stored) else stored.accepted
        redis_runs = any(component_of(pod) == REDIS and is_ready(pod) for pod in pods)
        reachable = accepted and (accepted.shared_redis or redis_runs)
        await board.connect(accepted if reachable else None, self._admin_password)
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
        return replace(await self.refresh_blackboard(observed), registrations=registrations)

    async def refresh_blackboard(self, earlier: Observed) -> Observed:
        """Reads only the blackboard, which is enough when nothing has changed in Kubernetes."""
        reported = await self._board.status()
        # Only the Python client dismisses agents, and the status has pools wherever it is in use.
        registrations = await self._board.registrations() if reported and reported.pools else []
        return replace(
            earlier,
            now=time.time(),
            reported=reported,
            redis_error=self._board.error,
            registrations=(),
            dismissed=[each.name for each in registrations if each.dismissed],
        )

    async def look_up(self, earlier: Observed, references: Iterable[ObjectKey]) -> Observed:
        wanted, namespace = list(references), self._run.namespace
        found = await asyncio.gather(*(self._api.labels(kind, namespace, name) for kind, name in wanted))
        return replace(earlier, labels={**earlier.labels, **dict(zip(wanted, found, strict=True))})

    async def _fetch(self, kind: str) -> list[KubeObject]:
        run = self._run
        if kind in LISTED_KINDS:
            listed = await self._api.find(kind, run.namespace, {UID_LABEL: run.uid})
            return [each for each in listed if component_of(each) != OUTPUT]
        if kind == OUTPUT:  # It is read by name, since an earlier run may have made it.
            named = [("PersistentVolumeClaim", output_claim_name(run.name))]
        else:
            named = [(kind, run.child_name(component)) for component in (REDIS, CREDENTIALS)]
        found = await asyncio.gather(*(self._api.get(kind, run.namespace, name) for kind, name in named))
        return [each for each in found if each]

    async def _why_no_redis(self, children: list[KubeObject]) -> str | None:
        """A StatefulSet has no condition for a pod that it may not create. It only emits an Event."""
        for each in children:
            if each["kind"] == "StatefulSet" and not each.get("status", {}).get("replicas"):
                return await self._api.last_event(each, "FailedCreate")
        return None
