"""What a model API has to provide. A provider only translates; it does no I/O."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from swarmrun.spec import Model

Turn = dict[str, str]
_MOST_TOKENS = 10**9


@dataclass(frozen=True, eq=False)
class Brief:
    """The part of a request that is the same for all of a worker's tasks."""

    system: str
    max_output_tokens: int
    schema: dict[str, Any] | None = None


class Completion(Struct, gc=False):
    text: str
    problem: str | None = None
    """Truncated, Refused, Filtered or Interrupted, if the model did not finish an answer."""
    input: int = 0
    """Prompt tokens, cached ones included, or 0 if the server did not say."""
    output: int = 0
    cached: int = 0
    cache_write: int = 0

    def __post_init__(self) -> None:
        # Counts that cannot be true are as good as none, and the call is then charged in full.
        parts_fit = self.cached >= 0 and 0 <= self.cache_write <= self.input - self.cached
        if not (parts_fit and self.input < _MOST_TOKENS and 0 <= self.output < _MOST_TOKENS):
            self.input = self.output = self.cached = self.cache_write = 0


class Provider(ABC):
    def __init__(self, model: Model) -> None:
        self.model = model
        self.base_url = model.address.rstrip("/")

    @property
    @abstractmethod
    def url(self) -> str: ...

    def headers(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def request(self, brief: Brief, turns: list[Turn]) -> dict[str, Any]: ...

    @abstractmethod
    def parse(self, body: bytes) -> Completion:
        """Raises ValueError if the body is not a reply of this API."""

    @abstractmethod
    def adapt(self, brief: Brief, request: dict[str, Any], complaint: str) -> bool:
        """If the server rejected an optional part of the request, leave it out from now on and say so."""


def limited(request: dict[str, Any], output_tokens: int) -> dict[str, Any]:
    """The request with another limit on its reply."""
    return request | dict.fromkeys(request.keys() & {"max_tokens", "max_completion_tokens"}, output_tokens)


ABOUT_THE_SCHEMA = re.compile(r"response.format|output.(config|format)|schema|grammar|guided", re.IGNORECASE)
