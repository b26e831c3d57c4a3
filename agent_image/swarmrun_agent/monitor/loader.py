"""Keeps a bounded window of the run's tasks on the blackboard."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from swarmrun.blackboard import Blackboard
from swarmrun.blackboard.messages import MAX_BATCH
from swarmrun.spec import Spec
from swarmrun.spec.workers import Priority
from swarmrun_agent.monitor.index import Entry, TaskIndex
from swarmrun_agent.monitor.ledger import OPEN, Ledger

WINDOW_TASKS, WINDOW_BYTES = 20_000, 128 * 2**20
POST_BYTES = 4 * 2**20


class Loader:
    """One pass over the tasks that have no record, the highest priority first."""

    def __init__(self, spec: Spec, index: TaskIndex, ledger: Ledger, board: Blackboard) -> None:
        self._spec, self._ledger, self._board = spec, ledger, board
        self._window = max(WINDOW_TASKS, 2 * spec.agents.max * spec.agents.concurrency)
        self._waiting = self._unposted(index)
        self.done = False

    @property
    def has_room(self) -> bool:
        ledger = self._ledger
        return len(ledger.on_board) + MAX_BATCH <= self._window and ledger.bytes_on_board < WINDOW_BYTES

    async def post_batch(self) -> None:
        batches: defaultdict[str, dict[str, str]] = defaultdict(dict)
        size, self.done = 0, True
        for entry in islice(self._waiting, MAX_BATCH):
            self.done = False
            if entry.problem:
                self._ledger.reject(entry)
                continue
            key = str(entry.position)
            batches[entry.worker][key] = entry.json
            self._ledger.posted(key, entry.json)
            if (size := size + len(entry.json)) > POST_BYTES:
                break
        for worker, tasks in batches.items():
            await self._board.post(
                worker, self._spec.worker(worker).priority, list(tasks), list(tasks.values())
            )

    def _unposted(self, index: TaskIndex) -> Iterator[Entry]:
        ledger = self._ledger
        for priority in get_args(Priority) if ledger.unsettled else ():
            workers = [worker.name for worker in self._spec.workers if worker.priority == priority]
            for entry in index.entries(workers):
                if ledger.states[entry.position] == OPEN and str(entry.position) not in ledger.on_board:
                    yield entry
