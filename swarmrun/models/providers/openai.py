"""OpenAI's Chat Completions, as OpenAI, vLLM, Ollama and most gateways speak it."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct

from swarmrun.common.urls import host_of
from swarmrun.models.providers.shared.cache_marks import END, EXPLICIT_MODE, SYSTEM, MarkedMessages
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
from swarmrun.spec import Model

_UNSUPPORTED = re.compile(
    r"unsupported|not support|unrecogni|unknown|unexpected|not permitted|not allowed|same time|both",
    re.IGNORECASE,
)
# Gemini 3 refuses a turn whose first call has no signature. Google documents this one for another model's.
_NOT_GEMINIS_OWN = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class _Part(Struct, gc=False):
    type: str = ""
    text: str = ""


class _Call(Struct, gc=False):
    function: dict[str, Any] | None = None


class _Message(Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    # Servers have two names for the reasoning.
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(Struct, gc=False):
    message: _Message
    finish_reason: str | None = None
    logprobs: Any = None


class _ChatUsage(UsageWithCost, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: InputDetails | None = None
    completion_tokens_details: OutputDetails | None = None


class _ChatResponse(Struct, gc=False):
    choices: list[_Choice]
    usage: _ChatUsage | None = None
    service_tier: Any = None


class _WholeChoice(Struct, gc=False):
    message: dict[str, Any]


class _WholeChoices(Struct, gc=False):
    choices: list[_WholeChoice]


_decode = msgspec.json.Decoder(_ChatResponse, strict=False).decode
_decode_whole = msgspec.json.Decoder(_WholeChoices).decode


class OpenAI(Provider):
    """The provider for any server with Chat Completions."""

    DEFAULT_URL = "https://api.openai.com/v1"
    HAS_LOGPROBS = True
    OWNED_PARAMS: ClassVar[Mapping[str, str]] = {
        **Provider.OWNED_PARAMS,
        "max_tokens": USE_MAX_OUTPUT_TOKENS,
        "max_completion_tokens": USE_MAX_OUTPUT_TOKENS,
    }

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        # Other servers know either name for the limit and may ignore the other, so they are sent both.
        self._limit_names = ["max_completion_tokens"]
        if self.base_url != self.DEFAULT_URL:
            self._limit_names.append("max_tokens")
        self._is_gemini = host_of(self.base_url).endswith(".googleapis.com") and "gemini" in model.model

    @property
    def url(self) -> str:
        return endpoint(self.base_url, "chat/completions")

    def request(
        self,
        options: RequestOptions,
        messages: list[ChatMessage],
        output_format: Raw | None,
        output_limit: int,
    ) -> dict[str, Any]:
        chat: list[dict[str, Any]] = [{"role": "system", "content": options.system}] if options.system else []
        for message in messages:
            if type(message) is ToolTurn:
                said, results = self._encode_turn(message, self._rebuilt)
                chat += said
                for each in results:
                    chat.append({"role": "tool", "tool_call_id": each.call_id, "content": each.text})
            else:
                chat.append({"role": message.role, "content": message.content(_encoded)})
        request: dict[str, Any] = {"model": self.model.model, "messages": chat}
        for name in self._limit_names:
            request[name] = output_limit
        if output_format:
            request["response_format"] = output_format
        if options.logprobs:
            request["logprobs"] = True
        request |= self.params(options)
        if options.tools:
            self._offer_tools(options, request, "none")
        if type(messages) is MarkedMessages and self.marks:
            request = EXPLICIT_MODE | request
            for place in messages.places:
                if place != SYSTEM:
                    turn = -1 if place == END else place.turn + bool(options.system)
                    self.marks.mark(chat[turn], "content", place.part)
                elif options.system:
                    self.marks.mark(chat[0], "content")
        return request

    def parse(self, body: bytes) -> Completion:
        response = _decode(body)
        if not response.choices:
            raise ValueError("the reply has no choices")
        choice, usage = response.choices[0], response.usage or _ChatUsage()
        text = choice.message.content or ""
        if isinstance(text, list):
            text = "".join(part.text for part in text if part.type == "text")
        refusal, details = choice.message.refusal, usage.prompt_tokens_details or InputDetails()
        prompt = usage.prompt_tokens or 0
        problem = problem_of(choice.finish_reason)
        # Some servers count reasoning only in the total.
        visible = usage.completion_tokens or 0
        output = max(visible, (usage.total_tokens or 0) - prompt)
        counted = usage.completion_tokens_details and usage.completion_tokens_details.reasoning_tokens
        reasoning, logprobs = choice.message.reasoning_content or choice.message.reasoning, choice.logprobs
        reply = Completion(
            refusal or text,
            "Refused" if refusal else problem,
            prompt,
            output,
            details.cached_tokens or 0,
            details.cache_write_tokens or 0,
            interrupted_by=choice.finish_reason if problem == "Interrupted" else None,
            service=response.service_tier if isinstance(response.service_tier, str) else None,
            dollars=usage.dollars(),
            reasoning_tokens=counted or (output - visible if visible else 0),
            reasoning=reasoning if isinstance(reasoning, str) else None,
            logprobs=read_logprobs(logprobs.get("content")) if isinstance(logprobs, dict) else None,
        )
        if choice.message.tool_calls:
            self._read_tool_calls(_decode_whole(body).choices[0].message, reply)
        return reply

    def _read_tool_calls(self, message: dict[str, Any], reply: Completion) -> None:
        for number, each in enumerate(message["tool_calls"]):
            # Some servers leave out the id, although a result has to name one.
            each["id"], each["function"] = str(each.get("id") or f"call_{number}"), each.get("function") or {}
            reply.tool_calls += (read_call(each["id"], each["function"]),)
        # Strict servers reject the empty fields of their own replies, such as `annotations`.
        filled = {name: value for name, value in message.items() if value}
        if message.get("reasoning_content") == "":  # DeepSeek refuses a turn that comes back without it.
            filled["reasoning_content"] = ""
        reply.native = self._native([{"role": "assistant", "content": None} | filled])

    def _rebuilt(self, turn: ToolTurn) -> list[dict[str, Any]]:
        calls = [{"id": each.id, "type": "function", "function": written(each)} for each in turn.calls]
        if self._is_gemini:
            calls[0]["extra_content"] = _NOT_GEMINIS_OWN
        return [{"role": "assistant", "content": turn.text or None, "tool_calls": calls}]

    def _definition(self, tool: ToolDefinition) -> dict[str, Any]:
        return {"type": "function", "function": msgspec.structs.asdict(tool)}

    def adapt(self, options: RequestOptions, request: dict[str, Any], error_message: str) -> bool:
        # The limit that the error names first is the one that it objects to.
        named = re.search(r"max_(completion_)?tokens", error_message)
        sent_both = "max_tokens" in request and "max_completion_tokens" in request
        if named and sent_both and _UNSUPPORTED.search(error_message):
            self._limit_names = ["max_tokens" if named[1] else "max_completion_tokens"]
            return True
        return super().adapt(options, request, error_message)

    def _formats(self, schema: dict[str, Any]) -> list[OutputFormat]:
        return schema_formats(schema, lambda named: {"type": "json_schema", "json_schema": named})

    def _format_in(self, request: dict[str, Any]) -> Any:
        return request.get("response_format")


def _encoded(part: Part) -> dict[str, Any]:
    if isinstance(part, ImagePart):
        return {"type": "image_url", "image_url": {"url": part.data_url}}
    if isinstance(part, AudioPart):
        audio = {"data": part.content, "format": part.media_type.removeprefix("audio/")}
        return {"type": "input_audio", "input_audio": audio}
    return {"type": "text", "text": part.text}


PROVIDER = OpenAI
