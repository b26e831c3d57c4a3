"""Child swarms. A family is the tasks that descend from one result within one child swarm. When they are
done they are summarised, and the parent's record is superseded by one that has the summary."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from swarmrun.outputs.records import SPAWNED_FROM
from swarmrun.spec.status import TaskCounts
from swarmrun_agent.monitor.ledger import COMPLETE, FAILED
from swarmrun_agent.monitor.session import Session
from swarmrun_agent.monitor.steps import StepFailed
from swarmrun_agent.monitor.totals import totals
from swarmrun_agent.monitor.tree import Tree
from swarmrun_agent.swarming.follower import Follower, Record

_AT_ONCE = 256


class Families(Follower):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._trees = {swarm: Tree(session, swarm) for swarm in self.spec.syntheses if swarm}
        self._members: defaultdict[str, list[int]] = defaultdict(list)
        self._family_of: dict[int, str] = {}
        # By family, the members that have no record, or whose own families have not reported.
        self._awaited: dict[str, set[int]] = {}
        # By parent, its families that have not reported.
        self._unreported: defaultdict[int, set[str]] = defaultdict(set)
        self._ripe: set[str] = set()
        # Those with a member that was corrected after they were summarised. They report again at the end.
        self._outdated: set[str] = set()
        self._work_is_over = False
        # Only spawned tasks have a family, and those up to this position have been looked at.
        self._newest = SPAWNED_FROM - 1
        self._enrol()

    def observe(self, record: Record, earlier: Record | None) -> None:
        self._enrol()
        family = self._family_of.get(record["position"])
        if earlier and family and family not in self._awaited:
            self._outdated.add(family)
        self._let_go(record["position"])

    def advance(self) -> None:
        if self._work_is_over and not (self._ripe or self.errands):
            self._awaited |= {family: set() for family in self._outdated}
            self._ripe, self._outdated = self._outdated, set()
        for _ in range(min(len(self._ripe), _AT_ONCE - self.errands)):
            if not self._awaited.get(family := self._ripe.pop(), True):
                del self._awaited[family]
                self.start(self._conclude(family))

    @property
    def busy(self) -> bool:
        return super().busy or bool(self._ripe) or (self._work_is_over and bool(self._outdated))

    def give_up_waiting(self) -> None:
        """The work is over, so each family reports what it has, children before their parents."""
        self._work_is_over = True
        for family, awaited in self._awaited.items():
            awaited -= {position for position in awaited if not self._unreported.get(position)}
            self._ripe.add(family)

    def _enrol(self) -> None:
        for position, family in self.index.column("family", "position > ?", self._newest):
            self._newest = position
            if family:
                self._members[family].append(position)
                self._family_of[position] = family
                self._awaited.setdefault(family, set()).add(position)
                self._unreported[int(family.partition("/")[0])].add(family)

    def _let_go(self, position: int) -> None:
        family = self._family_of.get(position, "")
        if family in self._awaited and not self._unreported.get(position):
            self._awaited[family].discard(position)
            self._ripe.add(family)

    async def _conclude(self, family: str) -> None:
        parent, swarm = int(family.partition("/")[0]), family.partition("/")[2]
        states = [self.ledger.state(position) for position in self._members[family]]
        tasks = TaskCounts(total=len(states), complete=states.count(COMPLETE), failed=states.count(FAILED))
        tasks.unclaimed = tasks.total - tasks.complete - tasks.failed
        counted = totals(self._results(family), tasks, name_workers=False)
        report: Record = {"tasks": tasks.total, "complete": tasks.complete, "synthesis": counted}
        if tasks.complete and swarm in self._trees:
            try:
                report["synthesis"] = await self._trees[swarm].reduce(self._results(family), counted)
            except StepFailed as failure:
                report["error"] = {"reason": failure.reason, "message": str(failure)}
        record = self.index.record(parent)
        assert record
        reports = record.get("childSwarms", {})
        if reports.get(swarm) != report:
            self.ledger.supersede(parent, {"childSwarms": reports | {swarm: report}})
        self._unreported[parent].discard(family)
        self._let_go(parent)

    def _results(self, family: str) -> Iterator[bytes]:
        for position in self._members[family]:
            if self.ledger.state(position) == COMPLETE:
                yield msgspec.json.encode(self.index.record(position))
