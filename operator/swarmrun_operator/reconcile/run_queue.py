"""One namespace's loop: it admits runs, divides the room for agents, and keeps the quotas' statuses."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace

from swarmrun.launch.cluster.conventions import UID_LABEL, KubeObject
from swarmrun.launch.cluster.pod_state import Obstacle, is_terminating
from swarmrun.spec import Status
from swarmrun.spec.quota import QUOTA_KIND, QuotaSpec, QuotaStatus
from swarmrun.spec.run import KIND
from swarmrun_operator.kube.api import Api, Refused
from swarmrun_operator.plan.needs import Needs
from swarmrun_operator.plan.transitions import is_dormant
from swarmrun_operator.reconcile import metrics
from swarmrun_operator.reconcile.ledgers import Ledgers, Meter
from swarmrun_operator.sharing import quota_rules
from swarmrun_operator.sharing.footprints import container_limits, room_in
from swarmrun_operator.sharing.ledger import Quota, Spender, unspent
from swarmrun_operator.sharing.queue import QUEUED, Allotment, Demand, Room, allot
from swarmrun_operator.sharing.quota_status import with_summary

# A ResourceQuota has no watch, so a namespace is looked at this often while a run waits for room.
_BUSY_SECONDS, _IDLE_SECONDS, _DEBOUNCE_SECONDS = 3, 30, 0.25
# After a restart, runs have this long to say what they hold before anything is handed out without them.
_RESTART_SECONDS = 30
log = logging.getLogger(__name__)


class RunQueue:
    """Each run's reconciler states its needs, and is woken when what it is allotted changes."""

    def __init__(self, api: Api, namespace: str, in_use: Callable[[], bool]) -> None:
        self._api, self._namespace, self._in_use = api, namespace, in_use
        self._ledgers = Ledgers(self._save)
        self._needs: dict[str, tuple[Needs, Callable[[], None]]] = {}
        self._allotments: dict[str, Allotment] = {}
        self._reviewed = self._limited = False
        # The runs under way that have yet to state their needs to this operator, and when they were listed.
        self._unheard: set[str] = set()
        self._listed_at: float | None = None
        # The last time that a run was active, or that none was waiting.
        self._busy_at = time.monotonic()
        self._due = asyncio.Event()

    def wake(self) -> None:
        self._due.set()

    async def allotment(self, needs: Needs, wake: Callable[[], None]) -> Allotment:
        uid = needs.demand.uid
        earlier, self._needs[uid] = self._needs.get(uid), (needs, wake)
        self._unheard.discard(uid)
        if self._limited and earlier and earlier[0].demand != needs.demand:
            self.wake()
        async with self._ledgers.lock if uid not in self._allotments else nullcontext():
            # The limits are read anew, since they may have been created along with the run.
            if uid not in self._allotments:
                await self._review()
        return self._allotments[uid]

    def withdraw(self, uid: str) -> None:
        self._unheard.discard(uid)
        self._allotments.pop(uid, None)
        self._ledgers.forget(uid)
        if self._needs.pop(uid, None):
            self.wake()

    async def lease(self, spender: Spender, meter: Meter, *, closing: bool) -> Obstacle | None:
        """Keeps a run's slice of the quotas in step with its needs. Returns what stops its calls."""
        if not self._reviewed:
            await self._review_now()
        needs = self._needs.get(spender.uid)
        uncountable = needs and quota_rules.uncountable(needs[0].demand, self._ledgers.quotas.values())
        try:
            refused_by = await self._ledgers.lease(spender, meter, closing=closing or bool(uncountable))
        except Refused:  # The quota has been edited or deleted since it was read.
            await self._review_now()
            refused_by = await self._ledgers.lease(spender, meter, closing=closing or bool(uncountable))
        return uncountable or (quota_rules.exhausted(refused_by) if refused_by else None)

    async def run(self) -> None:
        """Returns once no reconciler uses the queue, and the namespace has no quota."""
        while True:
            self._due.clear()
            try:
                async with self._ledgers.lock:
                    await self._review()
                    await self._update_quotas()
                if not (self._in_use() or self._ledgers.quotas or self._due.is_set()):
                    return
                pause = _BUSY_SECONDS if self._is_busy() else _IDLE_SECONDS
            except Exception as error:
                metrics.RECONCILE_ERRORS.inc()
                log.warning("namespace %s: %r", self._namespace, error, exc_info=type(error) is not Refused)
                pause = _BUSY_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), pause)
            await asyncio.sleep(_DEBOUNCE_SECONDS)

    def _is_busy(self) -> bool:
        slices = (each for quota in self._ledgers.quotas.values() for each in quota.status.slices)
        return any(each.uid not in self._needs for each in slices) or any(
            each.waiting
            or (each.agents is not None and each.agents < self._needs[uid][0].demand.wanted_agents)
            for uid, each in self._allotments.items()
        )

    async def _review_now(self) -> None:
        async with self._ledgers.lock:
            await self._review()

    async def _review(self) -> None:
        """The needs are taken before the limits, so that an object made between the two counts twice."""
        needs = {uid: each for uid, (each, _) in self._needs.items()}
        found, resource_quotas = await asyncio.gather(*map(self._list, (QUOTA_KIND, "ResourceQuota")))
        self._ledgers.quotas = {each["metadata"]["name"]: _quota(each) for each in found}
        metrics.show_quotas(self._namespace, list(self._ledgers.quotas.values()))
        quotas = [each.at(time.time()) for each in self._ledgers.quotas.values()]
        rooms = [*map(quota_rules.room_in, quotas), *filter(None, map(room_in, resource_quotas))]
        self._reviewed, self._limited = True, bool(rooms)
        if rooms:
            limits = container_limits(await self._list("LimitRange") if resource_quotas else ())
            await self._note_unheard_runs()
            decided = self._allot([each.counted(limits) for each in needs.values()], rooms, quotas)
        else:
            decided = dict.fromkeys(needs, Allotment())
        for uid in decided.keys() & self._needs.keys():
            earlier, self._allotments[uid] = self._allotments.get(uid), decided[uid]
            if earlier and earlier != decided[uid]:
                self._needs[uid][1]()
            elif rooms and not earlier:
                self.wake()

    def _allot(self, demands: list[Demand], rooms: list[Room], quotas: list[Quota]) -> dict[str, Allotment]:
        demands = [each.holding(self._allotments.get(each.uid)) for each in demands]
        if any(each.active for each in demands) or not self._allotments:
            self._busy_at = time.monotonic()
        if self._unheard:
            demands = [replace(each, wanted_agents=0) for each in demands]
            barred = {each.uid: Obstacle(QUEUED, "Waiting for its turn.") for each in demands}
            self.wake()
        else:
            barred = {each.uid: why for each in demands if (why := quota_rules.bar(each, quotas))}
        metered = any(each.spec.caps_spend for each in quotas)
        decided = allot(demands, rooms, barred, time.monotonic() - self._busy_at)
        return {uid: each._replace(metered=metered) for uid, each in decided.items()}

    async def _note_unheard_runs(self) -> None:
        if self._listed_at is None:
            runs = await self._list(KIND)
            live = (each for each in runs if not is_dormant(Status.model_validate(each.get("status", {}))))
            self._unheard = {each["metadata"]["uid"] for each in live} - self._needs.keys()
            self._listed_at = time.monotonic()
        elif time.monotonic() > self._listed_at + _RESTART_SECONDS:
            self._unheard.clear()

    async def _update_quotas(self) -> None:
        for quota in list(self._ledgers.quotas.values()):
            stopped = []
            for each in quota.status.slices:
                if each.uid in self._needs or each.uid in self._unheard:
                    continue
                # A deleted run's pods may still be spending their slice, perhaps into the next period.
                if not any(unspent(each).values()) or not await self._list("Pod", {UID_LABEL: each.uid}):
                    stopped.append(each.uid)
            quota = quota.at(now := time.time())
            for uid in stopped:
                quota = quota.without_slice(uid)
            await self._ledgers.store([with_summary(quota, self._allotments.values(), now)])

    async def _list(self, kind: str, labels: dict[str, str] | None = None) -> list[KubeObject]:
        found = await self._api.find(kind, self._namespace, labels or {})
        return [each for each in found if kind != KIND or not is_terminating(each)]

    async def _save(self, quota: Quota) -> Quota:
        status = quota.status.as_json()
        return _quota(
            await self._api.replace_status(QUOTA_KIND, self._namespace, quota.name, quota.version, status)
        )


def _quota(body: KubeObject) -> Quota:
    metadata = body["metadata"]
    spec, status = QuotaSpec.model_validate(body["spec"]), QuotaStatus.model_validate(body.get("status", {}))
    return Quota(metadata["name"], spec, status, metadata["resourceVersion"], metadata["generation"])
