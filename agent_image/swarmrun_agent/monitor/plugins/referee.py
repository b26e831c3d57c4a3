"""Scores results while the run goes on, for the referee and for the queen, and has wrong ones redone."""

import zlib
from array import array
from collections import deque
from statistics import fmean

import msgspec

from swarmrun.blackboard.messages import QUEEN_WORKER, REFEREE_WORKER
from swarmrun.outputs.fingerprints import model_identity
from swarmrun.outputs.records import KEPT_FIELDS, decode_task
from swarmrun.spec.status import SwarmStatus
from swarmrun.workers.referee_settings import referee_of
from swarmrun_agent.monitor.plugins.context import PluginContext
from swarmrun_agent.monitor.plugins.interface import MonitorPlugin, Record
from swarmrun_agent.monitor.tasks.end_reasons import BUDGET
from swarmrun_agent.monitor.tasks.omissions import example
from swarmrun_agent.monitor.tasks.steps import StepFailed, step_key

RECENT_SCORES, FEWEST_SCORES = 50, 10
_AT_ONCE = 256
# While quality is low, earlier results are taken up a few at a time, so that it can recover in between.
_BACKLOG_AT_ONCE = 32


class Reviews(MonitorPlugin):
    """Chooses the results to review, and posts the reviews and corrections as steps."""

    def __init__(self, run: PluginContext) -> None:
        super().__init__(run)
        self._referee = referee_of(self.spec)
        tier = model_identity(self.spec, self._referee.model)
        self._judge = [self._referee.instructions, tier]
        self._due: deque[int] = deque()
        self._passed_over = array("q")
        # This many of the first results that were passed over are never reviewed, whatever the quality.
        self._kept = 0
        # These results' reviews are under way, or were cut short by the budget.
        self._unfinished: set[int] = set()
        self.recent: deque[float] = deque(maxlen=RECENT_SCORES)
        self.scored = self.corrected = 0
        self.total_score = 0.0
        # Scores that come from the journal were acted on before, and must not cause new spending.
        self._answers_at_start = run.new_answers

    @property
    def drift(self) -> float | None:
        """The share of recent results that were wrong at first."""
        if len(self.recent) < FEWEST_SCORES:
            return None
        return sum(score < self._referee.pass_score for score in self.recent) / len(self.recent)

    @property
    def backlog(self) -> int:
        return len(self._due) + self.running_jobs

    @property
    def busy(self) -> bool:
        return self.backlog > 0 or self._reviews_earlier_results

    @property
    def may_change(self) -> set[int]:
        return self._unfinished.union(self._due)

    def keep_earlier_results(self) -> None:
        """Results that were passed over so far are not reviewed later, since the synthesis has read them."""
        self._kept = len(self._passed_over)

    def observe(self, record: Record, earlier: Record | None) -> None:
        if record["status"] != "complete" or (earlier and earlier["status"] == "complete"):
            return
        if self.spec.worker(record["taskType"]).embed:  # A model cannot judge a vector.
            return
        position = record["position"]
        sampled = zlib.crc32(b"%d" % position) < self._referee.sample * 2**32
        seen = "review" in record or self.run.step(self._review_key(record))
        (self._due if sampled or seen or self._under_queen else self._passed_over).append(position)

    def advance(self) -> None:
        running = self.running_jobs
        while self._due and running < _AT_ONCE:
            self.start(self._review_and_correct(self._due.popleft()))
            running += 1
        while running < _BACKLOG_AT_ONCE and self._reviews_earlier_results:
            self.start(self._review_and_correct(self._passed_over.pop()))
            running += 1

    def report(self, status: SwarmStatus) -> None:
        status.reviewed, status.corrected = self.scored, self.corrected
        status.quality = round(self.total_score / self.scored, 4) if self.scored else None

    def cancel(self) -> None:
        if left := len(self.may_change) + len(self._passed_over) * self._reviews_everything:
            self.omitted.add(
                "reviews", "Results whose review or correction was due when the work ended.", left
            )
        super().cancel()

    @property
    def _reviews_earlier_results(self) -> bool:
        return len(self._passed_over) > self._kept and self._reviews_everything

    @property
    def _under_queen(self) -> bool:
        return self.run.topology == "hierarchical" and bool(self.spec.objective)

    @property
    def _reviews_everything(self) -> bool:
        has_news = self.run.new_answers > self._answers_at_start
        return has_news and len(self.recent) >= FEWEST_SCORES and fmean(self.recent) < self._referee.threshold

    async def _review_and_correct(self, position: int) -> None:
        self._unfinished.add(position)
        try:
            record = self._record(position)
            review = record.get("review") or await self._score(record)
            self.recent.append(review["score"])
            self.scored, self.total_score = self.scored + 1, self.total_score + review["score"]
            self.corrected += "review" in record
            verdict = await self._score(record) if "review" in record else review
            while verdict["score"] < self._referee.pass_score:
                if record.get("corrections", 0) >= self._referee.corrections:
                    what = "Results that still scored under passScore after their last correction."
                    self.omitted.add("uncorrected", example(what, record["taskId"], verdict["feedback"]))
                    break
                record = await self._correct(record, verdict, review)
                verdict = await self._score(record)
            self.total_score += verdict["score"] - review["score"]
        except StepFailed as failure:  # A result that cannot be scored, or redone, stands as it is.
            if failure.reason == BUDGET:
                return
            what = "Results whose review or correction failed."
            self.omitted.add("failedReviews", example(what, self._record(position)["taskId"], str(failure)))
        self._unfinished.remove(position)

    def _review_key(self, record: Record) -> str:
        return step_key([self._judge, record["taskType"], record["payload"], record["result"]])

    def _payload(self, record: Record) -> Record:
        return decode_task(self.tasks.entry(record["position"]).json).payload_as_written()

    async def _score(self, record: Record) -> Record:
        judge = REFEREE_WORKER if self.run.topology == "mesh" else QUEEN_WORKER
        case = {"worker": record["taskType"], "payload": self._payload(record), "result": record["result"]}
        step = await self.run.do_step(self._review_key(record), judge, case)
        return dict(step["result"], by=step["claimedBy"])

    async def _correct(self, record: Record, verdict: Record, first_review: Record) -> Record:
        position, number = record["position"], record.get("corrections", 0) + 1
        feedback = {"result": record["result"], "feedback": verdict["feedback"]}
        task = {"taskId": record["taskId"], "position": position, "correction": feedback}
        task |= msgspec.json.decode(self.tasks.entry(position).settings or "{}") | {"expiresAt": None}
        area = self.tasks.placement(position).area
        task |= {"area": area if self.spec.steered else None, "depth": record.get("depth", 0)}
        if self._referee.correction_model:
            task["model"] = self._referee.correction_model
        key = step_key([task, number])
        step = await self.run.do_step(key, record["taskType"], self._payload(record), **task)
        usage = {name: amount + step["usage"][name] for name, amount in record["usage"].items()}
        del step["step"], step["stigmergy"]
        self.corrected += number == 1
        step |= {"usage": usage, "attempts": record["attempts"] + step["attempts"]}
        self.run.supersede(
            position,
            step | {"corrections": number, "review": first_review},
            without=("warnings", "answeredBy", "cascadeScore", *KEPT_FIELDS),
        )
        return self._record(position)

    def _record(self, position: int) -> Record:
        record = self.tasks.record(position)
        assert record
        return record
