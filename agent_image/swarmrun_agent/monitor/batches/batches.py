"""A run's batches, as the monitor's main loop sees them."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from swarmrun.blackboard.messages import BoardEvent, Cause, Shortfall
from swarmrun.errors import ManifestError
from swarmrun.outputs.journal import SEGMENT_BYTES
from swarmrun_agent.monitor.batches import waiting_tasks
from swarmrun_agent.monitor.batches.budget import live_rules
from swarmrun_agent.monitor.batches.context import BatchContext
from swarmrun_agent.monitor.batches.follower import Follower
from swarmrun_agent.monitor.batches.model_batches import ModelBatches
from swarmrun_agent.monitor.batches.report import BatchReport
from swarmrun_agent.monitor.session.session import Session
from swarmrun_agent.monitor.tasks.end_reasons import CANCELLED, DEADLINE

# A batch that is not full is sent once no call has come for a while, or its first has waited long enough.
_QUIET_WHEN_IDLE, _QUIET_WHEN_BUSY, _LONGEST_GATHERING = 0.3, 60.0, 600.0
# With this much waiting to be sent, no new tasks are posted.
_MOST_QUEUED_CALLS, _MOST_QUEUED_BYTES = 200_000, 300 * 10**6
# A provider may take ten minutes to cancel a batch. The rest is a guess at the time that a live call takes.
CANCEL_SECONDS, _LIVE_CALL_SECONDS = 600.0, 20.0
_HURRIED_SECONDS = 10.0


class Batches:
    """Gathers deferred calls into batches, and tells the main loop what the run is waiting for."""

    def __init__(self, run: BatchContext, models: list[ModelBatches]) -> None:
        self._run, self._session, self._models = run, run.session, models
        self._window, self._spec = run.ledger.window, run.session.config.spec
        self._deferred_at = self._gathering_since = time.monotonic()
        self._uncommitted_bytes, self._is_late = 0, False

    @property
    def _holds_loader(self) -> bool:
        """A model that no longer has `batch: true` would be asked live for what its open batches have."""
        queue = self._run.queue
        is_full = queue.calls.total() >= _MOST_QUEUED_CALLS or queue.bytes.total() >= _MOST_QUEUED_BYTES
        return is_full or any(each.followers and not each.model.batch for each in self._models)

    @property
    def is_busy(self) -> bool:
        """Whether some task may yet get its reply."""
        return bool(self._window.returning) or any(
            each.followers or (each.queued and not each.shortfall) for each in self._models
        )

    @property
    def shortfall(self) -> Shortfall | None:
        return next((each.shortfall for each in self._models if each.queued and each.shortfall), None)

    def watch(self, event: BoardEvent) -> None:
        if event.type == "call:deferred":
            self._deferred_at = time.monotonic()
            self._uncommitted_bytes += sum(map(len, event.outcomes))
        self._run.tasks.watch(event)
        self._run.carried.watch(event)

    def forget(self, key: str) -> None:
        """Drops a task that others have replaced, with the calls that it had not sent yet."""
        self._run.tasks.forget(key)

    async def advance(self, *, has_posted_all: bool) -> Cause | None:
        """Is called before each tick. Returns a fault that must end the run."""
        if self._session.config.cancel:
            return Cause(CANCELLED, "The run was cancelled.", fatal=True)
        run, now = self._run, time.monotonic()
        is_idle = (has_posted_all or self._window.is_paused) and not (
            self._window.tasks or self._window.returning
        )
        if not run.queue.calls.total():
            self._gathering_since = now
        is_due = now - self._deferred_at > (_QUIET_WHEN_IDLE if is_idle else _QUIET_WHEN_BUSY)
        is_due |= now - self._gathering_since > _LONGEST_GATHERING
        self._is_late |= self._seconds_to_spare() <= 0
        for batches in self._models:
            batches.check()
            for follower in batches.followers if self._is_late or not batches.model.batch else ():
                follower.cancel()
            if self._session.snapshot.halt or not batches.queued or not (is_due or batches.has_full_batch):
                continue
            if self._is_late or not batches.model.batch:
                batches.go_live(waiting_tasks.DEADLINE)
            elif self._session.config.meter:
                batches.go_live(waiting_tasks.UNMETERED)
            else:
                await batches.submit(is_idle=is_idle)
        if is_idle and is_due and not self._window.is_paused:
            self._cancel_outdated()
        self._window.is_paused = self._holds_loader
        # Redis keeps each deferral, with its request, until the next commit.
        if run.tasks.needs_commit or self._uncommitted_bytes >= SEGMENT_BYTES:
            self._uncommitted_bytes = 0
            run.commit()
        self._session.poller.update_rules(live_rules(self._session.rules, run.account))
        return next((each.fault for each in self._models if each.fault), None)

    async def end(self, cause: Cause) -> None:
        """Cancels the open batches, and collects what is billed. One that is slow to stop stays open."""
        is_hurried = cause.reason == DEADLINE or (cause.fatal and cause.reason != CANCELLED)
        give_up_at = time.monotonic() + (_HURRIED_SECONDS if is_hurried else 1.5 * CANCEL_SECONDS)
        for follower in self._followers:
            follower.cancel()
        while self._followers and time.monotonic() < give_up_at:
            await self._session.tick()
            for batches in self._models:
                batches.check()
        self._session.poller.update_rules(live_rules(self._session.rules, self._run.account, has_ended=True))

    @property
    def _followers(self) -> list[Follower]:
        return [follower for each in self._models for follower in each.followers]

    def _cancel_outdated(self) -> None:
        """After an update, a batch may hold only requests that no task makes any more."""
        run = self._run
        for follower in self._followers if not self._window.held_back else ():
            if follower.batch.run_id != run.run_id and not run.queue.is_awaited(follower.batch.name):
                follower.cancel()

    def _seconds_to_spare(self) -> float:
        """How long batches may still take, if what they leave is to be done live before the deadline."""
        if not (deadline := self._session.rules.deadline / 1000):
            return math.inf
        agents, pace = self._spec.agents, 0.0
        for model in (each.model for each in self._models):
            at_once = min(agents.max * agents.concurrency, model.max_in_flight or math.inf)
            pace = max(pace, _LIVE_CALL_SECONDS / at_once, 2 * 60 / (model.requests_per_minute or math.inf))
        margin = min(deadline / 2, CANCEL_SECONDS + pace * self._run.ledger.states.unsettled)
        return deadline - margin - self._session.snapshot.clock / 1000


@asynccontextmanager
async def following_batches(session: Session) -> AsyncIterator[Batches]:
    """Takes up the batches that the checkpoint has. They stay open at the provider when this is left."""
    run, spec = BatchContext(session), session.config.spec
    async with AsyncExitStack() as cleanup:
        cleanup.callback(run.queue.close)
        models: dict[tuple[str, str], ModelBatches] = {}
        for model in spec.models:
            if model.batch or any(each.model == model.name for each in run.account.open):
                models[model.name, model.provider] = ModelBatches(model, run)
                cleanup.push_async_callback(models[model.name, model.provider].close)
        for batch in run.account.open:
            if (batch.model, batch.provider) not in models:
                raise ManifestError(
                    f"a batch is still open for the model {batch.model!r} (provider: {batch.provider}); "
                    "keep that model in spec.models until the batch has been collected or cancelled"
                )
            models[batch.model, batch.provider].follow(batch)
        batches = Batches(run, list(models.values()))
        session.reporter.batches = BatchReport(run, list(models.values()))
        session.poller.pack_listeners = [batches.watch]
        try:
            yield batches
        finally:  # A monitor that is stopping still records outcomes, which must have their usage.
            session.poller.pack_listeners = [run.carried.watch]
