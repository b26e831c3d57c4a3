"""Child swarms. A family is the tasks that descend from one result within one child swarm. When they are
done they are summarised, and the parent's record is superseded by one that has the summary."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec

from swarmrun.common.text import as_text
from swarmrun.outputs.records import SPAWNED_FROM
from swarmrun.spec.status import TaskCounts
from swarmrun_agent.monitor.plugins.context import PluginContext
from swarmrun_agent.monitor.plugins.interface import MonitorPlugin, Record
from swarmrun_agent.monitor.synthesis.totals import Totals
from swarmrun_agent.monitor.tasks.omissions import SYNTHESIS_GAP
from swarmrun_agent.monitor.tasks.states import COMPLETE, FAILED, OPEN
from swarmrun_agent.monitor.tasks.steps import StepFailed

_AT_ONCE = 256
# A family's last step costs about as much as reading this many bytes of results.
_LAST_STEP_BYTES = 4000


class ChildSwarms(MonitorPlugin):
    """Summarises each family when its tasks are done, and adds the summary to its parent's record."""

    def __init__(self, run: PluginContext) -> None:
        super().__init__(run)
        self._trees = {swarm: run.synthesis_tree(swarm) for swarm in self.spec.syntheses if swarm}
        self._members: defaultdict[str, list[int]] = defaultdict(list)
        self._family_of: dict[int, str] = {}
        # Each family waits for its members that have no record, or whose own families have not reported.
        self._awaited: dict[str, set[int]] = {}
        # For each parent's position, this has its families that have not reported.
        self._unreported: defaultdict[int, set[str]] = defaultdict(set)
        self._to_check: set[str] = set()
        # These families had a member corrected after they were summarised, and report again at the end.
        self._outdated: set[str] = set()
        self._work_is_over = False
        # By family, the bytes that the budget holds back for, and how many results its synthesis lacks.
        self._unread: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()
        # The change in the unread bytes that the blackboard has not been told.
        self._growth = 0
        # Only spawned tasks have a family, and those up to this position have been looked at.
        self._newest = SPAWNED_FROM - 1
        self._add_new_members()

    def observe(self, record: Record, earlier: Record | None) -> None:
        self._add_new_members()
        family = self._family_of.get(record["position"])
        if earlier and family and family not in self._awaited:
            self._outdated.add(family)
        if family and record["status"] == "complete" and not earlier:
            self._hold_back(family, record)
        self._stop_waiting_for(record["position"])

    def advance(self) -> None:
        self.run.add_unread(self._growth)
        self._growth = 0
        if self._work_is_over and not (self._to_check or self.running_jobs):
            self._awaited |= {family: set() for family in self._outdated}
            self._to_check, self._outdated = self._outdated, set()
        for _ in range(min(len(self._to_check), _AT_ONCE - self.running_jobs)):
            if not self._awaited.get(family := self._to_check.pop(), True):
                del self._awaited[family]
                self.start(self._conclude(family))

    @property
    def busy(self) -> bool:
        return super().busy or bool(self._to_check) or (self._work_is_over and bool(self._outdated))

    @property
    def may_change(self) -> set[int]:
        """The parents of the tasks that are unfinished, and their parents."""
        parents = set()
        for position, family in self._family_of.items():
            if self.run.state(position) == OPEN:
                while family:
                    parents.add(parent := _split(family)[0])
                    family = self._family_of.get(parent, "")
        return parents

    def give_up_waiting(self) -> None:
        """The work is over, so each family reports what it has, children before their parents."""
        self._work_is_over = True
        for family, awaited in self._awaited.items():
            awaited -= {position for position in awaited if not self._unreported.get(position)}
            self._to_check.add(family)

    def _add_new_members(self) -> None:
        for position, family in self.tasks.families_after(self._newest):
            self._newest = position
            if family:
                self._members[family].append(position)
                self._family_of[position] = family
                self._awaited.setdefault(family, set()).add(position)
                self._unreported[_split(family)[0]].add(family)

    def _hold_back(self, family: str, record: Record) -> None:
        parent, swarm = _split(family)
        report = (self.tasks.record(parent) or {}).get("childSwarms", {}).get(swarm)
        is_summarised = report and report["complete"] == report["tasks"] and "error" not in report
        if swarm in self._trees and not is_summarised:
            size = sum(len(line.encode()) for line in self._trees[swarm].lines([msgspec.json.encode(record)]))
            size += 0 if family in self._unread else _LAST_STEP_BYTES
            self._unread[family] += size
            self._growth += size

    def _stop_waiting_for(self, position: int) -> None:
        family = self._family_of.get(position, "")
        if family in self._awaited and not self._unreported.get(position):
            self._awaited[family].discard(position)
            self._to_check.add(family)

    async def _conclude(self, family: str) -> None:
        parent, swarm = _split(family)
        states = [self.run.state(position) for position in self._members[family]]
        tasks = TaskCounts(total=len(states), complete=states.count(COMPLETE), failed=states.count(FAILED))
        tasks.unclaimed = tasks.total - tasks.complete - tasks.failed
        totals = Totals(self._results(family), tasks, name_workers=False)
        report: Record = {"tasks": tasks.total, "complete": tasks.complete, "synthesis": totals.text()}
        if tasks.complete and swarm in self._trees:
            report |= await self._summarise(family, totals, tasks.complete)
        self._growth -= self._unread.pop(family, 0)
        record = self.tasks.record(parent)
        assert record
        reports = record.get("childSwarms", {})
        if reports.get(swarm) != report:
            if self.spec.synthesis and parent not in self._family_of:
                self._growth += len(as_text(report).encode()) - len(as_text(reports.get(swarm)).encode())
            self.run.supersede(parent, {"childSwarms": reports | {swarm: report}})
        self._unreported[parent].discard(family)
        self._stop_waiting_for(parent)

    async def _summarise(self, family: str, totals: Totals, results: int) -> Record:
        swarm = _split(family)[1]
        try:
            text, missing, cause, _ = await self._trees[swarm].reduce(self._results(family), totals)
        except StepFailed as failure:
            text, missing, cause = totals.text(), results, failure
        self.omitted.add(SYNTHESIS_GAP, "", -self._missing.pop(family, 0))
        if not cause:
            return {"synthesis": text}
        self._missing[family] = missing
        gap = self.run.describe_gap(f"A synthesis of the child swarm {swarm!r}", missing, cause)
        self.omitted.add(SYNTHESIS_GAP, gap, missing)
        return {
            "synthesis": text,
            "missing": missing,
            "error": {"reason": cause.reason, "message": str(cause)},
        }

    def _results(self, family: str) -> Iterator[bytes]:
        for position in self._members[family]:
            if self.run.state(position) == COMPLETE:
                yield msgspec.json.encode(self.tasks.record(position))


def _split(family: str) -> tuple[int, str]:
    """Returns the position of the family's parent, and the name of its child swarm."""
    parent, _, swarm = family.partition("/")
    return int(parent), swarm
