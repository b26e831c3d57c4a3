"""An attempt's use of the call log."""

import secrets
from base64 import b64encode
from functools import partial
from hashlib import sha256

import msgspec

from swarmrun.common.text import as_text
from swarmrun.models.call_keys import Request
from swarmrun.models.providers import Completion
from swarmrun.outputs.calls import EVERY_CALL, ID_BYTES, KEY_BYTES, LoggedCall, WantedCall, task_name
from swarmrun.outputs.records import Task
from swarmrun_agent.agent.attempt_timer import AttemptTimer
from swarmrun_agent.agent.outbox import Outbox


class AttemptCalls(AttemptTimer):
    """Logs each reply, and takes from the log those that earlier attempts or revisions have paid for."""

    key: str
    task: Task
    outbox: Outbox
    # The log is asked only if it may have something, so that a first attempt never waits for it.
    may_replay = False
    requests = 0
    tokens_left: int | None
    _last_answered: Request | None = None
    call_keys: tuple[str, ...] = ()
    _replies = 0
    _unsent: tuple[tuple[Request, Completion | None], ...] = ()
    _repeats: dict[bytes, int] | None = None

    async def logged_reply(self, request: Request) -> Completion | None:
        found = await self.pause(self.outbox.calls.look_up(self.wanted_call(request)))
        reply: Completion | None = msgspec.convert(found, Completion | None)
        if reply:
            self._last_answered, self._replies = request, self._replies + 1
            if (reply.tool_calls or reply.is_from_batch) and self.tokens_left is not None:
                # The cap is on the whole conversation, however many agents and batches it passes through.
                self.tokens_left -= reply.input + reply.output
        return reply

    def log_reply(self, request: Request, reply: Completion) -> None:
        self._last_answered, self._replies = request, self._replies + 1
        self._queue(request, reply)

    @property
    def all_calls_were_answered(self) -> bool:
        return self._replies == self.requests

    def distrust_last_reply(self) -> None:
        """Has a later attempt make that call afresh."""
        if self._last_answered:
            self._queue(self._last_answered, None)
            self._last_answered = None

    def distrust_all_replies(self) -> None:
        """The same votes would fail again, so a later attempt makes all of the task's calls afresh."""
        every_call = WantedCall(EVERY_CALL, task_name(self.task.type, self.task.id), self.task.position, 0)
        self.outbox.calls.add(self.key, partial(_line, every_call, None))

    def leave_reply_to_record(self) -> None:
        """If the task made one call, its record holds all that the log would."""
        if self._replies == 1:
            self.outbox.calls.spare.append(self._take_lines())

    def keep_spare(self, request: Request, reply: Completion) -> None:
        self.outbox.calls.spare.append(_line(self.wanted_call(request), reply))

    def _queue(self, request: Request, reply: Completion | None) -> None:
        self._unsent += ((request, reply),)
        self.outbox.calls.add(self.key, self._take_lines)

    def _take_lines(self) -> str:
        unsent, self._unsent = self._unsent, ()
        return (
            "".join([_line(self.wanted_call(request), reply) for request, reply in unsent]) if unsent else ""
        )

    def wanted_call(self, request: Request) -> WantedCall:
        """Each replica, correction and repeat of a request has its own key, so samples stay different."""
        if not request.named:
            task, hashed = self.task, request.hasher.hash(request.options, request.messages)
            self._repeats = self._repeats or {}
            repeat = self._repeats[hashed] = self._repeats.get(hashed, 0) + 1
            sample = msgspec.json.encode((repeat, task.replica, task.correction))
            key = b64encode(sha256(hashed + sample).digest()[:KEY_BYTES]).decode()
            self.call_keys += (key,)
            limit = request.options.max_output_tokens
            request.named = WantedCall(key, task_name(task.type, task.id), task.position, limit)
        return request.named


def _line(call: WantedCall, reply: Completion | None) -> str:
    logged = LoggedCall(call.key, call.task, call.position)
    if reply:
        logged.id, logged.reply = secrets.token_urlsafe(ID_BYTES), msgspec.Raw(msgspec.json.encode(reply))
        logged.cut_at = call.output_limit if reply.problem == "Truncated" else 0
    return as_text(logged) + "\n"
