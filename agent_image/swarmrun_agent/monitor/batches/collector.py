"""Turns a batch's results into lines of the call log, and its reservation into spend.

A reply enters the journal's buffer as its charge enters the checkpoint, so the two are committed together.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Raw

from swarmrun.blackboard.messages import OpenBatch, Usage
from swarmrun.common.text import as_text
from swarmrun.models.batches.api import BatchResult, custom_id
from swarmrun.models.call_errors import Blame, CallError
from swarmrun.models.providers import Completion
from swarmrun.outputs.calls import LoggedCall
from swarmrun.outputs.deferrals import DeferredCall
from swarmrun.workers.pack import row_answers
from swarmrun_agent.monitor.batches import waiting_tasks
from swarmrun_agent.monitor.batches.context import BatchContext
from swarmrun_agent.monitor.batches.sizing import CallSizer, SizedCall


class Collector:
    """Settles the calls of one batch, each once, however often its results are read."""

    def __init__(self, batch: OpenBatch, run: BatchContext, sizer: CallSizer) -> None:
        self._batch, self._run, self._sizer = batch, run, sizer
        self._unsettled: dict[str, SizedCall] | None = None
        self._errors: dict[str, CallError] = {}
        self._is_inherited = batch.run_id != run.run_id

    def restore(self) -> None:
        """Tells the queue which calls an earlier monitor has sent, so that none is sent again."""
        calls = (each.call for each in self._read().values())
        self._run.queue.restore(self._batch.name, calls, is_inherited=self._is_inherited)

    def accepted(self) -> None:
        self._run.queue.drop_bodies(self._batch.name)

    def take(self, result: BatchResult) -> None:
        if isinstance(result.outcome, CallError):
            if result.custom_id in self._calls:
                self._errors[result.custom_id] = result.outcome
        elif sized := self._calls.get(result.custom_id):
            if (vectors := result.outcome.vectors) and len(vectors) != sized.call.size.inputs:
                problem = f"the server gave {len(vectors)} vectors for {sized.call.size.inputs} texts"
                self._errors[result.custom_id] = CallError(Blame.UNKNOWN, "MalformedReply", problem, True)
            else:
                self._log(result.custom_id, self._calls.pop(result.custom_id), result.outcome)

    def lose_the_rest(self, problem: str) -> None:
        """A call whose result cannot be read may have been billed."""
        for name in self._calls.keys() - self._errors.keys():
            self._errors[name] = CallError(Blame.UNKNOWN, "MalformedReply", problem, maybe_billed=True)
            self._run.account.lost_calls += 1

    def finish(self, *, was_cancelled: bool) -> None:
        """Only now is it known that the calls without a reply will get none."""
        tasks = self._run.tasks
        for name, sized in self._calls.items():
            error = self._errors.get(name)
            message = error.message if error else "the batch had no result for it"
            if error and error.maybe_billed:
                self._charge(sized, sized.worst_usage)
            if not (call := self._awaiting(sized)):
                continue
            if error and error.refusal and error.blame is Blame.UNKNOWN:
                tasks.refused(call, message)
            # A live call gets the same error, and knows whether to fail the task or to stop the run.
            elif error and (error.refusal or error.blame is Blame.RUN):
                tasks.go_live(call, waiting_tasks.REFUSED, message)
            elif not was_cancelled:
                tasks.missed(call, message)
        self._close()

    def put_back(self) -> None:
        """The batch was never created."""
        self._run.queue.put_back(self._batch.name)
        self._close()

    def write_off(self) -> None:
        """The provider no longer has the batch, whose calls may all have been billed."""
        for sized in self._calls.values():
            self._charge(sized, sized.worst_usage)
            if call := self._awaiting(sized):
                self._run.tasks.missed(call, "the provider no longer has the batch")
        self._run.account.lost_calls += len(self._calls)
        self._close()

    def forget(self) -> None:
        self._run.account.open.remove(self._batch)
        self._run.commit()
        self._run.intents.delete(self._batch)

    @property
    def _calls(self) -> dict[str, SizedCall]:
        if self._unsettled is None:
            self._unsettled = self._read()
        return self._unsettled

    def _read(self) -> dict[str, SizedCall]:
        batch, log = self._batch, self._run.ledger.calls
        named = (
            (custom_id(batch, number), each) for number, each in enumerate(self._run.intents.read(batch))
        )
        return {name: each for name, each in named if not log.has_id(name)}

    def _log(self, name: str, sized: SizedCall, reply: Completion) -> None:
        run, awaiting, size = self._run, self._awaiting(sized), sized.call.size
        call = awaiting or sized.call
        usage = self._sizer.usage(sized, reply)
        reply.warning, reply.is_from_batch = call.warning, True
        logged = LoggedCall(call.wanted.key, call.wanted.task, call.wanted.position, name)
        # A reply that a lowered limit cut off does not answer the call, which is then deferred again.
        is_cut_short = sized.limit < size.output_limit and (
            reply.problem == "Truncated" or reply.output == sized.limit
        )
        if is_cut_short or reply.problem == "Truncated":
            logged.cut_at = sized.limit if is_cut_short else sized.call.wanted.output_limit
        logged.reply = Raw(msgspec.json.encode(reply))
        self._charge(sized, usage)
        if awaiting or not self._is_inherited:
            run.ledger.calls.add(as_text(logged) + "\n")
            run.tasks.answered(call, usage, is_usable=bool(awaiting) and not is_cut_short)
        else:
            lines = [logged, *_rows_of_pack(name, call, reply)]
            run.ledger.calls.salvage("".join(as_text(each) + "\n" for each in lines))

    def _awaiting(self, sized: SizedCall) -> DeferredCall | None:
        return self._run.queue.take_awaiting(self._batch.name, sized.call)

    def _charge(self, sized: SizedCall, usage: Usage) -> None:
        hold = self._batch.hold_of(sized.call.worker)
        hold.tokens, hold.cost = max(0, hold.tokens - sized.tokens), max(0, hold.cost - sized.cost)
        self._run.account.charge(sized.call.worker, sized.call.model, usage)

    def _close(self) -> None:
        for call in self._run.queue.end(self._batch.name):
            self._run.tasks.release(call)
        self._batch.held, self._batch.is_collected = [], True
        self._unsettled, self._errors = {}, {}


def _rows_of_pack(name: str, call: DeferredCall, reply: Completion) -> Iterator[LoggedCall]:
    """After an update its rows may be in other packs, each of which looks its rows up one by one."""
    answers = row_answers(reply, len(call.rows)) if call.rows else ()
    for number, (row, answer) in enumerate(zip(call.rows, answers, strict=True)):
        if not answer.problem:
            logged = LoggedCall(row.key, row.task, row.position, f"{name}-{number}")
            logged.reply = Raw(msgspec.json.encode(Completion(as_text(answer))))
            yield logged
