"""The worker that asks about several rows in one call. The monitor forms packs and writes the records."""

import asyncio
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from swarmrun.common.failures import Stopped, TaskFailed
from swarmrun.common.text import as_text, clip
from swarmrun.models.call_keys import Request, RequestHasher
from swarmrun.models.client import ModelClient
from swarmrun.models.cut_prompts import check_prompt_was_read
from swarmrun.models.providers import Completion, RequestOptions
from swarmrun.models.replies import ResultParser, without_reasoning
from swarmrun.models.structured_call import Generation, StructuredCall, exchange_turns
from swarmrun.outputs.calls import KEY_BYTES, WantedCall, task_name
from swarmrun.outputs.fingerprints import model_identity
from swarmrun.outputs.records import SPAWNED_FROM
from swarmrun.prompts.choices import WHOLE_RESULT, choices_in
from swarmrun.prompts.messages import ChatMessage
from swarmrun.prompts.packs import TEXT_ANSWER, pack_message, pack_schema, pack_system_prompt, row_keys
from swarmrun.prompts.templates import system_prompt
from swarmrun.spec import Spec, Worker
from swarmrun.workers.attempt import WorkerAttempt

# Nearly every model allows a reply this long, and some refuse a request that allows more.
_USUAL_OUTPUT_LIMIT = 8192
_TOKENS_PER_KEY = 8


class PackRow(Struct, omit_defaults=True):
    """One row of a pack's task."""

    id: str
    position: int
    text: str
    """The row's prompt."""
    compare: bool = False
    """Whether to ask it alone as well."""


class RowAnswer(Struct, omit_defaults=True):
    """What a pack gave for one row: a result, or the reason why the row has to be asked alone."""

    result: Any = None
    problem: str = ""
    same_alone: bool | None = None
    """Whether the row got the same answer alone, if it was asked both ways."""


class PackResult(Struct):
    """The answers in the order of the task's rows, and what asking the answered ones alone would take."""

    answers: list[RowAnswer]
    plain_calls: int = 0
    plain_input: int = 0
    plain_output: int = 0


_LEFT_OUT = RowAnswer(problem="its pack's reply had no answer for it")
_WHOLE = ResultParser({"type": "object"})
_decode_answer = msgspec.json.Decoder(RowAnswer).decode


def row_answers(reply: Completion, count: int) -> list[RowAnswer]:
    """What a pack's reply says of each row, which is yet to be checked against the worker's schema."""
    if reply.problem:
        cut_off = "its pack's reply was cut off; lower rowsPerCall or raise maxOutputTokens"
        problem = cut_off if reply.problem == "Truncated" else f"its pack's reply was {reply.problem}"
        return [RowAnswer(problem=problem)] * count
    try:
        by_key = _WHOLE.parse(without_reasoning(reply.text))
    except ValueError as error:
        return [RowAnswer(problem=clip(f"its pack's reply was not valid: {error}", 300))] * count
    return [RowAnswer(by_key[key]) if key in by_key else _LEFT_OUT for key in row_keys(count)]


class PackWorker:
    """Asks the rows that the call log has no answer for, and checks each answer by itself."""

    def __init__(self, worker: Worker, spec: Spec, clients: Mapping[str, ModelClient]) -> None:
        self._worker, self._clients, self._default_model = worker, clients, spec.tier(worker.model).name
        schema, fenced, examples = worker.output_schema, worker.template().is_fenced, worker.example_turns()
        self._system = pack_system_prompt(worker.instructions, schema, fenced=fenced)
        self._examples = self._packed_examples(examples)
        self._options = cache(self._new_options)
        self._parser = ResultParser(schema or TEXT_ANSWER)
        self._hashers = {name: RequestHasher(model_identity(spec, name)) for name in clients}
        turns = [turn for example in examples for turn in exchange_turns(*example)]
        client, limit = clients[self._default_model], worker.max_output_tokens
        self._alone = StructuredCall(
            client, worker.instructions, schema, limit, 0, turns, generation=Generation(fenced)
        )
        self._repeated_chars = _chars(system_prompt(worker.instructions, schema, fenced=fenced), turns)

    async def __call__(self, attempt: WorkerAttempt) -> dict[str, Any]:
        rows = msgspec.convert(attempt.task.payload["rows"], list[PackRow])
        client = self._clients[attempt.task.model or self._default_model]
        requests = [self._logged_as(row, client) for row in rows]
        logged: list[Completion | None] = [None] * len(rows)
        if attempt.may_replay:
            logged = await asyncio.gather(*map(attempt.logged_reply, requests))
        found = PackResult(
            [self._checked(_decode_answer(each.text)) if each else RowAnswer() for each in logged]
        )
        if new := [number for number, reply in enumerate(logged) if not reply]:
            asked = await self._ask(attempt, client, [(rows[number], requests[number]) for number in new])
            # An update keeps the records of inputs, so their answers need no lasting copy.
            records_serve = self._worker.is_reusable and attempt.task.position < SPAWNED_FROM
            keep = attempt.keep_spare if records_serve else attempt.log_reply
            for number, answer in zip(new, asked.answers, strict=True):
                found.answers[number] = answer
                keep(requests[number], Completion(as_text(answer)))
            found = msgspec.structs.replace(asked, answers=found.answers)
        return msgspec.structs.asdict(found)

    def _logged_as(self, row: PackRow, client: ModelClient) -> Request:
        """Each row's answer is logged under the row's own task, since an update may pack it with others."""
        hasher, options = self._hashers[client.name], self._options(self._worker.rows_per_call)
        messages = [*self._examples, ChatMessage.user(row.text)]
        key = b64encode(hasher.hash(options, messages)[:KEY_BYTES]).decode()
        call = WantedCall(key, task_name(self._worker.name, row.id), row.position, options.max_output_tokens)
        return Request(hasher, options, messages, call)

    async def _ask(
        self, attempt: WorkerAttempt, client: ModelClient, new: list[tuple[PackRow, Request]]
    ) -> PackResult:
        rows, alone = [row for row, _ in new], dict[int, Any]()
        for row in (each for each in rows if each.compare):
            # A comparison that fails is left out. One that is put in a batch is joined there by the pack.
            with suppress(TaskFailed, Stopped):
                alone[row.position] = await self._alone.ask(attempt, row.text, client)
        messages = [*self._examples, ChatMessage.user(pack_message([row.text for row in rows]))]
        attempt.packed_rows = tuple(attempt.wanted_call(request) for _, request in new)
        reply = await client.complete(attempt, self._options(len(rows)), messages)
        if reply.problem == "Interrupted":
            raise TaskFailed(reply.problem, "the server broke the reply off", retry=True)
        for warning in filter(
            None, (check_prompt_was_read(self._system, messages, reply.input), reply.warning)
        ):
            attempt.warn(warning)
        asked = PackResult([self._checked(each) for each in row_answers(reply, len(rows))])
        tokens_per_char = reply.input / _chars(self._system, messages)
        for row, answer in zip(rows, asked.answers, strict=True):
            if answer.problem:
                continue
            asked.plain_calls += 1
            asked.plain_input += round(tokens_per_char * (self._repeated_chars + len(row.text)))
            asked.plain_output += round(reply.output * len(as_text(answer.result)) / len(reply.text))
            if row.position in alone:
                answer.same_alone = self._compared(alone[row.position]) == self._compared(answer.result)
        return asked

    def _checked(self, answer: RowAnswer) -> RowAnswer:
        if answer.problem:
            return answer
        if answer.result == "" and not self._worker.output_schema:
            return _LEFT_OUT
        try:
            result = self._parser.parse(msgspec.json.encode(answer.result).decode())
        except ValueError as error:
            return RowAnswer(problem=clip(f"its answer in the pack was not valid: {error}", 300))
        return RowAnswer(result, same_alone=answer.same_alone)

    def _compared(self, result: Any) -> Any:
        """Free text differs from one call to the next, so only the choices count, where there are any."""
        choices = choices_in(self._worker.output_schema)
        fields = result if isinstance(result, dict) else {WHOLE_RESULT: result}
        return [fields.get(name) for name in choices] if choices else result

    def _new_options(self, count: int) -> RequestOptions:
        limit = self._worker.max_output_tokens
        limit = min(count * (limit + _TOKENS_PER_KEY), max(limit, _USUAL_OUTPUT_LIMIT))
        return RequestOptions(self._system, limit, pack_schema(self._worker.output_schema, count))

    def _packed_examples(self, examples: list[tuple[str, str]]) -> list[ChatMessage]:
        if not examples:
            return []
        outputs = [
            each.output if self._worker.output_schema else as_text(each.output)
            for each in self._worker.examples or ()
        ]
        answers = dict(zip(row_keys(len(outputs)), outputs, strict=True))
        return exchange_turns(pack_message([prompt for prompt, _ in examples]), as_text(answers))


def _chars(system: str, messages: list[ChatMessage]) -> int:
    return len(system) + sum(len(each.text) for each in messages)
