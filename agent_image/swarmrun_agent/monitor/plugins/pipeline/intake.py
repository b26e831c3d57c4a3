"""Decides how many more input rows may start, so that the budget takes each through all of its stages.

The blackboard still enforces the cap. This only chooses what a short budget is spent on.
"""

from swarmrun.blackboard.messages import Amount, Usage
from swarmrun.common.text import as_text
from swarmrun.models import budget
from swarmrun.models.prices import Rates, batch_tariff, rates_for
from swarmrun.spec import Spec
from swarmrun.workers.synthesis.result_lines import BYTES_PER_TOKEN
from swarmrun_agent.monitor.plugins.context import PluginContext
from swarmrun_agent.monitor.plugins.pipeline.stage import Stage, WaitingStage

# These stand in for a stage's figures until it has finished a task.
_ROW_TOKENS, _REPLY_TOKENS, _ENTRIES, _BYTES_PER_TOKEN = 200, 200, 3, 3
_MARGIN = 1.2
# The rows under way may be expected to take half of what is free, and far less while little is known.
_DOUBT, _FIRST_DOUBT = 2, 30
# A round of batches may take a day, so each takes all that is expected to fit once a few rows are known.
_DOUBT_IN_BATCHES, _FIRST_DOUBT_IN_BATCHES = 1, 4


class Intake:
    """Projects what the rows under way will still cost, from what each stage has spent and passed on."""

    def __init__(self, run: PluginContext, stages: list[Stage]) -> None:
        self._run, self._stages = run, stages
        applies = run.spec.models and any(each.followers for each in stages)
        self._caps = budget.cap(run.spec) if applies else {}
        self._in_batches = bool(self._caps) and any(_goes_in_batches(each, run.spec) for each in stages)
        self._rates = {each.name: _rates_of(each, run) for each in stages if self._caps}
        # By worker, the tokens of a prompt without its row.
        self._framing = {
            each.name: len(as_text([each.worker.instructions, each.worker.prompt, each.worker.output_schema]))
            // _BYTES_PER_TOKEN
            + 50
            for each in stages
        }

    def rows_that_fit(self) -> int | None:
        """How many more input rows may start now, or None if there is no limit."""
        if not self._caps:
            return None
        run = self._run
        self._spent = {each.name: Usage() for each in self._stages}
        for account in run.snapshot.accounts:
            if account.worker in self._spent:
                self._spent[account.worker].add(account)
        under_way = run.inputs_under_way
        fits = min(self._rows_within(unit, cap) for unit, cap in self._caps.items())
        if not any(each.calls for each in self._spent.values()) and fits < 1:
            # A guess alone ends no run. If the first call is denied, the blackboard's own rule takes over.
            return None if run.snapshot.shortfall else max(0, 1 - under_way)
        known = min(
            (each.complete for each in self._stages if each.total and not each.worker.waits), default=0
        )
        doubt, at_first = (
            (_DOUBT_IN_BATCHES, _FIRST_DOUBT_IN_BATCHES) if self._in_batches else (_DOUBT, _FIRST_DOUBT)
        )
        at_once = max(min(1, fits), fits / (doubt + at_first / (1 + known)))
        return max(0, int(min(at_once, 10**9)) - under_way)

    def _rows_within(self, unit: str, cap: int) -> float:
        left = self._run.unsettled_by_worker()
        owed = row = largest_call = 0.0
        for stage in self._stages:
            if isinstance(stage, WaitingStage):
                owed += self._waiting(stage, unit)
            elif stage.worker.source:
                owed += left[stage.name] * self._through(stage, unit)
            elif left[stage.name]:
                row = max(row, self._through(stage, unit))
            if stage.worker.source and stage.worker.needs_model:
                largest_call = max(largest_call, self._reservation(stage, unit))
        free = cap - getattr(self._run.snapshot.spent, unit) - self._run.synthesis_share(unit)
        free -= budget.LAST_SHARE * cap if self._in_batches else 0
        return max(0, free - largest_call - _MARGIN * owed) / (_MARGIN * row) if row else float("inf")

    def _through(self, stage: Stage, unit: str) -> float:
        """What one more row costs from this stage on."""
        if isinstance(stage, WaitingStage):
            return self._waiting(stage, unit) / stage.rows if stage.rows else self._guess(stage, unit)
        line = self._run.snapshot.unread / max(1, self._run.result_count)
        return self._task(stage, unit) + self._summarised(unit, line) + self._onward(stage, unit)

    def _onward(self, stage: Stage, unit: str) -> float:
        """What one of the stage's results costs in later stages."""
        return sum(
            (each.rows + (_ENTRIES if each.worker.each else 1))
            / (stage.complete + 1)
            * self._through(each, unit)
            for each in stage.followers
        )

    def _task(self, stage: Stage, unit: str) -> float:
        spent = self._spent[stage.name]
        if not stage.complete:
            return self._guess(stage, unit)
        # A task whose call was in the log cost nothing, which says nothing about the next.
        paid_for = min(stage.complete, spent.calls * (stage.worker.rows_per_call or 1))
        return float(getattr(spent, unit) / max(1, paid_for))

    def _waiting(self, stage: WaitingStage, unit: str) -> float:
        calls, read, results = stage.forecast()
        prompt = calls * self._framing[stage.name] + read / _BYTES_PER_TOKEN
        reply = calls * min(stage.worker.max_output_tokens, 20 if stage.worker.resolve else _REPLY_TOKENS)
        own = self._amount(stage, unit, prompt, reply) if stage.worker.needs_model else 0
        return own + self._summarised(unit, reply * BYTES_PER_TOKEN) + results * self._onward(stage, unit)

    def _guess(self, stage: Stage, unit: str) -> float:
        reply = min(stage.worker.max_output_tokens, _REPLY_TOKENS)
        return self._amount(stage, unit, self._framing[stage.name] + _ROW_TOKENS, reply)

    def _reservation(self, stage: Stage, unit: str) -> float:
        """A call reserves a token for each byte of its prompt, and its longest reply."""
        read = _ROW_TOKENS * _BYTES_PER_TOKEN * (stage.worker.rows_per_call or 1)
        if isinstance(stage, WaitingStage):
            read = max(read, stage.largest_request)
        prompt = self._framing[stage.name] * _BYTES_PER_TOKEN + read
        reply = stage.worker.max_output_tokens
        return self._amount(stage, unit, prompt, reply) + self._summarised(unit, reply * BYTES_PER_TOKEN)

    def _summarised(self, unit: str, size: float) -> float:
        """What so many more bytes of results add to the synthesis's share."""
        return self._run.synthesis_share(unit, size) - self._run.synthesis_share(unit)

    def _amount(self, stage: Stage, unit: str, prompt: float, reply: float) -> float:
        rates = self._rates[stage.name]
        return float(getattr(Amount(int(prompt + reply), rates.cost(int(prompt), int(reply))), unit))


def _rates_of(stage: Stage, run: PluginContext) -> Rates:
    model = run.spec.tier(stage.worker.model)
    tariff = run.tariffs[model.name]
    return rates_for(batch_tariff(model, tariff) if _goes_in_batches(stage, run.spec) else tariff, 0)


def _goes_in_batches(stage: Stage, spec: Spec) -> bool:
    worker = stage.worker
    return bool(worker.needs_model and not worker.waits and spec.tier(worker.model).batch)
