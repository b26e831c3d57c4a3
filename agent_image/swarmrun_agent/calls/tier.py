"""Calls to one model tier: each reserved before it is sent, and settled after."""

import asyncio
import time
from dataclasses import replace

import aiohttp
import msgspec

from swarmrun.blackboard.messages import Ask, Usage
from swarmrun.launch import RunConfig
from swarmrun.prices import rates_for
from swarmrun.spec import Model
from swarmrun.spec.base import seconds
from swarmrun.spec.status import clip
from swarmrun_agent.agent.claim import Claim
from swarmrun_agent.calls import setbacks
from swarmrun_agent.calls.connection import Connection
from swarmrun_agent.calls.gate import Gate
from swarmrun_agent.calls.setbacks import Blame, Setback
from swarmrun_agent.failures import RunFailed, TaskFailed
from swarmrun_agent.providers import PROVIDERS, Brief, Completion, Turn

# A token is at least a byte, so the request's size bounds the prompt, but for what the server adds.
FRAMING_TOKENS = 256
_PROBE = [{"role": "user", "content": "Are you there?"}]
_encode = msgspec.json.Encoder().encode


class Tier:
    def __init__(self, model: Model, config: RunConfig) -> None:
        self.name = model.name
        self.gate = Gate()
        self._provider = PROVIDERS[model.provider](model)
        self._connection = Connection(self._provider, config.api_key(model), config.home)
        self._tariff = config.tariffs[model.name]
        self._give_up_at = time.monotonic() + seconds(config.spec.termination.startup_deadline)
        # When the latest call that got an answer was sent, or 0 if none has.
        self._proven_at = 0.0
        self._probing = asyncio.Lock()
        self._failed_probe: tuple[float, Setback] | None = None

    async def complete(self, claim: Claim, brief: Brief, turns: list[Turn]) -> Completion:
        """One answered call. It waits out rate limits and outages, which are no fault of the task."""
        while True:
            if self.gate.closed_for:
                await claim.pause(self.gate.wait())
            outcome = await self._call(claim, brief, turns)
            if isinstance(outcome, Completion):
                return outcome
            blame = outcome.blame
            if blame is Blame.UNKNOWN:
                blame = await self._find_blame(claim, brief, outcome)
            message = clip(f"model {self.name!r}: {self._connection.redact(outcome.message)}")
            if blame is Blame.TASK:
                raise TaskFailed(outcome.reason, message, retry=not outcome.refusal)
            if blame is Blame.RUN or (not self._proven_at and time.monotonic() > self._give_up_at):
                raise RunFailed(outcome.reason, message)
            self.gate.close(outcome, message)

    async def close(self) -> None:
        await self._connection.close()

    async def _find_blame(self, claim: Claim, brief: Brief, setback: Setback) -> Blame:
        """The task is to blame if the server answers another request. Failing that, try a trivial one."""
        failed_at = time.monotonic()
        await claim.pause(self._probing.acquire())
        try:
            if self._proven_at > failed_at:
                return Blame.TASK
            if not self._failed_probe or self._failed_probe[0] < failed_at:
                # A refusal may be about the output limit, so that probe keeps it.
                limit = brief.max_output_tokens if setback.refusal else min(16, brief.max_output_tokens)
                trivial = replace(brief, system="Reply with one word.", max_output_tokens=limit, schema=None)
                probe = await self._call(claim, trivial, _PROBE)
                if isinstance(probe, Completion):
                    return Blame.TASK
                self._failed_probe = time.monotonic(), probe
        finally:
            self._probing.release()
        if not self._failed_probe[1].refusal:
            return Blame.SERVER
        return Blame.RUN if setback.refusal else Blame.TASK

    async def _call(self, claim: Claim, brief: Brief, turns: list[Turn]) -> Completion | Setback:
        request = self._provider.request(brief, turns)
        body = _encode(request)
        prompt, output = len(body) + FRAMING_TOKENS, brief.max_output_tokens
        cost = rates_for(self._tariff, prompt).worst_cost(prompt, output)
        ask = Ask(claim.worker, self.name, prompt + output, cost, claim.worst_growth(turns, output))
        # Until more is known, as when the task is cancelled in mid-call, the call cost all that it could.
        usage = Usage(calls=1, tokens=ask.tokens, cost=cost, estimated=ask.tokens)
        await claim.reserve(ask)
        try:
            sent_at = time.monotonic()
            outcome = await self._send(body)
            if isinstance(outcome, Completion):
                self._proven_at = max(self._proven_at, sent_at)
                self.gate.answered(sent_at)
                usage = self._reported(outcome) or usage
                return outcome
            if not outcome.maybe_billed:
                usage = Usage()
        finally:
            claim.release(ask, usage)
        if outcome.blame is Blame.UNKNOWN and self._provider.adapt(brief, request, outcome.message):
            return await self._call(claim, brief, turns)
        return outcome

    async def _send(self, body: bytes) -> Completion | Setback:
        try:
            response = await self._connection.post(body)
        except aiohttp.ClientError as error:
            return setbacks.of_error(error)
        if response.status != 200:
            return setbacks.of_response(response, time.time())
        try:
            return self._provider.parse(response.body)
        except (ValueError, RecursionError) as error:
            start = response.body[:200].decode(errors="replace")
            return Setback(Blame.UNKNOWN, "MalformedReply", f"{error}: {start}", maybe_billed=True)

    def _reported(self, reply: Completion) -> Usage | None:
        if reply.input <= 0 or reply.output < (1 if reply.text else 0):
            return None
        cost = rates_for(self._tariff, reply.input).cost(
            reply.input, reply.output, reply.cached, reply.cache_write
        )
        return Usage(1, reply.input + reply.output, cost, reply.input, reply.cached, reply.output)
