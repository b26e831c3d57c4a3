"""Turns the blackboard's events into records and other journal lines."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from swarmrun.blackboard.messages import BoardEvent
from swarmrun.common.failures import EXPIRED
from swarmrun.common.text import as_text
from swarmrun.common.times import timestamp
from swarmrun.outputs.records import (
    AttemptHistory,
    Outcome,
    SpawnRequest,
    TaskError,
    TaskUsage,
    record_line,
    stamp,
)
from swarmrun_agent.monitor.tasks.areas import Areas
from swarmrun_agent.monitor.tasks.call_log import CallLog
from swarmrun_agent.monitor.tasks.index import TaskIndex
from swarmrun_agent.monitor.tasks.journal_buffer import JournalBuffer
from swarmrun_agent.monitor.tasks.kept_votes import NO_VOTES, KeptVotes
from swarmrun_agent.monitor.tasks.record_keeper import RecordKeeper
from swarmrun_agent.monitor.tasks.states import COMPLETE, FAILED, OPEN
from swarmrun_agent.monitor.tasks.steps import STEP_PREFIX, Steps
from swarmrun_agent.monitor.tasks.window import BoardWindow


class _EarlyOutcome(NamedTuple):
    state: int
    outcome: str
    stamp: str


class _FailedOutcome(msgspec.Struct, gc=False):
    error: TaskError


_decode_failure = msgspec.json.Decoder(_FailedOutcome).decode


@dataclass
class EventRecorder:
    """Applies each event to the ledger. A new kind of event gets a case in `record`."""

    index: TaskIndex
    window: BoardWindow
    areas: Areas
    records: RecordKeeper
    steps: Steps
    votes: KeptVotes
    calls: CallLog
    buffer: JournalBuffer
    admit: Callable[[str, SpawnRequest], None]
    # A raised limit withdrew these workers' results. While they are held back, any outcome of theirs
    # comes from a task that was posted before, and that saw only a part of the shared memory.
    withdrawn_workers: set[str]
    # These count what agents have settled since this monitor started, without background tasks.
    newly_complete: int = 0
    newly_failed: int = 0
    # After a crash, a task's outcome can be read before the step that creates the task is repeated.
    _early: dict[str, _EarlyOutcome] = field(default_factory=dict)

    def record(self, event: BoardEvent) -> None:
        match event.type:
            case "call:logged":
                for lines in event.outcomes:
                    self.calls.add(lines)
                return
            case "call:deferred" | "call:spare":
                return
            case "task:completed":
                self._settle(event, COMPLETE)
            case "task:failed":
                self._settle(event, FAILED)
            case "task:parked":
                self._settle(event, OPEN)
            case "task:abandoned":
                self._settle(event := as_failure(event), FAILED)
            case "task:dispatched" if self.index.position_of_key(event.keys[0]) is None:
                self.admit(event.keys[0], msgspec.json.decode(event.outcomes[0], type=SpawnRequest))
        # The records have the outcomes and markers, so the event log does not repeat them.
        event.outcomes, event.markers = [], {}
        self.buffer.write("events", as_text(event) + "\n")

    def settle_early_outcome(self, key: str) -> None:
        """Records the outcome of a task that was just admitted, if that outcome arrived first."""
        if early := self._early.pop(key, None):
            self._settle_task(key, *early)

    def _settle(self, event: BoardEvent, state: int) -> None:
        at = timestamp(event.at)
        batch_stamp = stamp(event.agent or None, at)  # No agent has had a duplicate.
        for key, outcome in zip(event.keys, event.outcomes, strict=True):
            if key.startswith(STEP_PREFIX):
                self._settle_step(key, state, outcome, batch_stamp)
            elif marker := event.markers.get(key):
                self._settle_task(key, state, outcome, stamp(event.agent, at, self.areas.settle(marker)))
            else:
                self._settle_task(key, state, outcome, batch_stamp)

    def _settle_step(self, key: str, state: int, outcome: str, step_stamp: str) -> None:
        line = record_line(as_text({"step": key}), outcome, step_stamp) if state != OPEN else None
        self.steps.settle(key, line)
        if line:
            self.buffer.write("steps", line)

    def _settle_task(self, key: str, state: int, outcome: str, task_stamp: str) -> None:
        index, task = self.index, self.window.remove(key)
        if state == OPEN:
            if outcome:
                self.buffer.write("votes", self.votes.keep(key, outcome))
            return
        if state == FAILED and self.votes.of(key):  # With the same votes, a retry would fail again.
            self.buffer.write("votes", self.votes.keep(key, NO_VOTES))
        if (position := index.position_of_key(key)) is None:
            self._early[key] = _EarlyOutcome(state, outcome, task_stamp)
            return
        if (withdrawn := self.withdrawn_workers) and (
            index.entry(position).worker in withdrawn & self.window.held_back
        ):
            return
        if position not in index.background:
            if state == COMPLETE:
                self.newly_complete += 1
            elif _decode_failure(outcome).error.reason != EXPIRED:
                self.newly_failed += 1
        self.records.add(
            state, position, record_line(task or index.entry(position).json, outcome, task_stamp)
        )


def as_failure(event: BoardEvent) -> BoardEvent:
    """The event of an abandoned task, in the form that any other failure has."""
    history = msgspec.json.decode(event.history or "{}", type=AttemptHistory)
    message = f"{event.abandons} agents died or fell silent while they held this task"
    outcome = Outcome(
        "failed",
        error=TaskError("Abandoned", message),
        attempts=history.failures + event.abandons,
        usage=TaskUsage.of(history.usage),
    )
    return BoardEvent("task:failed", event.at, event.agent, [event.key], [outcome.json()])
