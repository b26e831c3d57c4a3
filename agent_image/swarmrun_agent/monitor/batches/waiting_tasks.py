"""Keeps a task off the blackboard from when it defers a call until the call log has the reply."""

from collections import Counter

import msgspec

from swarmrun.blackboard.messages import BatchLedger, BoardEvent, Usage
from swarmrun.common.text import as_text, clip
from swarmrun.outputs.deferrals import Deferral, DeferredCall
from swarmrun_agent.monitor.batches.call_queue import CallQueue
from swarmrun_agent.monitor.batches.carried_usage import CarriedUsage
from swarmrun_agent.monitor.tasks.index import TaskIndex
from swarmrun_agent.monitor.tasks.ledger import Ledger
from swarmrun_agent.monitor.tasks.states import OPEN

# The reasons for which a task's calls are made live, each of which completes "tasks that …".
REMAINDER, DEADLINE = "were too few for another batch", "would have missed the deadline"
REFUSED, UNANSWERED = "the batch API refused", "three batches left unanswered"
UNMETERED = "a SwarmQuota could not have counted in a batch"
UNREPEATABLE = "made a different request each time they ran"
_MOST_BATCHES, _REFUSAL_CHARS = 3, 500
_decode = msgspec.json.Decoder(Deferral).decode


class WaitingTasks:
    """Takes the agents' deferrals, and hands each task back to the loader once it waits for nothing more."""

    def __init__(
        self, ledger: Ledger, index: TaskIndex, queue: CallQueue, account: BatchLedger, carried: CarriedUsage
    ) -> None:
        self._ledger, self._window, self._queue = ledger, ledger.window, queue
        self._index, self._account, self._carried = index, account, carried
        # These are by the task's key. After a crash a task may get a few more tries, and nothing worse.
        self._failures: dict[str, int] = {}
        self._refusals: dict[str, dict[str, str]] = {}
        self._misses: Counter[str] = Counter()
        self._live: set[str] = set()
        # Until the next commit, a crash would bring back the deferrals of the tasks that now go live.
        self.needs_commit = False
        self.examples: dict[str, str] = {}

    def watch(self, event: BoardEvent) -> None:
        if event.type == "call:deferred":
            for line in event.outcomes:
                self._defer(_decode(line))
        elif event.type in ("task:completed", "task:failed", "task:abandoned"):
            for key in event.keys or [event.key]:
                self.forget(key)

    def answered(self, call: DeferredCall, usage: Usage, *, is_usable: bool) -> None:
        self._carried.add(call.task_key, usage)
        if is_usable:
            self._queue.note_answer(call)
        self.release(call)

    def missed(self, call: DeferredCall, message: str) -> None:
        """The call goes in the next batch, unless that has been tried too often."""
        self._queue.remove(call)
        if self._queue.has_calls_of(call.wanted.task):
            return
        for key in self._queue.keys_of(call.wanted.task):
            self._misses[key] += 1
            if self._misses[key] >= _MOST_BATCHES:
                self._mark_live(key, UNANSWERED, message)
        self._hand_back(call.wanted.task)

    def refused(self, call: DeferredCall, message: str) -> None:
        """The agent may adapt the request. If it defers the same one again, the task goes live."""
        for key in self._queue.keys_of(call.wanted.task):
            self._refusals.setdefault(key, {})[call.size.kind] = clip(message, _REFUSAL_CHARS)
        self.release(call)

    def go_live(self, call: DeferredCall, why: str, example: str = "") -> None:
        for key in self._queue.keys_of(call.wanted.task):
            self._mark_live(key, why, example)
        self.release(call)

    def release(self, call: DeferredCall) -> None:
        self._queue.remove(call)
        self._hand_back(call.wanted.task)

    def forget(self, key: str) -> None:
        self._queue.remove_task(key)
        self._window.deferred.discard(key)
        self._live.discard(key)
        for by_key in (self._window.returning, self._failures, self._refusals, self._misses):
            by_key.pop(key, None)

    def _defer(self, deferral: Deferral) -> None:
        first, ledger = deferral.calls[0], self._ledger
        key, name = self._key_of(first), first.wanted.task
        if (position := self._index.position_of_key(key)) is not None and ledger.states.of(position) != OPEN:
            return
        self._queue.add_task(key, name)
        self._window.deferred.add(key)
        self._window.returning.pop(key, None)
        self._carried.add(key, deferral.history.usage)
        if failures := deferral.history.failures:
            self._failures[key] = max(failures, self._failures.get(key, 0))
        answered = self._queue.take_answered(name, first.replica)
        if answered and answered.isdisjoint(deferral.asked):
            self._mark_live(key, UNREPEATABLE, name)
        for call in deferral.calls:
            if refusal := self._refusals.get(key, {}).get(call.size.kind):
                self._mark_live(key, REFUSED, refusal)
        for call in deferral.calls if key not in self._live else ():
            # The reply may have come since the agent looked for it.
            if not any(map(ledger.calls.has_reply, (call.wanted, *call.rows))):
                call.task_key = key
                self._queue.add(call, len(deferral.asked) - len(deferral.calls))
        self._hand_back(name)

    def _key_of(self, call: DeferredCall) -> str:
        return call.task_key if call.replica is None else self._index.entry(call.wanted.position).key

    def _mark_live(self, key: str, why: str, example: str) -> None:
        if key not in self._live:
            self._live.add(key)
            self._account.live[why] = self._account.live.get(why, 0) + 1
            self.examples.setdefault(why, example)
            self.needs_commit = True

    def _hand_back(self, name: str) -> None:
        for key in () if self._queue.has_calls_of(name) else self._queue.keys_of(name):
            # The task has been claimed once, so its time to live no longer runs.
            fields = {"replay": True, "live": key in self._live, "expiresAt": None}
            self._window.returning[key] = as_text(
                fields | {"failures": self._failures.get(key, 0), "refusals": self._refusals.get(key)}
            )
