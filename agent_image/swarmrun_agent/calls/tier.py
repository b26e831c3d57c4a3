"""Calls to one model tier: each reserved before it is sent, and settled after."""

import asyncio
import time
from dataclasses import replace
from typing import Any

import aiohttp
import msgspec

from swarmrun.blackboard.messages import Ask, Cause, Usage
from swarmrun.launch import RunConfig
from swarmrun.prices import rates_for
from swarmrun.spec import Model
from swarmrun.spec.base import seconds
from swarmrun.spec.status import clip
from swarmrun_agent.agent.claim import Claim
from swarmrun_agent.calls import setbacks
from swarmrun_agent.calls.connection import Connection
from swarmrun_agent.calls.gate import FIRST_PAUSE, Gate
from swarmrun_agent.calls.limits import advertised_rates
from swarmrun_agent.calls.setbacks import RATE_LIMITED, Blame, Setback
from swarmrun_agent.failures import RunFailed, Stopped, TaskFailed
from swarmrun_agent.providers import PROVIDERS, Brief, Completion, Turn
from swarmrun_agent.providers.base import limited

# A token is at least a byte, so the request's size bounds the prompt, but for what the server adds.
FRAMING_TOKENS = 256
_PROBE = [{"role": "user", "content": "Are you there?"}]
_TRIVIAL = Brief("Reply with one word.", 16)
_LONGEST_PROBE = 20.0
_DIVERTED = Setback(Blame.SERVER, RATE_LIMITED, "its server asked the swarm to wait")
_encode = msgspec.json.Encoder().encode


class Tier:
    def __init__(self, model: Model, config: RunConfig) -> None:
        self.name = model.name
        self.gate = Gate()
        self.chain = [self]
        """This tier and its fallbacks."""
        self._provider = PROVIDERS[model.provider](model)
        self._connection = Connection(self._provider, config.api_key(model), config.home)
        self._tariff = config.tariffs[model.name]
        self._give_up_at = time.monotonic() + seconds(config.spec.termination.startup_deadline)
        # When the latest call that got an answer was sent, or 0 if none has.
        self._proven_at = 0.0
        self._probed_at = 0.0
        self._probing = asyncio.Lock()
        self._failed_probe: tuple[float, Setback] | None = None

    @property
    def trouble(self) -> Cause | None:
        """Why this tier's calls are paused, unless a fallback is taking them."""
        return self.gate.closed_for if all(tier.gate.closed_for for tier in self.chain) else None

    async def complete(self, claim: Claim, brief: Brief, turns: list[Turn]) -> Completion:
        """One answered call. It waits out rate limits and outages, which are no fault of the task."""
        alone = len(self.chain) == 1
        while True:
            if alone and self.gate.closed_for:
                await claim.pause(self.gate.wait())
            for tier in self.chain:
                if alone or tier.gate.admits():
                    began = time.monotonic()
                    outcome = await tier._call(claim, brief, turns, capped=True)
                    if isinstance(outcome, Completion):
                        return outcome
                    may_give_up = not any(each._proven_at for each in self.chain)
                    await tier._meet(claim, brief, outcome, began, may_give_up=may_give_up)
            if not alone:
                await claim.pause(asyncio.sleep(FIRST_PAUSE))

    async def close(self) -> None:
        await self._connection.close()

    async def _is_up(self, claim: Claim) -> bool:
        """Whether a call that has timed out is its task's fault, or the server has fallen silent."""
        patience = min(claim.timeout, _LONGEST_PROBE)
        began = time.monotonic() - claim.timeout - 1  # Timeouts are noticed a little late.
        async with self._probing:
            was_down, recently = self.gate.was_closed(began), time.monotonic() - patience / 2
            # Where the server has never answered, the timeout may simply be too short for it.
            if not self._proven_at or max(self._proven_at, self._probed_at) > recently:
                return not was_down
            try:
                probe = await asyncio.wait_for(self._call(claim, _TRIVIAL, _PROBE, capped=False), patience)
            except TimeoutError:
                probe = Setback(Blame.SERVER, "ModelUnavailable", f"no answer within {patience:g}s")
            except Stopped:
                return False
            self._probed_at = time.monotonic()
            if isinstance(probe, Completion) or probe.reason != "ModelUnavailable":
                return not was_down
            self.gate.close(probe, self._describe(probe))
            return False

    def _describe(self, setback: Setback) -> str:
        return clip(f"model {self.name!r}: {self._connection.redact(setback.message)}")

    async def _meet(
        self, claim: Claim, brief: Brief, setback: Setback, began: float, *, may_give_up: bool
    ) -> None:
        """Raises, unless the call should be made again."""
        blame = setback.blame
        if blame is Blame.UNKNOWN:
            blame = await self._find_blame(claim, brief, setback)
            if blame is Blame.TASK and self.gate.reopened(began):
                return  # That the server answers now does not show that it could when this call failed.
        message = self._describe(setback)
        if blame is Blame.TASK:
            raise TaskFailed(setback.reason, message, retry=not setback.refusal)
        if blame is Blame.RUN or (may_give_up and time.monotonic() > self._give_up_at):
            raise RunFailed(setback.reason, message)
        if setback.reason != RATE_LIMITED:  # That wait is the whole swarm's, so the blackboard keeps it.
            self.gate.close(setback, message)

    async def _find_blame(self, claim: Claim, brief: Brief, setback: Setback) -> Blame:
        """The task is to blame if the server answers another request. Failing that, try a trivial one."""
        failed_at = time.monotonic()
        await claim.pause(self._probing.acquire())
        try:
            if self._proven_at > failed_at:
                return Blame.TASK
            if not self._failed_probe or self._failed_probe[0] < failed_at:
                # A refusal may be about the output limit, so that probe keeps it.
                keep = setback.refusal or brief.max_output_tokens < _TRIVIAL.max_output_tokens
                trivial = replace(_TRIVIAL, max_output_tokens=brief.max_output_tokens) if keep else _TRIVIAL
                probe = await self._call(claim, trivial, _PROBE, capped=False)
                if isinstance(probe, Completion):
                    return Blame.TASK
                self._failed_probe = time.monotonic(), probe
        finally:
            self._probing.release()
        if not self._failed_probe[1].refusal:
            return Blame.SERVER
        return Blame.RUN if setback.refusal else Blame.TASK

    async def _call(
        self, claim: Claim, brief: Brief, turns: list[Turn], *, capped: bool
    ) -> Completion | Setback:
        request = self._provider.request(brief, turns)
        body = _encode(request)
        prompt, output = len(body) + FRAMING_TOKENS, brief.max_output_tokens
        if capped and claim.tokens_left is not None:
            outcome = await self._call_within_cap(claim, request, turns, prompt, output)
        else:
            outcome = await self._spend(claim, body, turns, prompt, output)
        unexplained = isinstance(outcome, Setback) and outcome.blame is Blame.UNKNOWN and outcome.message
        if unexplained and self._provider.adapt(brief, request, unexplained):
            return await self._call(claim, brief, turns, capped=capped)
        return outcome

    async def _call_within_cap(
        self, claim: Claim, request: dict[str, Any], turns: list[Turn], prompt: int, wanted: int
    ) -> Completion | Setback:
        """Shortens the reply to what maxTokensPerExecution leaves."""
        assert claim.tokens_left is not None
        left = f"maxTokensPerExecution leaves {claim.tokens_left:,} tokens"
        if (output := min(wanted, claim.tokens_left - prompt)) < 1:
            raise TaskFailed("TokenLimit", f"{left}, and the next prompt alone may take {prompt:,}")
        # Taken out first, since a handler may have several calls under way.
        claim.tokens_left -= prompt + output
        outcome = await self._spend(claim, _encode(limited(request, output)), turns, prompt, output)
        if isinstance(outcome, Setback):
            claim.tokens_left += prompt + output
        elif outcome.problem == "Truncated" and output < wanted:
            raise TaskFailed("TokenLimit", f"{left}, which cut the reply off after {output:,}")
        elif usage := self._reported(outcome):
            claim.tokens_left += prompt + output - usage.tokens
        return outcome

    async def _spend(
        self, claim: Claim, body: bytes, turns: list[Turn], prompt: int, output: int
    ) -> Completion | Setback:
        cost = rates_for(self._tariff, prompt).worst_cost(prompt, output)
        ask = Ask(claim.worker, self.name, prompt + output, cost, claim.worst_growth(turns, output))
        # Until more is known, as when the task is cancelled in mid-call, the call cost all that it could.
        usage = Usage(calls=1, tokens=ask.tokens, cost=cost, estimated=ask.tokens)
        if not (hold := await claim.reserve(ask)):
            return _DIVERTED
        sent_at, timeout, outcome = time.monotonic(), claim.seconds_left, None
        claim.check_server = self._is_up
        try:
            outcome, rates = await self._send(body)
            if isinstance(outcome, Completion):
                self._proven_at = max(self._proven_at, sent_at)
                self.gate.answered(sent_at)
                usage = self._reported(outcome) or usage
                claim.outbox.answered(hold, usage.tokens, time.monotonic() - sent_at, timeout, rates)
            elif not outcome.maybe_billed:
                usage = Usage()
                if outcome.reason == RATE_LIMITED:
                    claim.outbox.refused(self.name, sent_at, outcome.retry_after or 0)
            return outcome
        finally:
            claim.release(hold, usage)
            if observer := claim.outbox.observer:
                observer.call_ended(claim, self.name, sent_at, body, output, outcome)

    async def _send(self, body: bytes) -> tuple[Completion | Setback, dict[str, float]]:
        """What came of the request, and the rates that the server advertised."""
        try:
            response = await self._connection.post(body)
        except aiohttp.ClientError as error:
            return setbacks.of_error(error), {}
        if response.status != 200:
            return setbacks.of_response(response, time.time()), {}
        try:
            return self._provider.parse(response.body), advertised_rates(response.headers, time.time())
        except (ValueError, RecursionError) as error:
            return setbacks.of_malformed(response, error, time.time()), {}

    def _reported(self, reply: Completion) -> Usage | None:
        if reply.input <= 0 or reply.output < (1 if reply.text else 0):
            return None
        cost = rates_for(self._tariff, reply.input).cost(
            reply.input, reply.output, reply.cached, reply.cache_write
        )
        return Usage(1, reply.input + reply.output, cost, reply.input, reply.cached, reply.output)
