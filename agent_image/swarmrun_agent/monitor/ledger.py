"""The monitor's account of each task: what the journal holds, and what is on its way there."""

import time
from collections import defaultdict

import msgspec
from msgspec import Raw, Struct

from swarmrun.blackboard.messages import Checkpoint, Event
from swarmrun.outputs.journal import SEGMENT_BYTES, Journal, Kind
from swarmrun.outputs.records import History, Outcome, TaskError, TaskUsage, decode_record, record_line, stamp
from swarmrun.spec.status import clip, timestamp
from swarmrun_agent.monitor.index import Entry, TaskIndex

OPEN, COMPLETE, FAILED = range(3)
STEP_PREFIX = "step-"
SEGMENT_SECONDS = 10.0
_encode = msgspec.json.Encoder().encode


class _Step(Struct):
    step: str = ""
    result: Raw = Raw()
    error: TaskError | None = None


class Ledger:
    def __init__(self, index: TaskIndex, journal: Journal, *, retry_failed: bool) -> None:
        self._index, self._journal = index, journal
        self.states = bytearray(index.total)
        # By key, the tasks on the blackboard. Their records are built from this copy.
        self.on_board: dict[str, str] = {}
        self.bytes_on_board = 0
        # Steps of the synthesis, by key.
        self.steps: dict[str, bytes] = {}
        self.steps_on_board: set[str] = set()
        self.step_error: TaskError | None = None
        # Outcomes of the tasks that agents have settled since this monitor started.
        self.newly_complete = self.newly_failed = 0
        self._pending: defaultdict[Kind, list[str]] = defaultdict(list)
        self._pending_bytes, self._committed_at = 0, time.monotonic()

        if not retry_failed:
            for line in journal.lines("failed"):
                self.states[decode_record(line).position] = FAILED
        for line in journal.lines("complete"):
            self.states[decode_record(line).position] = COMPLETE
        for line in journal.lines("synthesis"):
            step = msgspec.json.decode(line, type=_Step)
            self.steps[step.step] = bytes(step.result)
        self.complete, self.failed = self.states.count(COMPLETE), self.states.count(FAILED)

    @property
    def unsettled(self) -> int:
        return self._index.total - self.complete - self.failed

    def reopen(self, keys: list[str]) -> None:
        """Take these keys, and no others, to be on the blackboard."""
        self.on_board, self.bytes_on_board, self.step_error = {}, 0, None
        self.steps_on_board = {key for key in keys if key.startswith(STEP_PREFIX)}
        for key in set(keys) - self.steps_on_board:
            if self.states[int(key)] == FAILED:  # An earlier monitor was told to retry it.
                self.states[int(key)] = OPEN
                self.failed -= 1
            self.posted(key, self._index.task(int(key)))

    def posted(self, key: str, task: str) -> None:
        self.on_board[key] = task
        self.bytes_on_board += len(task)

    def reject(self, entry: Entry) -> None:
        """Fail a row that could not be read, without troubling an agent."""
        outcome = Outcome("failed", error=TaskError("InvalidInput", clip(entry.problem or "")))
        self._record(
            FAILED, entry.position, record_line(entry.json, outcome.json(), stamp(None, timestamp()))
        )

    def keep_failed(self, position: int) -> None:
        self.failed += self.states[position] == OPEN
        self.states[position] = FAILED

    def absorb(self, event: Event) -> None:
        if event.type == "task:abandoned":
            event = Event("task:failed", event.at, event.agent, [event.key], [_abandoned(event).json()])
        if event.type in ("task:completed", "task:failed", "task:parked"):
            self._settle(event)
        event.outcomes = []
        line = _encode(event).decode() + "\n"
        self._pending["events"].append(line)
        self._pending_bytes += len(line)

    @property
    def commit_due(self) -> bool:
        waited = time.monotonic() - self._committed_at
        return self._pending_bytes >= SEGMENT_BYTES or (bool(self._pending) and waited >= SEGMENT_SECONDS)

    def commit(self, checkpoint: Checkpoint) -> None:
        self._journal.commit(checkpoint, self._pending)
        self._pending.clear()
        self._pending_bytes, self._committed_at = 0, time.monotonic()

    def _settle(self, event: Event) -> None:
        state = {"task:completed": COMPLETE, "task:failed": FAILED}.get(event.type, OPEN)
        batch_stamp = stamp(event.agent, timestamp(event.at))
        before = self.complete, self.failed
        for key, outcome in zip(event.keys, event.outcomes, strict=True):
            if key.startswith(STEP_PREFIX):
                self.steps_on_board.discard(key)
                if state != OPEN:
                    self._record_step(record_line(f'{{"step":"{key}"}}', outcome, batch_stamp))
                continue
            task = self.on_board.pop(key, "")
            self.bytes_on_board -= len(task)
            if state != OPEN:
                position = int(key)
                self._record(
                    state, position, record_line(task or self._index.task(position), outcome, batch_stamp)
                )
        self.newly_complete += self.complete - before[0]
        self.newly_failed += self.failed - before[1]

    def _record(self, state: int, position: int, line: str) -> None:
        earlier = self.states[position]
        if earlier == COMPLETE:
            return
        self.states[position] = state
        self.complete += state == COMPLETE
        self.failed += (state == FAILED) - (earlier == FAILED)
        self._pending["complete" if state == COMPLETE else "failed"].append(line)
        self._pending_bytes += len(line)

    def _record_step(self, line: str) -> None:
        step = msgspec.json.decode(line, type=_Step)
        if step.error:
            self.step_error = step.error
        else:
            self.steps[step.step] = bytes(step.result)
            self._pending["synthesis"].append(line)


def _abandoned(event: Event) -> Outcome:
    history = msgspec.json.decode(event.history or "{}", type=History)
    message = f"{event.abandons} agents died or fell silent while they held this task"
    return Outcome(
        "failed",
        error=TaskError("Abandoned", message),
        attempts=history.failures + event.abandons,
        usage=TaskUsage.of(history.usage),
    )
