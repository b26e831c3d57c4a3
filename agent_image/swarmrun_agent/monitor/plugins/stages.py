"""When a worker's tasks may start: `after` other workers' are done, and on a `schedule`."""

from collections import Counter
from collections.abc import Callable

from swarmrun.outputs.records import SpawnRequest
from swarmrun.outputs.spawn_keys import spawn_key
from swarmrun.spec import Worker
from swarmrun_agent.monitor.plugins.context import PluginContext
from swarmrun_agent.monitor.plugins.interface import MonitorPlugin, Record

# A worker that runs repeatedly gets a task whenever so many tasks have been settled or spawned.
_CHANGES_PER_ROUND = 4


class Stages(MonitorPlugin):
    """Holds back workers that wait for others, and creates scheduled tasks."""

    def __init__(self, run: PluginContext, expecting: Callable[[], set[str]]) -> None:
        """`expecting` gives the workers for which a pipeline has yet to make tasks."""
        super().__init__(run)
        self._expecting = expecting
        self._awaited = {worker.name: self.spec.awaited(worker) for worker in self.spec.workers}
        self._background = self.spec.background
        self._scheduled = [worker for worker in self.spec.workers if worker.schedule]
        self._complete: Counter[str] = Counter()
        self._tried: set[str] = set()
        self._changes = {worker.name: _CHANGES_PER_ROUND for worker in self._scheduled}
        self._rounds = {name: self.tasks.count_for(name) for name in self._changes}
        run.hold_back(name for name, awaited in self._awaited.items() if awaited)

    def observe(self, record: Record, earlier: Record | None) -> None:
        self._complete[record["taskType"]] += _is_complete(record) - _is_complete(earlier)
        self._tried.add(record["taskType"])
        for name in self._changes if record["taskType"] not in self._background else ():
            self._changes[name] += 1 + len(record.get("spawned", ()))

    def advance(self) -> None:
        halted = self.run.snapshot.halt
        for worker in self._scheduled:
            # A halted run still owes the task that was to come once, and lists it as unfinished.
            if (not halted or worker.schedule == "once") and (task_id := self._due(worker)):
                self._changes[worker.name] = 0
                self._rounds[worker.name] += 1
                self.run.admit(spawn_key(worker.name, task_id), SpawnRequest(worker.name, task_id, {}))
        self.run.hold_back(self._waiting())

    @property
    def busy(self) -> bool:
        return self._waiting() != self.run.held_back or any(map(self._due, self._scheduled))

    def _waiting(self) -> set[str]:
        left = self.run.unsettled_by_worker()
        # A worker whose only task is still to be made has work left too.
        once = {each.name for each in self._scheduled if each.schedule == "once" and self._once(each)}
        to_come = once | self._expecting()
        return {
            name
            for name, awaited in self._awaited.items()
            if any(left[each] or each in to_come for each in awaited)
        }

    def _due(self, worker: Worker) -> str | None:
        """The id of the task that the worker should get now."""
        left = self.run.unsettled_by_worker()
        if left[worker.name] or worker.name in self._waiting():
            return None
        if worker.schedule == "once":
            return self._once(worker)
        goes_on = any(count for name, count in left.items() if name not in self._background)
        due = goes_on and self._changes[worker.name] >= _CHANGES_PER_ROUND
        return f"{worker.name}:{self._rounds[worker.name] + 1}" if due else None

    def _once(self, worker: Worker) -> str | None:
        """The id of the worker's one task, if it is due. The id counts the results that it follows,
        so a resumed run that finds more does the task again.
        """
        results = sum(self._complete[each] for each in self._awaited[worker.name])
        if not results and self._tried & self._awaited[worker.name]:  # They all failed.
            return None
        task_id = f"{worker.name}:{results}" if worker.after else worker.name
        return task_id if self.tasks.position_of_key(spawn_key(worker.name, task_id)) is None else None


def _is_complete(record: Record | None) -> bool:
    return bool(record and record["status"] == "complete")
