"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from swarmrun.common.failures import TaskFailed
from swarmrun.common.text import as_text
from swarmrun.models.providers.shared import schemas
from swarmrun.models.providers.shared.cache_marks import SYSTEM, MarkedMessages
from swarmrun.models.providers.shared.provider import (
    USE_MAX_OUTPUT_TOKENS,
    Completion,
    Provider,
    RequestOptions,
)
from swarmrun.models.providers.shared.stop_reasons import problem_of
from swarmrun.models.providers.shared.structured_output import OutputFormat
from swarmrun.prompts.messages import (
    AudioPart,
    ChatMessage,
    ImagePart,
    Part,
    ToolCall,
    ToolDefinition,
    ToolResult,
    ToolTurn,
)
from swarmrun.spec import Model

API_VERSION = "2026-10-21"


class _Block(Struct, gc=False):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None


class _ThinkingDetails(Struct, gc=False):
    thinking_tokens: int | None = None


class _MessagesUsage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    inference_geo: str | None = None
    output_tokens_details: _ThinkingDetails | None = None


class _MessagesResponse(Struct, gc=False):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _MessagesUsage | None = None


class _WholeContent(Struct, gc=False):
    content: list[dict[str, Any]]


_decode = msgspec.json.Decoder(_MessagesResponse, strict=False).decode
_decode_whole = msgspec.json.Decoder(_WholeContent).decode


class Anthropic(Provider):
    """The provider for any server with the Messages API."""

    DEFAULT_URL = "https://api.anthropic.com"
    # A gateway in front of this API may also obey OpenAI's name for the output limit.
    OWNED_PARAMS: ClassVar[Mapping[str, str]] = {
        **Provider.OWNED_PARAMS,
        "max_tokens": USE_MAX_OUTPUT_TOKENS,
        "max_completion_tokens": USE_MAX_OUTPUT_TOKENS,
    }

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        # Vertex takes the model's name in the address, and the API's version in the body.
        self._is_vertex = self.base_url.endswith("/publishers/anthropic")
        self._head = {"anthropic_version": API_VERSION} if self._is_vertex else {"model": model.model}

    @property
    def url(self) -> str:
        if self._is_vertex:
            return f"{self.base_url}/models/{quote(self.model.model, safe='@')}:rawPredict"
        return self.base_url.removesuffix("/v1") + "/v1/messages"

    def headers(self) -> dict[str, str]:
        return {"anthropic-version": API_VERSION}

    def request(
        self,
        options: RequestOptions,
        messages: list[ChatMessage],
        output_format: Raw | None,
        output_limit: int,
    ) -> dict[str, Any]:
        request: dict[str, Any] = self.params(options) | {
            **self._head,
            **({"system": options.system} if options.system else {}),
            "messages": self._messages(messages),
            "max_tokens": output_limit,
        }
        if options.tools:
            self._offer_tools(options, request, {"type": "none"})
        if output_format:
            request["output_config"] = {"format": output_format} | request.get("output_config", {})
        if type(messages) is MarkedMessages and self.marks:
            for place in messages.places:
                if place != SYSTEM:
                    self.marks.mark(request["messages"][place.turn], "content", place.part)
                elif options.system:
                    self.marks.mark(request, "system")
        return request

    def parse(self, body: bytes) -> Completion:
        response = _decode(body)
        usage = response.usage or _MessagesUsage()
        cached, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        problem = problem_of(response.stop_reason)
        details = usage.output_tokens_details
        reply = Completion(
            "".join(block.text for block in response.content if block.type == "text"),
            problem,
            (usage.input_tokens or 0) + cached + written,
            usage.output_tokens or 0,
            cached,
            written,
            interrupted_by=response.stop_reason if problem == "Interrupted" else None,
            service=usage.inference_geo,
            reasoning_tokens=(details and details.thinking_tokens) or 0,
            reasoning="\n\n".join(block.thinking for block in response.content if block.thinking) or None,
        )
        if calls := [block for block in response.content if block.type == "tool_use"]:
            reply.tool_calls = tuple(
                ToolCall(each.id, each.name, as_text(each.input or {})) for each in calls
            )
            # The API rejects an empty text, although it sometimes gives one.
            blocks = [each for each in _decode_whole(body).content if each.get("text") != ""]
            reply.native = self._native([{"role": "assistant", "content": blocks}])
        return reply

    def _messages(self, messages: list[ChatMessage]) -> list[Any]:
        encoded: list[Any] = []
        for message in messages:
            if type(message) is ToolTurn:
                said, results = self._encode_turn(message, _rebuilt)
                encoded += [*said, _results(results)]
            else:
                encoded.append({"role": message.role, "content": message.content(_encoded)})
        return encoded

    def _definition(self, tool: ToolDefinition) -> dict[str, Any]:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def _formats(self, schema: dict[str, Any]) -> list[OutputFormat]:
        try:
            return [
                OutputFormat.of(
                    {"type": "json_schema", "schema": schemas.enforceable(schema, schemas.ANTHROPIC)}
                )
            ]
        except schemas.Unenforceable as error:
            return [OutputFormat.of(None, f"the schema {error}")]

    def _format_in(self, request: dict[str, Any]) -> Any:
        return request.get("output_config", {}).get("format")


def _rebuilt(turn: ToolTurn) -> list[dict[str, Any]]:
    said = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
    calls = [
        {"type": "tool_use", "id": each.id, "name": each.name, "input": each.decoded() or {}}
        for each in turn.calls
    ]
    return [{"role": "assistant", "content": [*said, *calls]}]


def _results(results: tuple[ToolResult, ...]) -> dict[str, Any]:
    blocks = [
        {"type": "tool_result", "tool_use_id": each.call_id, "content": each.text, "is_error": each.is_error}
        for each in results
    ]
    return {"role": "user", "content": blocks}


def _encoded(part: Part) -> dict[str, Any]:
    if isinstance(part, ImagePart):
        source = {"type": "base64", "media_type": part.media_type, "data": part.content}
        return {"type": "image", "source": source}
    if isinstance(part, AudioPart):
        raise TaskFailed("InvalidAttachment", "the Messages API takes no audio; use the provider openai")
    return {"type": "text", "text": part.text}


PROVIDER = Anthropic
