"""The most that a call in a batch can cost, and what it did cost.

A batch holds its whole reservation for hours, so a loose bound would leave a small budget unused. The bounds
therefore narrow as replies show how long a worker's instructions and answers are.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

import msgspec
from msgspec import Raw, Struct

from swarmrun.blackboard.messages import Usage
from swarmrun.models.prices import Tariff, batch_tariff, rates_for
from swarmrun.models.providers import Completion
from swarmrun.models.usage import has_usage, priced
from swarmrun.outputs.deferrals import CallSize, DeferredCall
from swarmrun.spec import Model

_SHORTEST_LIMIT = 32
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Limit(Enum):
    """The output limit that calls are sent with. Each is tried only if the one before does not fit."""

    FULL = auto()
    SAFE = auto()
    """It leaves a wide margin over the replies so far, and is the full limit until there is one."""
    LIKELY = auto()
    """It may well cut a reply off, but the run would otherwise end with much of its budget left."""


class SizedCall(Struct, array_like=True, gc=False):
    """A call of a batch, with the output limit that it is sent with and what is reserved for it."""

    call: DeferredCall
    limit: int
    tokens: int
    cost: int
    growth: int

    @property
    def worst_usage(self) -> Usage:
        return Usage(1, self.tokens, self.cost, estimated=self.tokens, estimated_cost=self.cost)

    def with_limit(self, body: bytes) -> bytes:
        if self.limit == self.call.size.output_limit:
            return body
        fields = msgspec.json.decode(body, type=dict[str, Raw])
        return msgspec.json.encode(
            {**fields, **{name: self.limit for name in _LIMIT_FIELDS if name in fields}}
        )


@dataclass
class _Seen:
    """What the replies to one kind of request have shown."""

    smallest_prompt: int
    longest_reply: int = 0
    replies: int = 0


class CallSizer:
    """Sizes and prices the calls to one model."""

    def __init__(self, model: Model, tariff: Tariff) -> None:
        self._live, self._tariff = tariff, batch_tariff(model, tariff)
        self._seen: dict[str, _Seen] = {}
        # This is the most that a call has been billed, as a multiple of its bound.
        self._excess = 1.0

    @property
    def has_seen_reply(self) -> bool:
        return bool(self._seen)

    def sized(self, call: DeferredCall, *, choice: Limit, unseen: int) -> SizedCall:
        """`unseen` is what the server is taken to add to a call, until a reply has shown what it adds."""
        size, limit = call.size, call.size.output_limit
        if choice is not Limit.FULL and size.may_shorten:
            limit = min(limit, max(_SHORTEST_LIMIT, self._lowered(size, choice)))
        tokens, cost = (math.ceil(self._excess * each) for each in self._bound(size, limit, unseen))
        return SizedCall(call, limit, tokens, cost, size.growth * limit // size.output_limit)

    def usage(self, sized: SizedCall, reply: Completion) -> Usage:
        """Prices a reply, and learns from it."""
        if not has_usage(reply):
            return sized.worst_usage
        size, usage = sized.call.size, priced(self._tariff, reply, math.inf)
        # With what the cache saved, this adds up to the price of a plain call.
        live = priced(self._live, reply, math.inf)
        usage.batch_saving = max(0, live.cost + live.cache_saving - usage.cost - usage.cache_saving)
        usage.cost += rates_for(self._tariff, reply.input).audio_cost(min(size.audio, reply.input))
        seen = self._seen.setdefault(size.kind, _Seen(reply.input))
        seen.smallest_prompt = min(seen.smallest_prompt, reply.input)
        seen.longest_reply, seen.replies = max(seen.longest_reply, reply.output), seen.replies + 1
        tokens, cost = self._bound(size, sized.limit)
        self._excess = max(self._excess, usage.tokens / tokens, usage.cost / max(1, cost))
        return usage

    def _lowered(self, size: CallSize, choice: Limit) -> int:
        seen = self._seen.get(size.kind)
        if choice is Limit.LIKELY:
            return 2 * seen.longest_reply if seen else size.output_limit // 8
        return math.ceil(seen.longest_reply * (2 + 30 / seen.replies)) if seen else size.output_limit

    def _bound(self, size: CallSize, limit: int, unseen: int = 0) -> tuple[int, int]:
        # All but the messages is the same within a kind, so it takes no more than the smallest whole prompt.
        if seen := self._seen.get(size.kind):
            prompt = seen.smallest_prompt + size.messages
        else:
            prompt = size.prompt + min((each.smallest_prompt for each in self._seen.values()), default=unseen)
        rates = rates_for(self._tariff, prompt)
        return prompt + limit, rates.worst_cost(prompt, limit) + rates.audio_cost(size.audio)
