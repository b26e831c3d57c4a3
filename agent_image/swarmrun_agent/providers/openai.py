"""OpenAI's Chat Completions, as OpenAI, vLLM, Ollama and most gateways speak it."""

import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from swarmrun.spec import Model
from swarmrun.spec.models import PROVIDER_URLS
from swarmrun_agent.providers.base import ABOUT_THE_SCHEMA, Brief, Completion, Provider, Turn

_UNSUPPORTED = re.compile(
    r"unsupported|not support|unrecogni|unknown|unexpected|not permitted|not allowed|same time|both",
    re.IGNORECASE,
)
_NOT_STRICT = ("allOf", "oneOf", "not", "if", "dependentRequired", "dependentSchemas", "patternProperties")
_PROBLEMS = {
    "length": "Truncated",
    "model_length": "Truncated",
    "content_filter": "Filtered",
    "error": "Interrupted",
    "abort": "Interrupted",
    "insufficient_system_resource": "Interrupted",
}


class _Part(Struct, gc=False):
    type: str = ""
    text: str = ""


class _Message(Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Struct, gc=False):
    message: _Message
    finish_reason: str | None = None


class _PromptDetails(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Response(Struct, gc=False):
    choices: list[_Choice]
    usage: _Usage | None = None


_decode = msgspec.json.Decoder(_Response, strict=False).decode


class OpenAI(Provider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        # A server that ignores the limit's name would break the budget, so others than OpenAI get both.
        self._limit_names = ["max_completion_tokens"]
        if self.base_url != PROVIDER_URLS["openai"]:
            self._limit_names.append("max_tokens")
        self._unstructured: set[Brief] = set()

    @property
    def url(self) -> str:
        path, mark, query = self.base_url.partition("?")
        return f"{path.rstrip('/')}/chat/completions{mark}{query}"

    def request(self, brief: Brief, turns: list[Turn]) -> dict[str, Any]:
        messages = [{"role": "system", "content": brief.system}, *turns]
        request: dict[str, Any] = {"model": self.model.model, "messages": messages}
        for name in self._limit_names:
            request[name] = brief.max_output_tokens
        if brief not in self._unstructured and (response_format := _response_format(brief)):
            request["response_format"] = response_format
        return request | self.model.params

    def parse(self, body: bytes) -> Completion:
        response = _decode(body)
        if not response.choices:
            raise ValueError("the reply has no choices")
        choice, usage = response.choices[0], response.usage or _Usage()
        text = choice.message.content or ""
        if isinstance(text, list):
            text = "".join(part.text for part in text if part.type == "text")
        refusal, details = choice.message.refusal, usage.prompt_tokens_details or _PromptDetails()
        prompt = usage.prompt_tokens or 0
        return Completion(
            refusal or text,
            "Refused" if refusal else _PROBLEMS.get(choice.finish_reason or ""),
            prompt,
            # Some servers count reasoning only in the total.
            max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt),
            details.cached_tokens or 0,
            details.cache_write_tokens or 0,
        )

    def adapt(self, brief: Brief, request: dict[str, Any], complaint: str) -> bool:
        # The limit that the complaint names first is the one that it objects to.
        named = re.search(r"max_(completion_)?tokens", complaint)
        sent_both = "max_tokens" in request and "max_completion_tokens" in request
        if named and sent_both and _UNSUPPORTED.search(complaint):
            self._limit_names = ["max_tokens" if named[1] else "max_completion_tokens"]
            return True
        if isinstance(request.get("response_format"), Raw) and ABOUT_THE_SCHEMA.search(complaint):
            self._unstructured.add(brief)
            return True
        return False


@lru_cache(maxsize=256)
def _response_format(brief: Brief) -> Raw | None:
    if not brief.schema or brief.schema.get("type") != "object":
        return None
    schema, strict = _closed(brief.schema)
    described = {"name": "result", "schema": schema if strict else brief.schema, "strict": strict}
    return Raw(msgspec.json.encode({"type": "json_schema", "json_schema": described}))


def _closed(schema: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """The schema with its objects closed to other properties, and whether it is then strict: every object
    lists its properties and requires them all, and nothing is there that strict mode lacks."""
    schema, strict = dict(schema), schema.keys().isdisjoint(_NOT_STRICT)

    def close(part: Any) -> Any:
        nonlocal strict
        part, part_strict = _closed(part) if isinstance(part, dict) else (part, False)
        strict &= part_strict
        return part

    for key in schema.keys() & {"properties", "$defs", "definitions"}:
        if isinstance(schema[key], dict):
            schema[key] = {name: close(part) for name, part in schema[key].items()}
    if "anyOf" in schema:
        schema["anyOf"] = [close(part) for part in schema["anyOf"]]
    if "items" in schema:
        schema["items"] = close(schema["items"])
    if "properties" in schema:
        is_open = schema.setdefault("additionalProperties", False) is not False
        strict &= not is_open and set(schema.get("required", ())) == set(schema["properties"])
    elif "object" in schema.get("type", ()):
        strict = False
    return schema, strict
