"""Decides when one model's queued calls become a batch, and which of them."""

import asyncio
import math
import re
import secrets
import time
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from swarmrun.blackboard.messages import Cause, OpenBatch, Shortfall
from swarmrun.common.times import seconds
from swarmrun.launch.model_access import model_access
from swarmrun.models.batches import batch_api
from swarmrun.models.batches.api import BatchApiError, custom_id
from swarmrun.models.bounds import FRAMING_TOKENS
from swarmrun.models.budget import UNSEEN_TOKENS
from swarmrun.spec import Model
from swarmrun_agent.monitor.batches import waiting_tasks
from swarmrun_agent.monitor.batches.budget import BudgetRoom
from swarmrun_agent.monitor.batches.call_queue import QueuedCall
from swarmrun_agent.monitor.batches.collector import Collector
from swarmrun_agent.monitor.batches.context import BatchContext
from swarmrun_agent.monitor.batches.follower import BatchRejected, Follower
from swarmrun_agent.monitor.batches.sizing import CallSizer, Limit, SizedCall

# Live calls may make up this share of a run's calls, to spare it the wait for one more small batch.
REMAINDER_SHARE = 0.05
MAX_OPEN = 32
_BYTES_PER_LINE, _MOST_PASSED_OVER, _LONGEST_PAUSE = 128, 20_000, 60.0
_TOO_MUCH = re.compile(r"token_limit_exceeded|enqueued|queue|too.large", re.IGNORECASE)
_NO_QUOTA = re.compile(r"insufficient_quota|billing", re.IGNORECASE)


@dataclass
class _Selection:
    calls: list[tuple[QueuedCall, SizedCall]] = field(default_factory=list)
    shortfall: Shortfall | None = None
    """Set if the budget had no room for some call."""
    fills_queue: bool = False


class ModelBatches:
    """The open batches of one model, and what it has shown of the size of its queue."""

    def __init__(self, model: Model, run: BatchContext) -> None:
        config = run.session.config
        self.model, self._run, self._scratch = model, run, config.scratch
        self._api = batch_api(model, model_access(config, model))
        self._sizer = CallSizer(model, config.tariffs[model.name])
        self.followers: dict[Follower, asyncio.Task[None]] = {}
        self.fault: Cause | None = None
        self._shortfall: Shortfall | None = None
        self._short_for = 0
        self.rejection = ""
        self._queue_limit, self._pause, self._paused_until = math.inf, 0.0, 0.0
        self._first_answer_due = time.monotonic() + seconds(config.spec.termination.startup_deadline)
        self._last_tried: object = None

    @property
    def queued(self) -> int:
        return self._run.queue.calls[self.model.name]

    @property
    def shortfall(self) -> Shortfall | None:
        """Is set if the budget has no room for the queued calls, and no open batch will free any."""
        return self._shortfall if self._short_for == self.queued else None

    @property
    def has_full_batch(self) -> bool:
        size = self._run.queue.bytes[self.model.name]
        return self.queued >= self._api.max_calls or size >= self._api.max_bytes

    def follow(self, batch: OpenBatch, content: Path | None = None) -> None:
        run, collector = self._run, Collector(batch, self._run, self._sizer)
        if not (content or batch.is_collected):
            collector.restore()
        follower = Follower(batch, content, self._api, collector, run.account, run.commit)
        self.followers[follower] = asyncio.create_task(follower.run())

    def check(self) -> None:
        """Takes note of the batches that have ended. A fault of the output or the journal is raised here."""
        for follower, job in list(self.followers.items()):
            if follower.rejection:
                self._rejected(follower.batch, follower.rejection)
                follower.rejection = None
            if job.done():
                del self.followers[follower]
                self._content(follower.batch).unlink(missing_ok=True)
                try:
                    job.result()
                    # The queue may have been full of other runs' batches.
                    self._queue_limit *= 1 if self.rejection else 1.25
                except BatchApiError as fault:
                    self._could_not_follow(follower.batch, fault)
            elif follower.batch.id and not follower.is_starting and not follower.batch.is_collected:
                self._first_answer_due, self.rejection = math.inf, ""
            elif (
                (error := follower.error) and error.was_not_sent and time.monotonic() > self._first_answer_due
            ):
                self._fail(error.reason, f"{error} (check baseURL)")

    def go_live(self, why: str) -> None:
        for each in list(self._run.queue.queued(self.model.name)):
            self._run.tasks.go_live(each.call, why)

    async def submit(self, *, is_idle: bool) -> None:
        """Makes a batch of the queued calls, if one is due. `is_idle` means that no more calls are coming."""
        run, account = self._run, self._run.account
        is_busy = len(self.followers) >= MAX_OPEN or any(each.is_starting for each in self.followers)
        if is_busy or self.fault or time.monotonic() < self._paused_until:
            return
        has_live_calls = bool(run.session.snapshot.reserved.tokens)
        situation = run.queue.changes, is_idle, [each.name for each in account.open], has_live_calls
        if situation == self._last_tried:
            return
        await run.session.poller.freeze()
        self._last_tried, self._shortfall = situation, None
        selection = self._select(Limit.FULL)
        if selection.shortfall:
            if account.open or not is_idle:  # What those leave of their reservations makes a larger batch.
                return
            selection = self._select_lowered(Limit.SAFE)
            if not selection.calls:
                selection = self._select_lowered(Limit.LIKELY)
        if not (selection.shortfall or selection.fills_queue) and self._is_remainder:
            if is_idle and not account.open:
                self.go_live(waiting_tasks.REMAINDER)
            if is_idle:
                return
        if not selection.calls:
            self._shortfall, self._short_for = selection.shortfall, self.queued
        elif not (selection.fills_queue and self._open_tokens > 0.9 * self._queue_limit):
            self._open(selection.calls)

    async def close(self) -> None:
        for job in self.followers.values():
            job.cancel()
        await asyncio.gather(*self.followers.values(), return_exceptions=True)
        for follower in self.followers:
            self._content(follower.batch).unlink(missing_ok=True)
        await self._api.close()

    @property
    def _is_remainder(self) -> bool:
        account, name = self._run.account, self.model.name
        answered = sum(each.calls for each in account.spent if each.tier == name)
        return self.queued + account.live.get(waiting_tasks.REMAINDER, 0) <= REMAINDER_SHARE * answered

    @property
    def _open_tokens(self) -> int:
        return sum(each.batch.prompt_tokens for each in self.followers if not each.batch.is_collected)

    def _select_lowered(self, choice: Limit) -> _Selection:
        selection = self._select(choice)
        if not (selection.calls or self._sizer.has_seen_reply):  # As with live calls, one may go ahead.
            selection = self._select(choice, unseen=FRAMING_TOKENS)
            del selection.calls[1:]
        return selection

    def _select(self, choice: Limit, unseen: int = UNSEEN_TOKENS) -> _Selection:
        run, selection = self._run, _Selection()
        room = BudgetRoom(
            run.session.rules, run.account, run.session.snapshot, run.session.poller.live_accounts
        )
        nearly_spent = room.nearly_spent(self.queued)
        inputs, size, tokens, passed_over = 0, 0, self._open_tokens, 0
        for queued in run.queue.queued(self.model.name):
            inputs, size = inputs + queued.call.size.inputs, size + queued.bytes + _BYTES_PER_LINE
            selection.fills_queue = tokens + queued.call.size.prompt > self._queue_limit
            is_full = selection.fills_queue or inputs > self._api.max_calls or size > self._api.max_bytes
            if (is_full and selection.calls) or passed_over > _MOST_PASSED_OVER:
                break
            sized = self._sizer.sized(queued.call, choice=choice, unseen=unseen)
            if (queued.follows_reply or not nearly_spent) and room.take(sized):
                selection.calls.append((queued, sized))
                tokens += queued.call.size.prompt
            else:
                selection.shortfall = nearly_spent or room.shortfall
                inputs, size = inputs - queued.call.size.inputs, size - queued.bytes - _BYTES_PER_LINE
                passed_over += 1
        return selection

    def _open(self, calls: list[tuple[QueuedCall, SizedCall]]) -> None:
        run, model = self._run, self.model
        batch = OpenBatch(
            secrets.token_hex(8), model.name, model.provider, run.run_id, time.time(), len(calls)
        )
        for _, sized in calls:
            hold = batch.hold_of(sized.call.worker)
            hold.tokens, hold.cost = hold.tokens + sized.tokens, hold.cost + sized.cost
            hold.growth += sized.growth
            batch.prompt_tokens += sized.call.size.prompt
        requests = (
            (custom_id(batch, number), sized.with_limit(run.queue.body(queued)))
            for number, (queued, sized) in enumerate(calls)
        )
        with self._content(batch).open("wb") as file:
            file.writelines(self._api.encode(requests))
        run.intents.write(batch, [sized for _, sized in calls])
        run.queue.assign(batch.name, (queued for queued, _ in calls))
        run.account.open.append(batch)
        run.commit()
        self.follow(batch, self._content(batch))

    def _content(self, batch: OpenBatch) -> Path:
        return self._scratch / f"batch-{batch.name}"

    def _rejected(self, batch: OpenBatch, rejection: BatchRejected) -> None:
        """No API tells the size of its queue, so a batch that does not fit is halved."""
        message = str(rejection)
        is_too_much = rejection.status in (413, 429) or _TOO_MUCH.search(message)
        if rejection.status == 413 and batch.calls == 1:
            for each in list(islice(self._run.queue.queued(self.model.name), 1)):
                self._run.tasks.go_live(each.call, waiting_tasks.REFUSED, message)
        elif is_too_much and not _NO_QUOTA.search(message):
            self._queue_limit = self._open_tokens + batch.prompt_tokens // 2
            self._pause = min(_LONGEST_PAUSE, max(0.1, 2 * self._pause)) if self.rejection else 0.1
            self._paused_until, self.rejection = time.monotonic() + self._pause, message
        elif rejection.status in (401, 403):
            self._fail("Unauthorized", message)
        else:
            self._fail("BatchRejected", f"{message}. If it has no batch API, remove its `batch: true`")

    def _could_not_follow(self, batch: OpenBatch, fault: BatchApiError) -> None:
        if fault.status != 404:
            self._fail(fault.reason, f"{fault}. Its batch is collected when the run goes on")
            return
        self._fail(
            "BatchNotFound",
            f"it has no batch {batch.id}. Use the key and address that created it. If it has been deleted, "
            "run `swarmrun cancel` or set `batch: false`, either of which charges it in full",
        )

    def _fail(self, reason: str, message: str) -> None:
        self.fault = Cause(reason, f"The batch API of the model {self.model.name!r}: {message}.", fatal=True)
