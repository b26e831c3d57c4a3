"""The base class of the providers, and the types that go into and come out of a call."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from swarmrun.common.hashing import digest
from swarmrun.models.providers.shared.cache_marks import MarkStyle, mark_style
from swarmrun.models.providers.shared.logprobs import TokenLogprob
from swarmrun.models.providers.shared.media_tokens import media_tokens
from swarmrun.models.providers.shared.structured_output import OutputFormat, StructuredOutput
from swarmrun.models.providers.shared.tool_schemas import accepted
from swarmrun.prompts.messages import (
    AudioPart,
    ChatMessage,
    NativeTurn,
    TextPart,
    ToolCall,
    ToolDefinition,
    ToolResult,
    ToolTurn,
)
from swarmrun.spec import Model

_MOST_TOKENS = 10**9
USE_MAX_OUTPUT_TOKENS = "set the worker's maxOutputTokens"


@dataclass(frozen=True, eq=False)
class RequestOptions:
    """The part of a request that is the same for all of a worker's tasks."""

    system: str
    max_output_tokens: int
    schema: dict[str, Any] | None = None
    params: dict[str, Any] | None = None
    """Fields of the request's body, in place of those in the model's params."""
    logprobs: bool = False
    reasoning: bool = False
    """Whether to ask for the model's reasoning, where an API gives it only on request."""
    sample: int | None = None
    """Which of a row's samples the call is for, from 1."""
    tools: tuple[ToolDefinition, ...] = ()
    must_answer: bool = False
    """Whether the tools are only there to explain earlier turns, and may not be called."""


class Completion(Struct, omit_defaults=True, gc=False):
    """A model's reply and the tokens that it used, in the same form for every provider."""

    text: str
    problem: str | None = None
    """Truncated, Refused, Filtered or Interrupted, if the model did not finish an answer."""
    input: int = 0
    """Prompt tokens, cached ones included, or 0 if the server did not say."""
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    interrupted_by: str | None = None
    """The server's own stop reason, if the reply is Interrupted."""
    warning: str | None = None
    """A warning for the task's record, if the server was not enforcing the schema."""
    service: str | None = None
    """The service tier or the region that the server says it used, which may change the price."""
    dollars: float = 0
    """What the server says that the call cost, or 0."""
    reasoning_tokens: int = 0
    """The part of the output that was reasoning, or 0 if the server did not say."""
    reasoning: str | None = None
    """The reasoning, or a summary of it, if the server gave it apart from the text."""
    logprobs: list[TokenLogprob] | None = None
    vectors: list[list[float]] | None = None
    """From a model that gives embeddings, the vector of each message."""
    is_from_batch: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    native: NativeTurn | None = None
    """If it calls tools, the turn to send back with their results."""

    def __post_init__(self) -> None:
        # Impossible counts are dropped, and the call is then charged all that it reserved.
        parts_fit = self.cached >= 0 and 0 <= self.cache_write <= self.input - self.cached
        if not (parts_fit and self.input < _MOST_TOKENS and 0 <= self.output < _MOST_TOKENS):
            self.input = self.output = self.cached = self.cache_write = 0
        if not 0 <= self.reasoning_tokens <= self.output:
            self.reasoning_tokens = 0


class Provider(ABC):
    """Builds the requests of one model API, and parses its replies."""

    DEFAULT_URL: ClassVar[str | None] = None
    """The API's own address. Without one, a manifest has to give baseURL."""
    EMBEDS: ClassVar[bool] = False
    """Whether its replies are vectors, and not text."""
    HAS_LOGPROBS: ClassVar[bool] = False
    OWNED_PARAMS: ClassVar[Mapping[str, str]] = {
        "n": "one call gives one answer",
        "best_of": "one call gives one answer",
        "stream": "replies are not streamed",
        "model": "set model",
        "messages": "set the worker's prompt",
        "system": "set the worker's instructions",
    }
    """The fields that a manifest's params may not set, each with advice for the user.

    Each would let a call spend more than it reserved, or replace the prompt that marks the input as data.
    A subclass adds its API's own, above all the output limit.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.base_url = model.address.rstrip("/")
        self._structured: WeakKeyDictionary[RequestOptions, StructuredOutput] = WeakKeyDictionary()
        self._definitions: WeakKeyDictionary[RequestOptions, list[Raw]] = WeakKeyDictionary()
        self.marks: MarkStyle | None = mark_style(model)
        """How to mark what the provider is to cache, if it takes marks and has not rejected them."""
        self._source = f"{model.provider} {model.model}"

    @property
    @abstractmethod
    def url(self) -> str: ...

    def headers(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def request(
        self,
        options: RequestOptions,
        messages: list[ChatMessage],
        output_format: Raw | None,
        output_limit: int,
    ) -> dict[str, Any]:
        """The request's body. The format is what `next_format` gave.

        The budget has reserved only `output_limit` tokens for the reply, so the body must ask for no more.
        """

    def params(self, options: RequestOptions) -> dict[str, Any]:
        """The model's params, with the call's own in their place."""
        params = self.model.params | options.params if options.params else self.model.params
        if options.sample and isinstance(params.get("seed"), int):
            # With one seed, all of a row's samples would be the same.
            return params | {"seed": params["seed"] + options.sample - 1}
        return params

    def prompt_bound(self, messages: list[ChatMessage], body: bytes) -> int:
        """The most tokens that the prompt in this encoded request can take, besides what the server adds."""
        # A token of text is at least one byte long.
        bound = len(body)
        for message in messages:
            for part in message.parts:
                if not isinstance(part, TextPart):
                    as_base64 = len(part.content) * 4 // 3
                    bound += media_tokens(self.model.model, part).most - as_base64
        return bound

    def audio_bound(self, messages: list[ChatMessage]) -> int:
        """The most tokens that the recordings in these messages can take."""
        parts = (part for message in messages for part in message.parts if isinstance(part, AudioPart))
        return sum(media_tokens(self.model.model, part).most for part in parts)

    @abstractmethod
    def parse(self, body: bytes) -> Completion:
        """Raises ValueError if the body is not a reply of this API."""

    def adapt(self, options: RequestOptions, request: dict[str, Any], error_message: str) -> bool:
        """Whether the server rejected an optional part of the request, which the next request will lack."""
        if (style := mark_style(self.model)) and style.is_rejected(request, error_message):
            self.marks = None
            return True
        structured = self._structured.get(options)
        return structured is not None and structured.rejected(self._format_in(request), error_message)

    def answered(self, options: RequestOptions, request: dict[str, Any], reply: Completion) -> None:
        """Notes that the server took the request, and gives the reply any warning that is due."""
        if options.schema and (structured := self._structured.get(options)):
            reply.warning = structured.answered(self._format_in(request))

    def next_format(self, options: RequestOptions) -> Raw | None:
        """How the next call asks for structured output. Call it once for each call to the model."""
        if not options.schema:
            return None
        if not (structured := self._structured.get(options)):
            structured = self._structured[options] = StructuredOutput(self._formats(options.schema))
        return structured.next_format()

    def _offer_tools(self, options: RequestOptions, request: dict[str, Any], no_tool: object) -> None:
        """Adds the tools to any that the server runs itself. `no_tool` is the choice that forbids a call."""
        if not (definitions := self._definitions.get(options)):
            tools = (replace(each, parameters=accepted(each.parameters)) for each in options.tools)
            definitions = [Raw(msgspec.json.encode(self._definition(each))) for each in tools]
            self._definitions[options] = definitions
        request["tools"] = [*request.get("tools", ()), *definitions]
        if options.must_answer:
            request["tool_choice"] = no_tool

    def _definition(self, tool: ToolDefinition) -> dict[str, Any]:
        raise NotImplementedError(f"the provider {self.model.provider} cannot offer tools")

    def _native(self, items: Iterable[Any]) -> NativeTurn:
        return NativeTurn(self._source, tuple(msgspec.json.encode(each).decode() for each in items))

    def _encode_turn(
        self, turn: ToolTurn, rebuild: Callable[[ToolTurn], list[Any]]
    ) -> tuple[list[Any], tuple[ToolResult, ...]]:
        """Returns the model's part of a turn as items of a request, and the results that answer its calls.

        This model's own turn goes back as it came. Another model's goes through `rebuild`, without its
        signatures and with new ids for its calls, since the server may reject both.
        """
        if turn.native and turn.native.source == self._source:
            return [*map(Raw, turn.native.items)], turn.results
        # Every API takes nine letters and digits, and Mistral's takes nothing else.
        ids = [digest([turn.follows, number, each.id])[:9] for number, each in enumerate(turn.calls)]
        calls = tuple(replace(each, id=new) for each, new in zip(turn.calls, ids, strict=True))
        results = tuple(replace(each, call_id=new) for each, new in zip(turn.results, ids, strict=True))
        return rebuild(replace(turn, calls=calls)), results

    @abstractmethod
    def _formats(self, schema: dict[str, Any]) -> list[OutputFormat]:
        """This API's ways to ask for the schema, strongest first."""

    @abstractmethod
    def _format_in(self, request: dict[str, Any]) -> Any:
        """The format that the request asks for, or None."""
