"""What the status says about batches."""

from swarmrun.blackboard.messages import Account, Cause
from swarmrun.common.money import NANODOLLARS
from swarmrun.common.text import fit
from swarmrun.common.times import timestamp
from swarmrun.spec.batches import WAITING_FOR_BATCHES, BatchesStatus
from swarmrun_agent.monitor.batches import waiting_tasks
from swarmrun_agent.monitor.batches.context import BatchContext
from swarmrun_agent.monitor.batches.model_batches import ModelBatches
from swarmrun_agent.monitor.tasks.savings import Saved

_MOST_IDS, _ID_BYTES = 10, 100
_UNEXPECTED = (waiting_tasks.REFUSED, waiting_tasks.UNANSWERED, waiting_tasks.UNREPEATABLE)


class BatchReport:
    """Gives `status.batches` and the run's reason, and keeps the savings and the omissions up to date."""

    def __init__(self, run: BatchContext, models: list[ModelBatches]) -> None:
        self._run, self._account, self._models = run, run.account, models
        run.ledger.savings.sources["batch"] = self._saved

    def status(self, *, has_ended: bool) -> BatchesStatus:
        account, window = self._account, self._run.ledger.window
        self._count_omissions(has_ended=has_ended)
        unanswered = [each for each in account.open if not each.is_collected]
        return BatchesStatus(
            open=len(account.open),
            ids=[fit(each.id, _ID_BYTES) for each in account.open if each.id][:_MOST_IDS],
            since=timestamp(int(1000 * account.open[0].since)) if account.open else None,
            calls=sum(each.calls for each in unanswered),
            finished_calls=sum(each.finished_calls for model in self._models for each in model.followers),
            waiting_tasks=0 if has_ended else len(window.deferred) - len(window.returning),
            reserved_tokens=sum(each.tokens for each in account.held),
            reserved_usd=sum(each.cost for each in account.held) / NANODOLLARS,
        )

    def wait(self) -> Cause | None:
        """Says what the run waits for, if it has nothing for an agent to do meanwhile."""
        ledger, models = self._run.ledger, self._models
        rejection = next((each.rejection for each in models if each.queued and each.rejection), "")
        if ledger.window.tasks or ledger.window.returning or ledger.steps.on_board:
            return None
        if not (unanswered := [each for each in self._account.open if not each.is_collected]):
            message = f"Waiting for room in the provider's queue of batches: {rejection}"
            return Cause(WAITING_FOR_BATCHES, message) if rejection else None
        followers = [follower for each in models for follower in each.followers]
        calls, finished = sum(each.calls for each in unanswered), sum(f.finished_calls for f in followers)
        message = (
            f"Waiting for {'a batch' if len(unanswered) == 1 else f'{len(unanswered)} batches'}, which may "
            f"take a day: the provider has finished {finished:,} of {calls:,} calls."
        )
        if error := next((each.error for each in followers if each.error), None):
            message += f" Its batch API is failing: {error}"
        return Cause(WAITING_FOR_BATCHES, message)

    def _saved(self, accounts: list[Account]) -> Saved:
        if not (calls := sum(each.calls for each in self._account.spent)):
            return Saved()
        live = "".join(f" {n:,} tasks went live that {why}." for why, n in self._account.live.items())
        return Saved(
            sum(each.batch_saving for each in accounts), message=f"{calls:,} calls went in batches.{live}"
        )

    def _count_omissions(self, *, has_ended: bool) -> None:
        account, tally = self._account, self._run.ledger.omissions.source("batches")
        for why in _UNEXPECTED:
            example = self._run.tasks.examples.get(why)
            message = f"Tasks that {why}, and that were done at the full price."
            if count := account.live.get(why):
                tally.add("notBatched", f"{message} For example: {example}" if example else message, count)
        message = (
            "Calls in batches that the provider no longer had, or whose results could not be read. "
            "They were charged in full and made again."
        )
        tally.add("batchLost", message, account.lost_calls)
        tally.add(
            "batchFiles", "Batches whose files could not be deleted at the provider.", account.not_removed
        )
        message = "Batches that had not stopped when the run ended. Running again collects and removes them."
        tally.add("batchesOpen", message, len(account.open) if has_ended else 0)
