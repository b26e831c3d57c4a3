"""The entry point for model calls, which gets each one answered by a model or by one of its fallbacks."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable

from swarmrun.blackboard.messages import Cause
from swarmrun.common.failures import RunFailed
from swarmrun.common.times import seconds
from swarmrun.models.attempt import CallingAttempt, LoggingAttempt
from swarmrun.models.batch_requests import BatchRequests
from swarmrun.models.blame import BlameFinder
from swarmrun.models.call_errors import NOT_SENT, Blame, CallError
from swarmrun.models.call_keys import Request, RequestHasher
from swarmrun.models.circuit_breaker import FIRST_PAUSE, CircuitBreaker
from swarmrun.models.connection import ModelAccess
from swarmrun.models.outages import OutageHandler
from swarmrun.models.prices import Tariff
from swarmrun.models.prober import Prober
from swarmrun.models.prompt_cache import PromptCache, saves_money
from swarmrun.models.providers import Completion, RequestOptions
from swarmrun.models.providers.shared.cache_marks import mark_style
from swarmrun.models.retries import RetryPolicy
from swarmrun.models.sender import Sender
from swarmrun.outputs.fingerprints import model_identity
from swarmrun.prompts.messages import ChatMessage
from swarmrun.spec import Model, Spec

_Send = Callable[[LoggingAttempt, RequestOptions, list[ChatMessage]], Awaitable[Completion]]


class ModelClient:
    """One model of the manifest, as the workers call it.

    Every call for a task enters at `complete`. Every request, including retries and probes, then leaves
    through a Sender, which reserves its budget and settles it.
    """

    def __init__(self, model: Model, spec: Spec, tariff: Tariff, access: ModelAccess) -> None:
        self.name = model.name
        self.chain = [self]
        """This client, followed by those of its fallbacks."""
        patience = seconds(spec.termination.startup_deadline)
        self._first_answer_due = time.monotonic() + patience
        self._hasher = RequestHasher(model_identity(spec, model.name))
        self._breaker = CircuitBreaker()
        self._sender = Sender(model, spec, tariff, access, self._breaker)
        has_fallback = len(spec.with_fallbacks(model.name)) > 1
        self._outages = OutageHandler(self._sender, self._breaker, patience, has_fallback=has_fallback)
        self._prober = Prober(self._sender, self._breaker, self._outages)
        self._retries = RetryPolicy(self._sender, self._breaker, self._outages, self._prober)
        self._blame = BlameFinder(self._breaker, self._outages, self._prober)
        needs_marks = mark_style(model) is not None
        self._cache = PromptCache(needs_marks=needs_marks) if saves_money(model, tariff) else None
        self._batch_requests = BatchRequests(model, self._cache) if model.batch else None

    @property
    def is_down(self) -> bool:
        """Whether calls to this model's own server are paused."""
        return self._breaker.tripped_by is not None

    @property
    def outage(self) -> Cause | None:
        """Why this model's calls are paused, unless a fallback is taking them."""
        return self._breaker.tripped_by if all(client._breaker.tripped_by for client in self.chain) else None

    def defers(self, attempt: LoggingAttempt) -> bool:
        """Whether the attempt's calls go in a batch."""
        return bool(self._batch_requests) and attempt.may_defer

    async def complete(
        self, attempt: LoggingAttempt, options: RequestOptions, messages: list[ChatMessage]
    ) -> Completion:
        """Returns a reply, from the call log if it has one."""
        may_be_cached = self._cache and self._cache.is_long_enough(options, messages)
        return await self.once(attempt, options, messages, self._send_cached if may_be_cached else self.send)

    async def once(
        self, attempt: LoggingAttempt, options: RequestOptions, messages: list[ChatMessage], send: _Send
    ) -> Completion:
        """Takes the request's reply from the call log, or else defers it, or gets it with `send`."""
        request = Request(self._hasher, options, messages)
        attempt.requests += 1
        if attempt.may_replay and (logged := await attempt.logged_reply(request)):
            return logged
        if self._batch_requests and self.defers(attempt):
            await self._batch_requests.defer(attempt, request)
        reply = await send(attempt, options, messages)
        if reply.problem != "Interrupted":
            attempt.log_reply(request, reply)
        return reply

    async def send(
        self, attempt: CallingAttempt, options: RequestOptions, messages: list[ChatMessage]
    ) -> Completion:
        """Waits out rate limits and outages, which are no fault of the task."""
        alone = len(self.chain) == 1
        # For each model, this has the times at which this call failed with a transient error.
        failures: defaultdict[str, list[float]] = defaultdict(list)
        while True:
            if alone and self._breaker.tripped_by:
                await attempt.pause(self._breaker.wait())
            delay = 0 if alone else FIRST_PAUSE
            for client in self.chain:
                if not (alone or client._breaker.admits()):
                    continue
                attempt.check_server = client._prober.is_up
                probe_error = None
                if client._breaker.tries_cost_money:
                    # A server that bills for its errors is tested with the cheapest call.
                    probe_error = await client._prober.probe(attempt, time.monotonic())
                began = time.monotonic()
                outcome = probe_error or await client._sender.call(attempt, options, messages)
                if isinstance(outcome, Completion):
                    return outcome
                if outcome is NOT_SENT:
                    continue
                if time.monotonic() > self._first_answer_due and self._has_never_answered(outcome):
                    raise RunFailed(outcome.reason, client._outages.describe(outcome))
                if probe_error:
                    client._outages.pause_calls(attempt, probe_error)
                elif outcome.blame is Blame.TRANSIENT:
                    delay = max(delay, await client._retries.delay(attempt, outcome, failures[client.name]))
                else:
                    await client._blame.handle(attempt, options, outcome, began)
            if delay:
                await attempt.pause(asyncio.sleep(delay))

    async def close(self) -> None:
        await self._sender.servers.close()

    async def _send_cached(
        self, attempt: LoggingAttempt, options: RequestOptions, messages: list[ChatMessage]
    ) -> Completion:
        assert self._cache
        async with self._cache.prepared(attempt, options, messages) as marked:
            return await self.send(attempt, options, marked)

    def _has_never_answered(self, error: CallError) -> bool:
        is_outage = error.blame in (Blame.SERVER, Blame.TRANSIENT) or self.is_down
        return is_outage and not any(client._sender.proven_at for client in self.chain)
