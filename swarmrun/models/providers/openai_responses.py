"""OpenAI's Responses API."""

from collections.abc import Mapping
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct

from swarmrun.common.failures import TaskFailed
from swarmrun.models.providers.shared.cache_marks import (
    EXPLICIT_MODE,
    SYSTEM,
    MarkedMessages,
    MarkStyle,
    Place,
)
from swarmrun.models.providers.shared.function_calls import read_call, written
from swarmrun.models.providers.shared.logprobs import read_logprobs
from swarmrun.models.providers.shared.openai_apis import (
    InputDetails,
    OutputDetails,
    UsageWithCost,
    endpoint,
    schema_formats,
)
from swarmrun.models.providers.shared.provider import (
    USE_MAX_OUTPUT_TOKENS,
    Completion,
    Provider,
    RequestOptions,
)
from swarmrun.models.providers.shared.stop_reasons import problem_of
from swarmrun.models.providers.shared.structured_output import OutputFormat
from swarmrun.prompts.messages import AudioPart, ChatMessage, ImagePart, Part, ToolDefinition, ToolTurn

_LOGPROBS = "message.output_text.logprobs"
_NO_STORED_CONTEXT = "the budget cannot reserve for a prompt that the server keeps"


class _ContentPart(Struct, gc=False):
    type: str = ""
    text: str = ""
    refusal: str = ""
    logprobs: list[Any] | None = None


class _OutputItem(Struct, gc=False):
    type: str
    content: list[_ContentPart] | None = None
    phase: str | None = None
    summary: list[_ContentPart] | None = None


class _ResponsesUsage(UsageWithCost, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    input_tokens_details: InputDetails | None = None
    output_tokens_details: OutputDetails | None = None


class _IncompleteDetails(Struct, gc=False):
    reason: str | None = None


class _ResponsesReply(Struct, gc=False):
    output: list[_OutputItem]
    status: str | None = None
    incomplete_details: _IncompleteDetails | None = None
    usage: _ResponsesUsage | None = None
    service_tier: Any = None
    error: Any = None


class _WholeOutput(Struct, gc=False):
    output: list[dict[str, Any]]


_decode = msgspec.json.Decoder(_ResponsesReply, strict=False).decode
_decode_whole = msgspec.json.Decoder(_WholeOutput).decode


class OpenAIResponses(Provider):
    """The provider for any server with the Responses API. It asks the server to store nothing."""

    DEFAULT_URL = "https://api.openai.com/v1"
    HAS_LOGPROBS = True
    OWNED_PARAMS: ClassVar[Mapping[str, str]] = {
        **Provider.OWNED_PARAMS,
        **dict.fromkeys(("max_output_tokens", "max_tokens", "max_completion_tokens"), USE_MAX_OUTPUT_TOKENS),
        **dict.fromkeys(("previous_response_id", "conversation", "prompt"), _NO_STORED_CONTEXT),
        "input": "set the worker's prompt",
        "instructions": "set the worker's instructions",
        "background": "a call waits for its reply",
        "truncation": "the server would drop a part of a long prompt without saying so",
    }

    @property
    def url(self) -> str:
        return endpoint(self.base_url, "responses")

    def request(
        self,
        options: RequestOptions,
        messages: list[ChatMessage],
        output_format: Raw | None,
        output_limit: int,
    ) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self.model.model,
            **({"instructions": options.system} if options.system else {}),
            "input": self._input(messages),
            "max_output_tokens": output_limit,
            "store": False,
        } | self.params(options)
        if options.tools:
            self._offer_tools(options, request, "none")
        if options.logprobs:
            request["include"] = list(dict.fromkeys([*request.get("include", ()), _LOGPROBS]))
        if options.reasoning:
            request["reasoning"] = {"summary": "auto"} | request.get("reasoning", {})
        if output_format:
            request["text"] = {"format": output_format} | request.get("text", {})
        if type(messages) is MarkedMessages and self.marks:
            request = EXPLICIT_MODE | request
            _mark(request, self.marks, messages.places)
        return request

    def parse(self, body: bytes) -> Completion:
        response = _decode(body)
        if response.error and not response.output:
            raise ValueError(f"the server reports an error, {response.error}")
        # Commentary is what a model says on its way to the answer.
        answers = (item for item in response.output if item.type == "message" and item.phase != "commentary")
        parts = [part for item in answers for part in item.content or ()]
        refusal = "".join(part.refusal for part in parts)
        usage = response.usage or _ResponsesUsage()
        prompt, details = usage.input_tokens or 0, usage.input_tokens_details or InputDetails()
        stop = _stop_reason(response)
        problem = problem_of(stop)
        # OpenAI gives a summary of the reasoning, and open models give all of it.
        thoughts = (
            item.content or item.summary or () for item in response.output if item.type == "reasoning"
        )
        logprobs = [token for part in parts for token in part.logprobs or ()]
        reply = Completion(
            refusal or "".join(part.text for part in parts if part.type == "output_text"),
            "Refused" if refusal else problem,
            prompt,
            # Some servers count reasoning only in the total.
            max(usage.output_tokens or 0, (usage.total_tokens or 0) - prompt),
            details.cached_tokens or 0,
            details.cache_write_tokens or 0,
            interrupted_by=stop if problem == "Interrupted" else None,
            service=response.service_tier if isinstance(response.service_tier, str) else None,
            dollars=usage.dollars(),
            reasoning_tokens=(usage.output_tokens_details or OutputDetails()).reasoning_tokens or 0,
            reasoning="\n\n".join(part.text for thought in thoughts for part in thought) or None,
            logprobs=read_logprobs(logprobs) if logprobs else None,
        )
        if any(item.type == "function_call" for item in response.output):
            items = _decode_whole(body).output
            calls = (item for item in items if item["type"] == "function_call")
            reply.tool_calls = tuple(read_call(str(each.get("call_id")), each) for each in calls)
            reply.native = self._native(items)
        return reply

    def answered(self, options: RequestOptions, request: dict[str, Any], reply: Completion) -> None:
        super().answered(options, request, reply)
        # llama.cpp calls a reply completed even if the limit cut it off.
        if not reply.problem and reply.output == request["max_output_tokens"]:
            reply.problem = "Truncated"

    def _input(self, messages: list[ChatMessage]) -> list[Any]:
        items: list[Any] = []
        for message in messages:
            if type(message) is ToolTurn:
                said, results = self._encode_turn(message, _rebuilt)
                items += said
                for each in results:
                    items.append(
                        {"type": "function_call_output", "call_id": each.call_id, "output": each.text}
                    )
            else:
                items.append(_message(message))
        return items

    def _definition(self, tool: ToolDefinition) -> dict[str, Any]:
        # This API is strict unless told otherwise, and then makes every optional parameter a required one.
        return {"type": "function", **msgspec.structs.asdict(tool), "strict": False}

    def _formats(self, schema: dict[str, Any]) -> list[OutputFormat]:
        return schema_formats(schema, lambda named: {"type": "json_schema"} | named)

    def _format_in(self, request: dict[str, Any]) -> Any:
        return request.get("text", {}).get("format")


def _mark(request: dict[str, Any], style: MarkStyle, places: list[Place]) -> None:
    """Neither `instructions` nor the model's own text can be marked, so the marks go on input messages."""
    items = request["input"]
    for place in (each for each in places if each != SYSTEM):
        if "output" in (item := items[place.turn]):
            style.mark(item, "output")
        elif item["role"] == "user":
            style.mark(item, "content", place.part)
        elif place.turn and (question := items[place.turn - 1])["role"] == "user":
            style.mark(question, "content")
    if instructions := request.pop("instructions", None):
        items.insert(0, {"type": "message", "role": "system", "content": instructions})
        if SYSTEM in places:
            style.mark(items[0], "content")


def _message(message: ChatMessage) -> dict[str, Any]:
    content = message.text if message.role == "assistant" else message.content(_encoded)
    return {"type": "message", "role": message.role, "content": content}


def _rebuilt(turn: ToolTurn) -> list[dict[str, Any]]:
    calls = [{"type": "function_call", "call_id": each.id, **written(each)} for each in turn.calls]
    return [_message(turn), *calls] if turn.text else calls


def _encoded(part: Part) -> dict[str, Any]:
    if isinstance(part, ImagePart):
        return {"type": "input_image", "image_url": part.data_url, "detail": "auto"}
    if isinstance(part, AudioPart):
        raise TaskFailed("InvalidAttachment", "the Responses API takes no audio; use the provider openai")
    return {"type": "input_text", "text": part.text}


def _stop_reason(response: _ResponsesReply) -> str | None:
    if response.incomplete_details and response.incomplete_details.reason:
        return response.incomplete_details.reason
    return response.status


PROVIDER = OpenAIResponses
