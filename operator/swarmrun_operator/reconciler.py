"""One run's loop: observe, plan, act."""

import asyncio
import logging
import time
from contextlib import aclosing, suppress
from dataclasses import replace

from swarmrun.cluster.conventions import KubeObject
from swarmrun.cluster.pods import is_terminating
from swarmrun.spec import Status
from swarmrun.spec.run import KIND
from swarmrun_operator.api import Api, Refused
from swarmrun_operator.applier import Applier
from swarmrun_operator.observed import Images, Observed, Run
from swarmrun_operator.observer import Observer
from swarmrun_operator.plan import plan

POLL_SECONDS = 1
STATUS_INTERVAL_SECONDS = 2
# Watches can stall in silence, and the Secret is not watched at all.
SURVEY_INTERVAL_SECONDS = 30
RETRY_SECONDS = 3
# Events come in bursts, and one survey can cover a burst.
_GATHER_SECONDS = 0.2

log = logging.getLogger(__name__)


class Reconciler:
    """Looks after the run of one name, until it is gone or has ended and been cleared away."""

    def __init__(self, api: Api, images: Images, namespace: str, name: str) -> None:
        self._api, self._images, self._namespace, self._name = api, images, namespace, name
        self._changed = asyncio.Event()
        self._next_status_at = 0.0
        self._refusal: str | None = None

    def wake(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        self.wake()
        while self._changed.is_set():
            try:
                if body := await self._read():
                    await self._tend(body)
            except Exception as error:
                log.warning(
                    "%s/%s: %r", self._namespace, self._name, error, exc_info=type(error) is not Refused
                )
                await asyncio.sleep(RETRY_SECONDS)
                self.wake()

    async def _read(self) -> KubeObject | None:
        self._changed.clear()
        body = await self._api.get(KIND, self._namespace, self._name)
        return None if not body or is_terminating(body) else body

    async def _tend(self, first: KubeObject) -> None:
        run, applier = Run(first), Applier(self._api)
        body: KubeObject | None = first
        async with aclosing(Observer(self._api, run)) as observer:
            while body and body["metadata"]["uid"] == run.uid:
                if body["metadata"]["generation"] != run.generation:
                    run = Run(body)
                observed = await observer.survey(Status.model_validate(body.get("status", {})))
                if await self._follow(run, observed, observer, applier):
                    return
                await asyncio.sleep(_GATHER_SECONDS)
                body = await self._read()
        if body:  # Another run has taken the name.
            self.wake()

    async def _follow(self, run: Run, observed: Observed, observer: Observer, applier: Applier) -> bool:
        """Acts on the blackboard's news until a new survey is due. True if nothing is left to do."""
        survey_due = time.monotonic() + SURVEY_INTERVAL_SECONDS
        while True:
            decided = plan(run, replace(observed, refusal=self._refusal), self._images)
            if decided.dead_agents:
                await observer.evict(decided.dead_agents)
            if decided.status != observed.stored and await self._store(run, decided.status):
                if decided.status.phase.final != observed.stored.phase.final:
                    return False
                observed = replace(observed, stored=decided.status)
            try:
                wrote, self._refusal = await applier.carry_out(decided, observed), None
            except Refused as refusal:
                # A quota or a policy, say. The status names it, and the start-up deadline ends the wait.
                log.warning("%s/%s: %s", run.namespace, run.name, refusal)
                wrote, self._refusal = True, str(refusal)
                await asyncio.sleep(RETRY_SECONDS)
            if wrote:
                return False
            if observed.stored.phase.final and decided.status == observed.stored and not observed.children:
                return True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), POLL_SECONDS)
            if self._changed.is_set() or time.monotonic() > survey_due:
                return False
            observed = await observer.glance(observed)

    async def _store(self, run: Run, status: Status) -> bool:
        """False if it is too soon after the last time."""
        if time.monotonic() < self._next_status_at:
            return False
        await self._api.write_status(run, status)
        self._next_status_at = time.monotonic() + STATUS_INTERVAL_SECONDS
        return True
