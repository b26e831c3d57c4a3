"""Has the queen plan, admits each task once those before it are done, and has her plan again.

Each plan is a step whose key is its round, so a monitor that restarts goes through the same plans again.
"""

from typing import Any, NamedTuple

from swarmrun.blackboard.messages import QUEEN_WORKER, Cause
from swarmrun.common.text import as_text, clip
from swarmrun.models import budget
from swarmrun.outputs.records import SpawnRequest
from swarmrun.outputs.spawn_keys import spawn_key
from swarmrun_agent.monitor.plugins.context import PluginContext
from swarmrun_agent.monitor.plugins.interface import MonitorPlugin, Record
from swarmrun_agent.monitor.plugins.referee import Reviews
from swarmrun_agent.monitor.tasks.states import OPEN
from swarmrun_agent.monitor.tasks.steps import StepFailed, step_key

# The results that one prompt is shown share this many characters.
_SHOWN_CHARS, _SHOWN_RESULTS = 40_000, 200
_CUT = "Results that the queen, or a task that came after them, was shown only in part or not at all."
_UNORDERED = (
    "Planned tasks that were to come after a task that is not an earlier one, and did not wait for it."
)
_WAITING = "Planned tasks that have not started, since those that they come after are not done."


class PlannedTask(NamedTuple):
    """One task of a plan. Tasks are numbered from 1, through all rounds."""

    number: int
    worker: str
    area: str
    text: str
    after: list[int]

    @property
    def key(self) -> str:
        return spawn_key(self.worker, f"plan-{self.number}")


class Planner(MonitorPlugin):
    """Turns the run's objective into tasks, round by round."""

    def __init__(self, run: PluginContext, reviews: Reviews | None) -> None:
        super().__init__(run)
        self._reviews, self._background = reviews, self.spec.background
        self._planned: list[PlannedTask] = []
        self._waiting: list[PlannedTask] = []
        self._rounds, self._is_over = 0, False
        self._recorded: dict[int, tuple[int, int, str]] = {}

    def observe(self, record: Record, earlier: Record | None) -> None:
        if self.spec.queen.rounds > 1 and record["taskType"] not in self._background:
            # This order does not depend on timing, and puts the planned tasks first, by their numbers.
            name = record["taskId"]
            self._recorded[record["position"]] = record.get("depth", 0), len(name), name

    def advance(self) -> None:
        # No plan is asked for before the first tick, which reads those that the journal still lacks.
        while not (self._is_over or self.running_jobs) and (step := self.run.step(self._next_key)):
            self._adopt(step["result"]["tasks"])
        self._admit_ready()
        if self._round_is_due and not self.run.snapshot.halt:
            if self._rounds and (reason := self._reason_to_stop()):
                self._stop(reason)
            else:
                self.start(self._ask())

    @property
    def busy(self) -> bool:
        return bool(self.running_jobs) or self._round_is_due or any(map(self._is_ready, self._waiting))

    @property
    def _next_key(self) -> str:
        return step_key(["plan", self.spec.objective, *([self._rounds + 1] if self._rounds else [])])

    @property
    def _round_is_due(self) -> bool:
        if self._is_over or self.running_jobs:
            return False
        if not self._rounds or self.run.step(self._next_key):
            return True
        left = (
            count for name, count in self.run.unsettled_by_worker().items() if name not in self._background
        )
        return not (self._waiting or any(left) or (self._reviews and self._reviews.busy))

    def _reason_to_stop(self) -> str | None:
        queen, spent = self.spec.queen, self.run.snapshot.spent
        if self._rounds >= queen.rounds:
            return "she has had all of queen.rounds"
        if len(self._planned) >= queen.max_tasks:
            return "she has planned all of queen.maxTasks"
        for unit, cap in budget.cap(self.spec).items():
            if cap - getattr(spent, unit) < getattr(spent, unit) / self._rounds:
                return "the budget has less left than a round has cost"
        return None

    def _stop(self, reason: str) -> None:
        self._is_over = True
        self.omitted.add("objective", f"The queen stopped before she had found the objective met: {reason}.")

    async def _ask(self) -> None:
        payload: dict[str, Any] = {"plan": True}
        if self._rounds:
            positions = sorted(self._recorded, key=self._recorded.__getitem__)
            payload |= {"planned": len(self._planned), "results": self._shown(positions)}
        try:
            await self.run.do_step(self._next_key, QUEEN_WORKER, payload)
        except StepFailed as failure:
            if self._rounds:
                self._stop(f"her next plan failed as {failure.reason}. {failure}".rstrip(" ."))
            else:
                self._is_over = True
                why = f"The queen could not break the objective into tasks. {failure}"
                self.run.halt(Cause(failure.reason, why.strip(), fatal=True))

    def _adopt(self, plan: list[dict[str, Any]]) -> None:
        self._rounds += 1
        self._is_over = self.spec.queen.rounds == 1 or not plan
        for number, given in enumerate(plan, len(self._planned) + 1):
            asked = set(map(int, given.get("after", ())))
            after = sorted(each for each in asked if 1 <= each < number)
            if len(after) < len(asked):
                self.omitted.add("planOrder", _UNORDERED)
            self._planned.append(
                task := PlannedTask(number, given["worker"], given["area"], given["task"], after)
            )
            self._waiting.append(task)
            self.omitted.add("planWaiting", _WAITING)

    def _admit_ready(self) -> None:
        for task in [*filter(self._is_ready, self._waiting)]:
            self._waiting.remove(task)
            self.omitted.add("planWaiting", _WAITING, -1)
            text = task.text
            if earlier := self._positions_before(task):
                results = self._shown([each for each in earlier if each is not None])
                text += f"\n\nThe results that this task builds on:\n{as_text(results)}"
            if self.tasks.position_of_key(task.key) is None:
                payload = {"task": text, "objective": self.spec.objective}
                self.run.admit(task.key, SpawnRequest(task.worker, f"plan-{task.number}", payload, task.area))

    def _positions_before(self, task: PlannedTask) -> list[int | None]:
        return [self.tasks.position_of_key(self._planned[each - 1].key) for each in task.after]

    def _is_ready(self, task: PlannedTask) -> bool:
        changing = self._reviews.may_change if self._reviews and task.after else ()
        return self.tasks.position_of_key(task.key) is not None or all(
            each is not None and self.run.state(each) != OPEN and each not in changing
            for each in self._positions_before(task)
        )

    def _shown(self, positions: list[int]) -> list[dict[str, str]]:
        """What a model is shown of these tasks' records. Short results leave their room to long ones."""
        records = list(filter(None, map(self.tasks.record, positions[:_SHOWN_RESULTS])))
        outcomes = [as_text(each.get("result", each.get("error"))) for each in records]
        room, limit = _SHOWN_CHARS, _SHOWN_CHARS
        for done, size in enumerate(sorted(map(len, outcomes))):
            limit = room // (len(outcomes) - done)
            room -= min(size, limit)
        if cut := len(positions) - len(records) + sum(len(each) > limit for each in outcomes):
            self.omitted.add("planResults", _CUT, cut)
        return [
            {
                "id": record["taskId"],
                "task": clip(as_text(record["payload"].get("task", record["payload"])), 300),
                "result" if record["status"] == "complete" else "failed": clip(outcome, limit),
            }
            for record, outcome in zip(records, outcomes, strict=True)
        ]
