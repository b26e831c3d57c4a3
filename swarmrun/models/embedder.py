"""Gathers the texts that an agent's tasks want embedded, and sends many of them in one request."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from swarmrun.common.concurrency import gather_to_the_end
from swarmrun.common.failures import TaskFailed
from swarmrun.models.attempt import CallingAttempt, LoggingAttempt
from swarmrun.models.client import ModelClient
from swarmrun.models.providers import Completion, RequestOptions
from swarmrun.models.shared_call import SharedCall
from swarmrun.prompts.messages import ChatMessage

Vector = list[float]
# Hugging Face's Text Embeddings Inference takes no more by default, and the other common servers take more.
MAX_TEXTS = 32
# A request reserves a token for each byte, so this keeps it well within a budget and a rate limit.
_MAX_CHARS = 64_000
# In a batch, a call's vectors are one line of the results. This many, of 4,096 numbers each, fit in a line.
_TEXTS_PER_CALL = 256
_GATHERING_SECONDS = 0.005
_OPTIONS = RequestOptions("", 1)


class _Member(NamedTuple):
    """One attempt's part of a request. Its future gets the vectors, or else the size of request to try."""

    attempt: CallingAttempt
    texts: Sequence[str]
    outcome: asyncio.Future[list[Vector] | int]


class Embedder:
    """Embeds texts for one worker's tasks on one model. The first task of a request makes the call."""

    def __init__(self, client: ModelClient) -> None:
        self._client = client
        # The requests that still take members, by the most texts that they may have.
        self._gathering: dict[int, list[_Member]] = {}

    async def embed(self, attempt: LoggingAttempt, texts: Sequence[str]) -> list[Vector]:
        """Returns a vector for each text."""
        if not all(text.strip() for text in texts):
            raise TaskFailed("InvalidInput", "an empty text cannot be embedded")
        # Under a token limit the list stays whole, since its parts would take each other's tokens.
        if len(texts) <= _TEXTS_PER_CALL or attempt.tokens_left is not None:
            return await self._embed_part(attempt, texts)
        parts = (texts[start : start + _TEXTS_PER_CALL] for start in range(0, len(texts), _TEXTS_PER_CALL))
        if self._client.defers(attempt):  # Side by side, the parts go in the same batch.
            ended = await gather_to_the_end(self._embed_part(attempt, part) for part in parts)
        else:  # One after the other, those that were paid for are in the log if a later one fails.
            ended = [await self._embed_part(attempt, part) for part in parts]
        return [vector for vectors in ended for vector in vectors]

    async def _embed_part(self, attempt: LoggingAttempt, texts: Sequence[str]) -> list[Vector]:
        """The texts are logged as one call, whatever requests they went in."""
        messages = [*map(ChatMessage.user, texts)]
        return (await self._client.once(attempt, _OPTIONS, messages, self._send)).vectors or []

    async def _send(
        self, attempt: CallingAttempt, _: RequestOptions, messages: list[ChatMessage]
    ) -> Completion:
        """Requests that fail are halved, so that a bad text fails alone."""
        texts = [message.text for message in messages]
        vectors: list[Vector] = []
        most = MAX_TEXTS
        while rest := texts[len(vectors) : len(vectors) + most]:
            while len(rest) > 1 and sum(map(len, rest)) > _MAX_CHARS:
                rest = rest[:-1]
            member = _Member(attempt, rest, asyncio.get_running_loop().create_future())
            if (members := self._gathering.get(most)) and _has_room(members, member, most):
                members.append(member)
                outcome = await attempt.follow(members[0].attempt, member.outcome)
            else:
                await self._lead([member], most)
                outcome = member.outcome.result()
            if isinstance(outcome, int):
                most = outcome
            else:
                vectors += outcome
        return Completion("", vectors=vectors)

    async def _lead(self, members: list[_Member], most: int) -> None:
        try:
            # An attempt with a token limit of its own cannot share a call.
            if members[0].attempt.tokens_left is None:
                await self._gather(members, most)
            await self._call([each for each in members if not each.outcome.done()])
        except TaskFailed:
            if (count := sum(len(each.texts) for each in members)) == 1:
                raise
            most = (count + 1) // 2
        finally:
            # The others try again too if the leader was cancelled or stopped.
            for member in members:
                if not member.outcome.done():
                    member.outcome.set_result(most)

    async def _gather(self, members: list[_Member], most: int) -> None:
        self._gathering[most] = members
        try:
            await asyncio.sleep(_GATHERING_SECONDS)
        finally:
            if self._gathering.get(most) is members:
                del self._gathering[most]

    async def _call(self, members: list[_Member]) -> None:
        messages = [ChatMessage.user(text) for member in members for text in member.texts]
        caller = members[0].attempt
        if len(members) > 1:
            caller = SharedCall([each.attempt for each in members], [_chars([each]) for each in members])
        vectors = (await self._client.send(caller, _OPTIONS, messages)).vectors or []
        if len(vectors) != len(messages):
            problem = f"the server gave {len(vectors)} vectors for {len(messages)} texts"
            raise TaskFailed("InvalidOutput", problem, retry=True)
        remaining = iter(vectors)
        for member in members:
            own = [next(remaining) for _ in member.texts]
            if not member.outcome.done():
                member.outcome.set_result(own)


def _has_room(members: list[_Member], new: _Member, most: int) -> bool:
    together = [*members, new]
    fits = sum(len(each.texts) for each in together) <= most and _chars(together) <= _MAX_CHARS
    return fits and new.attempt.tokens_left is None


def _chars(members: list[_Member]) -> int:
    return sum(len(text) for member in members for text in member.texts)
