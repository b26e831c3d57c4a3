"""Takes one batch from its recorded intent to its removal from the provider.

Each step is committed before the request that it stands for, so the next monitor can go on from any point.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from swarmrun.blackboard.messages import BatchLedger, OpenBatch
from swarmrun.models.batches.api import (
    BatchApi,
    BatchApiError,
    BatchState,
    MalformedBatchReply,
    UnreadableResults,
)
from swarmrun_agent.monitor.batches.collector import Collector

# A request to create a batch that was cut off may still take effect for this long.
CREATION_SECONDS = 20.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 60.0
_TRIES, _MALFORMED_IN_A_ROW = 3, 30
# Providers keep a batch's results for this long.
_KEPT_SECONDS = 29 * 86_400


class BatchRejected(Exception):
    """The provider did not take the batch, so nothing was billed."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Follower:
    """Creates a batch or finds it again, waits for it, collects its results and removes its files."""

    def __init__(
        self,
        batch: OpenBatch,
        content: Path | None,
        api: BatchApi,
        collector: Collector,
        ledger: BatchLedger,
        commit: Callable[[], None],
    ) -> None:
        """`content` has the requests, unless an earlier monitor recorded the intent."""
        self.batch, self._content, self._api, self._collector = batch, content, api, collector
        self._ledger, self._commit = ledger, commit
        self.is_starting = content is not None
        self.finished_calls = self._times_missing = self._times_unreadable = self._times_malformed = 0
        self.rejection: BatchRejected | None = None
        self.error: BatchApiError | None = None
        self._cancelling, self._woken = False, asyncio.Event()
        self._began_at = time.monotonic()

    def cancel(self) -> None:
        """Has the provider stop. What it has answered by then is billed, and so is collected."""
        if not self._cancelling:
            self._cancelling, self._began_at = True, time.monotonic()
            self._woken.set()

    async def run(self) -> None:
        """Raises BatchApiError for a fault that waiting does not cure. The batch then stays open."""
        while not self.batch.is_collected:
            try:
                await self._get_results()
            except BatchRejected as rejection:
                self.rejection = rejection
                self._collector.put_back()
            except BatchApiError as error:
                if error.status == 404 and self.batch.id:
                    self._note_missing(error)
                elif isinstance(error, UnreadableResults):
                    self._note_unreadable(error)
                elif isinstance(error, MalformedBatchReply):
                    self._note_malformed(error)
                elif error.is_lasting:
                    raise
                self.error = error
                if not self.batch.is_collected:
                    await self._pause()
        self.is_starting, self.error = False, None
        self._commit()
        await self._remove()
        self._collector.forget()

    def _note_missing(self, error: BatchApiError) -> None:
        """Another account's key finds no batch either, so only its age or the user can say it is gone."""
        self._times_missing += 1
        if self._times_missing < _TRIES:
            return
        if not self._cancelling and time.time() - self.batch.since < _KEPT_SECONDS:
            raise error
        self._collector.write_off()

    def _note_malformed(self, error: MalformedBatchReply) -> None:
        """A gateway's error page goes away in time, but a server with another API never makes sense."""
        self._times_malformed = self._times_malformed + 1 if self.error else 1
        if self._times_malformed >= _MALFORMED_IN_A_ROW:
            raise error

    def _note_unreadable(self, error: UnreadableResults) -> None:
        """The download may be at fault, so paid results are given up only after several."""
        self._times_unreadable += 1
        if self._times_unreadable < _TRIES:
            return
        # If nothing of a file can be read, a proxy may be answering in the provider's place.
        if not (error.readable or self.batch.calls == 1 or self._cancelling):
            raise error
        self._collector.lose_the_rest(str(error))
        self._collector.finish(was_cancelled=self._cancelling)

    async def _get_results(self) -> None:
        batch = self.batch
        if not batch.id and not batch.is_requested and self._content and not self._cancelling:
            await self._create(self._content)
        if not batch.id and batch.is_requested:
            await self._find()
        if not batch.id:
            self._collector.put_back()
            return
        if self._content:
            self._content.unlink(missing_ok=True)
        state = await self._wait()
        batch.files += [each for each in state.files if each not in batch.files]
        if state.rejection and not state.files:
            raise BatchRejected(state.rejection)
        async for result in self._api.results(batch, state):
            self._collector.take(result)
        self._collector.finish(was_cancelled=self._cancelling)

    async def _create(self, content: Path) -> None:
        batch = self.batch
        try:
            if not batch.files:
                batch.uploads += 1
                self._commit()
                batch.files += filter(None, [await self._api.upload(batch, content)])
            batch.is_requested = True
            self._commit()
            batch.id = await self._api.create(batch, content)
        except BatchApiError as error:
            is_refusal = 300 <= error.status < 500 and error.status not in (408, 409)
            if error.was_not_sent and not batch.files:
                batch.uploads -= 1
            if is_refusal or error.was_not_sent:
                batch.is_requested = False
            if is_refusal or error.is_lasting:
                raise BatchRejected(str(error), error.status) from None
            raise
        self._commit()

    async def _find(self) -> None:
        self.is_starting, give_up_at = False, time.monotonic() + CREATION_SECONDS
        while True:
            is_last = time.monotonic() >= give_up_at
            search = await self._api.find(self.batch, {each.id for each in self._ledger.open})
            self.error = None
            if search.found:
                self.batch.id = search.found
                self._commit()
            if search.found or (is_last and not search.is_undecided):
                return
            await self._pause()

    async def _wait(self) -> BatchState:
        is_cancelled = False
        while not (state := await self._api.state(self.batch)).has_ended:
            self.finished_calls, self.error, self._times_missing = state.finished_calls, None, 0
            if state.is_accepted and self.is_starting:
                self.is_starting = False
                self._collector.accepted()
            if self._cancelling and not is_cancelled:
                with suppress(BatchApiError):  # It may have ended meanwhile. If not, this is tried again.
                    await self._api.cancel(self.batch)
                    is_cancelled = True
            await self._pause()
        return state

    async def _remove(self) -> None:
        for _ in range(_TRIES if self.batch.uploads else 0):
            try:
                await self._api.remove(self.batch)
                return
            except BatchApiError as error:
                self.error = error
                await asyncio.sleep(1)
        if self.error:
            self._ledger.not_removed += 1

    async def _pause(self) -> None:
        """Waits a tenth of the time so far, so that a quick batch is seen to end soon after it does."""
        pause = min(_LONGEST_PAUSE, max(_SHORTEST_PAUSE, (time.monotonic() - self._began_at) / 10))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), pause)
        self._woken.clear()
