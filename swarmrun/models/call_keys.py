"""Hashes a request, so that the call log can tell when it has the reply already."""

import dataclasses
from hashlib import sha256
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct

from swarmrun.models.providers import RequestOptions
from swarmrun.outputs.calls import WantedCall
from swarmrun.prompts.messages import ChatMessage, ToolTurn

_encode = msgspec.json.Encoder().encode


class RequestHasher:
    """Covers all that decides a reply. The output limit is left out, since most replies end before it."""

    def __init__(self, model_identity: object) -> None:
        self._model = msgspec.json.encode(model_identity, order="sorted")
        self._prefixes: WeakKeyDictionary[RequestOptions, bytes] = WeakKeyDictionary()

    def hash(self, options: RequestOptions, messages: list[ChatMessage]) -> bytes:
        if not (prefix := self._prefixes.get(options)):
            # Without the defaults, an option that a later release adds leaves the hash as it is.
            settings = {
                field.name: value
                for field in dataclasses.fields(options)
                if field.name != "max_output_tokens"
                and (value := getattr(options, field.name)) != field.default
            }
            prefix = self._prefixes[options] = sha256(self._model + _encode(settings)).digest()
        return sha256(prefix + _encode(_unhashed(messages))).digest()


def conversation_hash(messages: list[ChatMessage]) -> str:
    """What the next ToolTurn has in `follows`."""
    return sha256(_encode(_unhashed(messages))).hexdigest()[:32]


def _unhashed(messages: list[ChatMessage]) -> list[ChatMessage]:
    """The latest turn with tools has the hash of those before it, so the work is linear in their number."""
    for index in range(len(messages) - 1, 0, -1):
        if type(messages[index]) is ToolTurn:
            return messages[index:]
    return messages


class Request(Struct, gc=False):
    """One call of a task. It is hashed when the call log first needs its key."""

    hasher: RequestHasher
    options: RequestOptions
    messages: list[ChatMessage]
    named: WantedCall | None = None
