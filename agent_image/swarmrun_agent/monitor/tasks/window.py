"""The part of the run's tasks that is on the blackboard now."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain


class BoardWindow:
    """Remembers which tasks are posted, and what the loader needs to know to post more."""

    def __init__(self) -> None:
        # This is each posted task's JSON by key. Agents return only an outcome, which is joined to it.
        self.tasks: dict[str, str] = {}
        self.bytes = 0
        # These queues, each a rank and an area, have gained tasks that the loader has not seen.
        self.grown_queues: deque[tuple[int, str]] = deque()
        # The tasks of these workers must not be posted yet.
        self.held_back: set[str] = set()
        # These tasks have left the board to wait for a batch. Once one can go on it is also in `returning`,
        # with a JSON object of what the agent has to know of its past.
        self.deferred: set[str] = set()
        self.returning: dict[str, str] = {}
        # While this is set, only returning tasks are posted.
        self.is_paused = False
        # For each of these workers, only the tasks at the positions that its function accepts may be posted.
        self.gates: dict[str, Callable[[int], bool]] = {}
        self.has_new_gate = False
        # A pipeline with a short budget lets only this many more inputs be posted. None means any number.
        self.inputs_allowed: int | None = None
        # These queues have inputs that wait for that number to rise.
        self.rationed_queues: set[tuple[int, str]] = set()
        # Whether, at the last tick, no task was on the blackboard and the loader had none to post.
        self.is_drained = False

    @property
    def has_inputs_to_release(self) -> bool:
        return bool(self.rationed_queues) and self.inputs_allowed != 0

    def keys_under_way(self) -> Iterator[str]:
        """The tasks that are on the blackboard, or have left it to wait for a batch."""
        return chain(self.tasks, self.deferred)

    def add(self, key: str, task: str) -> None:
        self.tasks[key] = task
        self.bytes += len(task)

    def remove(self, key: str) -> str:
        """Returns the task's JSON, which is empty if the task is unknown."""
        task = self.tasks.pop(key, "")
        self.bytes -= len(task)
        return task

    def clear(self) -> None:
        self.tasks, self.bytes, self.deferred, self.returning = {}, 0, set(), {}
