"""One run's loop: observe, plan, act."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import NamedTuple

from swarmrun.launch.cluster.conventions import AGENT, KubeObject
from swarmrun.launch.cluster.pod_state import Obstacle
from swarmrun.manifest.model_refs import referenced_models
from swarmrun.spec import Status
from swarmrun.spec.run import KIND
from swarmrun.spec.shared_models import MODEL_KIND
from swarmrun_operator.config.settings import Settings
from swarmrun_operator.kube.api import Api, Refused
from swarmrun_operator.observe.blackboard_link import BlackboardLink
from swarmrun_operator.observe.observer import OBSERVED_KINDS, RunObserver
from swarmrun_operator.plan.conditions import events
from swarmrun_operator.plan.decision import Plan, plan
from swarmrun_operator.plan.transitions import is_dormant, is_queued, is_resting, is_suspended
from swarmrun_operator.reconcile import logs, metrics
from swarmrun_operator.reconcile.applier import Applier
from swarmrun_operator.reconcile.model_shares import ModelShares
from swarmrun_operator.reconcile.run_queue import RunQueue
from swarmrun_operator.reconcile.sweeper import Sweeper
from swarmrun_operator.sharing.ledger import Spender
from swarmrun_operator.state.observed import Observed
from swarmrun_operator.state.run import FINALIZER, Run, is_gone

POLL_SECONDS = 1
# Progress is written at most this often. A change of phase, or of durable_state(), is written at once.
STATUS_INTERVAL_SECONDS = 3
# Everything is read again this often, since watches can stall and Secrets and users' objects have none.
REFRESH_SECONDS, REFRESH_SECONDS_WHILE_NOT_READY = 30, 5
RETRY_SECONDS = 3
# Events come in bursts, and one refresh can cover a burst.
_DEBOUNCE_SECONDS = 0.25

log = logging.getLogger(__name__)


def durable_state(status: Status) -> object:
    """The part of a status that must be stored before the operator acts on it.

    Redis may hold the only copy of an ending, and the sweeper and a restarted operator go by .status.
    """
    accepted = status.accepted and (
        status.accepted.generation,
        status.accepted.digest,
        status.accepted.release,
    )
    return accepted, is_resting(status), is_suspended(status), is_queued(status)


class Services(NamedTuple):
    """What the reconcilers of all runs have in common."""

    api: Api
    settings: Settings
    sweeper: Sweeper
    shares: ModelShares


class Reconciler:
    """Reconciles the run of one name until it is deleted, or is dormant with nothing to clean up."""

    def __init__(self, services: Services, queue: RunQueue, namespace: str, name: str) -> None:
        self._api, self._settings, self._sweeper, self._shares = services
        self._queue = queue
        self._namespace, self._name = namespace, name
        self._changed = asyncio.Event()
        self._stale_kinds: set[str] = set()
        self._next_status_at, self._has_finalizer = 0.0, False
        self._refusal: str | None = None
        self._quota_obstacle: Obstacle | None = None
        # The run that may hold room in its namespace and shares of models. It keeps them through an error.
        self._holder: Spender | None = None

    def wake(self, kinds: Iterable[str] = OBSERVED_KINDS) -> None:
        self._stale_kinds.update(kinds)
        self._changed.set()

    async def run(self) -> None:
        logs.about(self._namespace, self._name)
        while self._changed.is_set():
            try:
                if body := await self._read():
                    await self._reconcile(body)
                self._withdraw()
            except Exception as error:
                metrics.RECONCILE_ERRORS.inc()
                log.warning("%r", error, exc_info=type(error) is not Refused)
                await asyncio.sleep(RETRY_SECONDS)
                self.wake()

    async def _read(self) -> KubeObject | None:
        self._changed.clear()
        body = await self._api.get(KIND, self._namespace, self._name)
        self._has_finalizer = body is not None and FINALIZER in body["metadata"].get("finalizers", ())
        return None if not body or is_gone(body) else body

    async def _update_finalizer(self, run: Run, is_needed: bool) -> bool:
        """Returns whether it changed."""
        # A namespace that is being deleted starts no monitor.
        if is_needed and run.deleted_at is not None:
            is_needed = not await self._api.is_being_deleted(run.namespace)
        if is_needed == self._has_finalizer:
            return False
        if (body := await self._api.get(KIND, run.namespace, run.name)) and body["metadata"][
            "uid"
        ] == run.uid:
            others = [each for each in body["metadata"].get("finalizers", ()) if each != FINALIZER]
            changes = {"finalizers": others + [FINALIZER] * is_needed}
            await self._api.merge(
                body, {"metadata": changes | {"resourceVersion": body["metadata"]["resourceVersion"]}}
            )
        return True

    async def _reconcile(self, first: KubeObject) -> None:
        run, applier = Run(first, self._settings), Applier(self._api)
        if not self._holder or self._holder.uid != run.uid:
            self._withdraw()
            self._holder = Spender(run.name, run.uid, {})
        body: KubeObject | None = first
        async with aclosing(BlackboardLink(run, self._sweeper.users_lock)) as board:
            observer = RunObserver(self._api, run, board)
            while body and body["metadata"]["uid"] == run.uid:
                models = await self._models(body)
                if (body["metadata"]["generation"], models) != (run.generation, run.models):
                    run = Run(body, self._settings, models)
                stale, self._stale_kinds = self._stale_kinds, set()
                observed = await observer.refresh(Status.model_validate(body.get("status", {})), stale)
                if await self._poll(run, observed, observer, board, applier):
                    return
                body = await self._read()
            # The run is deleted, but its Redis may last long enough to return its slice of the quota.
            await self._queue.lease(self._holder, board.meter, closing=True)
        if body:  # Another run has taken the name.
            self.wake()

    async def _models(self, body: KubeObject) -> dict[str, KubeObject]:
        found = await asyncio.gather(
            *(self._api.get(MODEL_KIND, "", name) for name in referenced_models(body))
        )
        return {each["metadata"]["name"]: each["spec"] for each in found if each}

    def _withdraw(self) -> None:
        if self._holder:
            self._queue.withdraw(self._holder.uid)
            self._shares.withdraw(self._holder.uid)
        self._quota_obstacle = None

    async def _poll(
        self, run: Run, observed: Observed, observer: RunObserver, board: BlackboardLink, applier: Applier
    ) -> bool:
        """Acts on the blackboard's status until a refresh is due. Returns True if nothing is left to do."""
        while True:
            with metrics.RECONCILE_SECONDS.time():
                observed, decided = await self._plan(run, observed, observer)
                for registration in decided.dead_agents:
                    await board.evict(registration)
                await self._share(run, decided, observed, board)
                if durable_state(decided.status) != durable_state(observed.stored):
                    await self._store(run, observed.stored, decided.status)
                    self._sweeper.wake()
                    return False
                if await self._update_finalizer(run, decided.needs_finalizer):
                    return False
                if not decided.needs:
                    self._withdraw()
                due = time.monotonic() > self._next_status_at or decided.status.phase != observed.stored.phase
                if due and decided.status != observed.stored:
                    await self._store(run, observed.stored, decided.status)
                    observed = replace(observed, stored=decided.status)
                wrote = await self._act(run, decided, observed, board, applier)
            if wrote:
                await asyncio.sleep(RETRY_SECONDS if self._refusal else _DEBOUNCE_SECONDS)
                self.wake()
                return False
            if is_dormant(observed.stored) and decided.status == observed.stored:
                if decided.clean_up_at is None:
                    return True
                await self._await_change(decided.clean_up_at - time.time())
                return False
            if is_queued(observed.stored) and decided.status == observed.stored:
                await self._await_change(REFRESH_SECONDS)  # The queue wakes it.
                return False
            progressing = any(each.type in ("Reconciling", "Blocked") for each in decided.status.conditions)
            if observer.age > (REFRESH_SECONDS_WHILE_NOT_READY if progressing else REFRESH_SECONDS):
                self.wake()
            if await self._await_change(POLL_SECONDS):
                return False
            observed = await observer.refresh_blackboard(observed)

    async def _await_change(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), seconds)
            await asyncio.sleep(_DEBOUNCE_SECONDS)
        return self._changed.is_set()

    async def _plan(self, run: Run, observed: Observed, observer: RunObserver) -> tuple[Observed, Plan]:
        while True:
            refusal = self._refusal or observed.refusal
            decided = plan(run, replace(observed, refusal=refusal, quota_obstacle=self._quota_obstacle))
            allotment = decided.needs and await self._queue.allotment(decided.needs, lambda: self.wake([]))
            if allotment and allotment != observed.allotment:
                observed = replace(observed, allotment=allotment)
            elif unknown := decided.references - observed.labels.keys():
                observed = await observer.look_up(observed, unknown)
            else:
                return observed, decided

    async def _share(self, run: Run, decided: Plan, observed: Observed, board: BlackboardLink) -> None:
        """A run that is stopping returns its slice before its ending is stored, or its Redis is deleted."""
        has_no_agents = not (decided.credentials or observed.parts("Pod", AGENT))
        closing = is_dormant(decided.status) or has_no_agents
        names = {each.name: each.model_ref.name if each.model_ref else each.model for each in decided.models}
        self._holder = Spender(run.name, run.uid, names)
        self._quota_obstacle = await self._queue.lease(self._holder, board.meter, closing=closing)
        await self._shares.update(run.namespace, run.uid, () if closing else decided.models, board.share)

    async def _act(
        self, run: Run, decided: Plan, observed: Observed, board: BlackboardLink, applier: Applier
    ) -> bool:
        """Returns whether anything was written."""
        if decided.credentials:
            await board.grant(decided.credentials)
        try:
            wrote, self._refusal = await applier.apply_plan(decided, observed), None
        except Refused as refusal:
            # A quota or a policy may be the cause. The status names it until the start-up deadline.
            if self._refusal != str(refusal):
                log.warning("%s", refusal)
            wrote, self._refusal = True, str(refusal)
        return wrote

    async def _store(self, run: Run, earlier: Status, status: Status) -> None:
        await self._api.write_status(run, status)
        self._next_status_at = time.monotonic() + STATUS_INTERVAL_SECONDS
        for event in events(earlier, status):
            with suppress(Refused):  # A namespace that is being deleted takes no Events.
                await self._api.emit(run, *event)
