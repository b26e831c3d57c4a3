"""How fast a run is going, and what holds it back. Time alone only ever takes the rate away, so the status
of an idle, paused or stalled run comes to rest."""

import heapq
from collections import deque
from collections.abc import Mapping
from itertools import pairwise

from swarmrun.blackboard.messages import Cause, Rules, Snapshot
from swarmrun.common.text import fit
from swarmrun.spec import Spec, Status
from swarmrun.spec.batches import WAITING_FOR_BATCHES
from swarmrun.spec.status import Limit, OscillatingTask, Progress
from swarmrun_agent.monitor.tasks.index import TaskIndex
from swarmrun_agent.monitor.tasks.ledger import Ledger

RATE_WINDOW_SECONDS = 60
# A run has stalled once nothing has settled for this long, and for twice its longest recent wait.
STALL_SECONDS = 10
# A task that was abandoned only once is not suspect, since another task or the node may be to blame.
OSCILLATING_FROM = 2
MAX_OSCILLATING, MAX_ID_BYTES = 10, 200


class Rate:
    """Tasks a second, over the last minute or, if they are rarer than that, since the one before.
    A stalled run has no rate."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()
        self.stalled = False

    def update(self, now: float, settled: int, *, paused: bool) -> float | None:
        samples = self._samples
        if paused:
            samples.clear()
        if not samples or (settled > samples[-1][1] and now > samples[-1][0]):
            samples.append((now, settled))
        while len(samples) > 2 and samples[-1][0] - samples[1][0] >= RATE_WINDOW_SECONDS:
            samples.popleft()
        (start, before), (end, after) = samples[0], samples[-1]
        longest_wait = max((later - earlier for (earlier, _), (later, _) in pairwise(samples)), default=0)
        self.stalled = now - end > max(STALL_SECONDS, 2 * longest_wait)
        return (after - before) / (end - start) if after > before and not self.stalled else None


def limit_on(spec: Spec, rules: Rules, status: Status, board: Snapshot, notice: Cause | None) -> Limit:
    tasks = status.tasks
    if status.reason == WAITING_FOR_BATCHES:
        return Limit.BATCH
    if notice and notice.reason == "WaitingForQuota":
        return Limit.BUDGET
    if notice:
        return Limit.RATE_LIMIT if notice.reason == "RateLimited" else Limit.OUTAGE
    if spec.open and not board.closed and not tasks.unclaimed and not board.in_progress:
        return Limit.INPUT
    if not status.agents:
        return Limit.AGENTS
    if board.budget_is_full:
        return Limit.BUDGET
    calls = board.calls_in_flight
    if sum(calls.values()) < board.in_progress and any(
        calls.get(tier) == most for tier, most in rules.max_in_flight.items()
    ):
        return Limit.RATE_LIMIT
    places = min(spec.agents.concurrency, *(each.concurrency or 2**31 for each in spec.workers))
    if tasks.unclaimed and not board.halt and board.in_progress >= status.agents * places:
        return Limit.CEILING if status.agents >= spec.agents.max else Limit.AGENTS
    return Limit.MODEL_LATENCY


class Gauge:
    """Works out `status.progress`."""

    def __init__(self, index: TaskIndex, ledger: Ledger) -> None:
        self._index, self._ledger, self._rate = index, ledger, Rate()
        self._answers = Rate()

    def read(self, limit: Limit, board: Snapshot, abandons: Mapping[str, int]) -> Progress:
        ledger = self._ledger
        answered = sum(each.tokens - each.estimated for each in board.accounts)
        is_waiting = any(board.calls_in_flight.values()) and limit not in (Limit.OUTAGE, Limit.RATE_LIMIT)
        self._answers.update(board.clock / 1000, answered, paused=not is_waiting)
        paused = limit in (Limit.OUTAGE, Limit.INPUT, Limit.BATCH) or not ledger.states.unsettled
        paused |= limit is Limit.AGENTS and not board.in_progress
        tasks = ledger.counts(board)
        rate = self._rate.update(board.clock / 1000, tasks.complete + tasks.failed, paused=paused)
        oscillating = [(-times, key) for key, times in abandons.items() if times >= OSCILLATING_FROM]
        return Progress(
            held_back_by=Limit.NO_ANSWERS if self._answers.stalled else limit,
            tasks_per_second=float(f"{rate:.3g}") if rate else None,
            seconds_left=round((tasks.unclaimed + tasks.in_progress) / rate) if rate else None,
            depth=len(ledger.window.tasks) + len(ledger.steps.on_board),
            oscillating_count=len(oscillating),
            oscillating=[
                OscillatingTask(task_id=fit(self._index.id_of_key(key) or key, MAX_ID_BYTES), abandons=-times)
                for times, key in heapq.nsmallest(MAX_OSCILLATING, oscillating)
            ],
        )
