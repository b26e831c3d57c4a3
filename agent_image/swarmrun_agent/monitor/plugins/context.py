"""All that a plug-in may read of the run, and all that it may do to it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from swarmrun.blackboard.messages import Account, BoardEvent, Cause, Snapshot
from swarmrun.blackboard.monitor_requests import MEMORY_QUESTIONS, MonitorRequests
from swarmrun.common.text import as_text, clip
from swarmrun.inputs.stage_rows import RowRules
from swarmrun.outputs.records import SPAWNED_FROM, SpawnRequest, TaskError
from swarmrun.spec.cascades import CascadeStatus
from swarmrun.spec.status import TaskCounts
from swarmrun.workers.synthesis.budget import weight_of_unread
from swarmrun_agent.monitor.session.session import Session
from swarmrun_agent.monitor.shared_calls.pack_keys import PACK_PREFIX, positions_in
from swarmrun_agent.monitor.synthesis.synthesizer import describe_gap
from swarmrun_agent.monitor.synthesis.tree import SynthesisTree
from swarmrun_agent.monitor.tasks.admission import Lineage, StageTask
from swarmrun_agent.monitor.tasks.index import Entry, Placement
from swarmrun_agent.monitor.tasks.omissions import Tally
from swarmrun_agent.monitor.tasks.record_keeper import Record
from swarmrun_agent.monitor.tasks.savings import Saved
from swarmrun_agent.monitor.tasks.steps import StepFailed, step_key


class TaskLookup(Protocol):
    """The part of the task index that plug-ins may use. `TaskIndex` documents each method."""

    row_rules: dict[str, RowRules]
    total: int

    def position_of_key(self, key: str) -> int | None: ...
    def entry(self, position: int) -> Entry: ...
    def placement(self, position: int) -> Placement: ...
    def record(self, position: int) -> Record | None: ...
    def count_for(self, worker: str) -> int: ...
    def count_by_worker(self) -> Counter[str]: ...
    def workers(self, start: int = 0) -> Iterator[tuple[int, str]]: ...
    def has_usable_task(self, worker: str) -> bool: ...
    def rows_to_group(self, worker: str) -> Iterator[tuple[str, str, bytes]]: ...
    def children_by_worker(self) -> dict[str, int]: ...
    def families_after(self, position: int) -> Iterator[tuple[int, str | None]]: ...
    def root_payloads(self, worker: str) -> Iterator[tuple[int, str]]: ...
    def rows_after(self, worker: str, position: int, count: int) -> list[tuple[int, str, str, bool]]: ...
    def slot(self, position: int) -> int: ...
    def shallower_than(self, depth: int, workers: Sequence[str]) -> Iterator[int]: ...
    def alias(self, keys: Iterable[tuple[str, int]]) -> None: ...
    def depth(self, position: int) -> int: ...
    def set_depth(self, position: int, depth: int) -> None: ...


class PluginContext:
    """A plug-in's only way to the run. A plug-in that needs something more gets a method here."""

    def __init__(self, session: Session) -> None:
        self._session, self._ledger = session, session.ledger
        self.spec, self.scratch = session.config.spec, session.config.scratch
        self.tasks: TaskLookup = session.index
        self.tariffs = session.config.tariffs
        self.held_back = self.closed = frozenset[str]()

    # Reading the run

    @property
    def snapshot(self) -> Snapshot:
        """The blackboard's state at the latest poll."""
        return self._session.snapshot

    @property
    def topology(self) -> str:
        return self._session.rules.topology

    @property
    def is_held_up(self) -> bool:
        """Whether the run is waiting for agents, for a model server or for more tasks."""
        return self._session.reporter.held_up or not self._ledger.states.unsettled

    @property
    def is_open(self) -> bool:
        """Whether a client may still dispatch tasks."""
        return self._session.is_open

    @property
    def is_drained(self) -> bool:
        """Whether no task is on the blackboard, and none may be posted."""
        window = self._ledger.window
        return window.is_drained and not window.has_inputs_to_release

    @property
    def is_limited(self) -> bool:
        """Whether the run's limit may have left rows out."""
        return bool(self.spec.limit and self.spec.limit <= self._session.index.inputs)

    @property
    def budget_left(self) -> dict[str, float]:
        """For each unit that has a cap, what is neither spent nor held back for the synthesis."""
        caps, spent = self._session.rules.cap, self.snapshot.spent
        return {unit: cap - getattr(spent, unit) - self.synthesis_share(unit) for unit, cap in caps.items()}

    def state(self, position: int) -> int:
        return self._ledger.states.of(position)

    def counts(self) -> TaskCounts:
        return self._ledger.counts(self.snapshot)

    def unsettled_by_worker(self) -> Counter[str]:
        return self._ledger.states.unsettled_by_worker()

    @property
    def posted_tasks(self) -> Mapping[str, str]:
        """The JSON of each task that is on the blackboard, by key."""
        return self._ledger.window.tasks

    @property
    def inputs_under_way(self) -> int:
        """How many of the inputs' tasks are on the blackboard, or have left it to wait for a batch."""
        window = self._ledger.window
        packs = (positions_in(key) for key in window.deferred if key.startswith(PACK_PREFIX))
        packed = sum(len(rows) for rows in packs if rows[0] < SPAWNED_FROM)
        return packed + sum(map(str.isdecimal, window.keys_under_way()))

    @property
    def result_count(self) -> int:
        return self._ledger.states.complete

    def results(self, skip: int) -> Iterator[bytes]:
        """Yields the complete records in the journal's order, after the first `skip`."""
        return self._ledger.buffer.lines("complete", skip)

    @property
    def new_answers(self) -> int:
        """How many tasks and steps agents have completed since this monitor started."""
        return self._ledger.events.newly_complete + self._ledger.steps.done

    # Changing the run

    def admit(self, key: str, request: SpawnRequest, lineage: Lineage | None = None) -> None:
        """Adds a task under a key that no task has yet."""
        self._ledger.admit(key, request, lineage)

    def admit_row(self, key: str, task: StageTask) -> None:
        self._ledger.admit_row(key, task)

    def complete(self, position: int, outcome: Record) -> None:
        """Gives a computed task its record."""
        self._ledger.records.add_computed(position, outcome)

    def fail(self, position: int, reason: str, message: str) -> None:
        """Gives a computed task a failed record."""
        self.complete(position, {"status": "failed", "error": TaskError(reason, clip(message))})

    def limit_inputs(self, count: int | None) -> None:
        """Lets only so many more of the inputs' tasks be posted, or with None any number."""
        self._ledger.window.inputs_allowed = count

    def supersede(self, position: int, changes: Record, without: tuple[str, ...] = ()) -> None:
        """Gives a complete task a later record, with these changes and without those fields."""
        self._ledger.records.supersede(position, changes, without)

    def hold_back(self, workers: Iterable[str]) -> None:
        """Keeps these workers' tasks off the blackboard, and releases all others that are not closed."""
        self.held_back = frozenset(workers)
        self._ledger.window.held_back = {*self.held_back, *self.closed}

    def close(self, workers: Iterable[str]) -> None:
        """Keeps these workers' tasks off the blackboard for the rest of the run."""
        self.closed = self.closed.union(workers)
        self.hold_back(self.held_back)

    def gate(self, worker: str, is_released: Callable[[int], bool] | None) -> None:
        """Lets only the worker's tasks at the positions that the function accepts be posted, or else all."""
        self._ledger.window.gates[worker] = is_released or (lambda _: True)
        self._ledger.window.has_new_gate = True

    def name_answerers(self, models: dict[str, str]) -> None:
        """Has these workers' records name these models in `answeredBy`, unless they name another."""
        self._ledger.records.answerers = models

    def report_cascades(
        self, statuses: Callable[[], list[CascadeStatus]], saved: Callable[[list[Account]], Saved]
    ) -> None:
        self._session.reporter.cascades, self._ledger.savings.sources["cascade"] = statuses, saved

    def keep_note(self, name: object, value: object) -> None:
        """Commits a value to the journal, as the record of a step that the monitor has done itself."""
        line = as_text({"step": (key := step_key(name)), "result": value}) + "\n"
        self._session.index.keep_step(key, line)
        self._ledger.buffer.write("steps", line)
        self._session.poller.commit()

    def note(self, name: object) -> Any:
        return (self.step(step_key(name)) or {}).get("result")

    def halt(self, cause: Cause) -> None:
        self._session.halt(cause)

    def switch_topology(self, change: BoardEvent) -> None:
        self._session.switch_topology(change)

    def omissions(self, source: str) -> Tally:
        """Returns an empty tally, whose counts appear in `status.omissions`."""
        return self._ledger.omissions.source(source)

    # Working with agents

    async def do_step(self, key: str, worker: str, payload: Any, **task: Any) -> Record:
        """Has an agent do a step, unless the journal has its record. Raises StepFailed."""
        return await self._ledger.steps.do(key, worker, payload, **task)

    def step(self, key: str) -> Record | None:
        """The step's record, if it has been done."""
        return self._ledger.steps.known(key)

    @property
    def has_logged_calls(self) -> bool:
        return not self._ledger.calls.is_empty

    async def answer_agents(self, answerers: dict[str, Callable[..., Any]]) -> None:
        """Serves the agents' memory requests, each by the function of its name."""
        await MonitorRequests(self._session.board, MEMORY_QUESTIONS).serve(answerers)

    # Synthesis

    def synthesis_tree(self, swarm: str) -> SynthesisTree:
        return SynthesisTree(self._session.config, self._ledger.steps, swarm)

    def describe_gap(self, name: str, missing: int, failure: StepFailed) -> str:
        return describe_gap(name, missing, failure, self._session)

    @property
    def unread_weight(self) -> float:
        """How heavily the results that no synthesis has read yet weigh on the budget."""
        return weight_of_unread(self._session.rules, self.snapshot)

    def synthesis_share(self, unit: str, growth: float = 0) -> float:
        """What the budget holds back for the synthesis, if it has `growth` more bytes to read."""
        share = self._session.rules.synthesis
        expected = share.per_byte[unit] * (self.snapshot.unread + growth)
        return float(expected + max(getattr(share.base, unit), expected / 4))

    def add_unread(self, size: int) -> None:
        """Has the budget hold back enough for a synthesis to read `size` more bytes, or fewer if negative."""
        self._session.poller.orders.growth += size
