"""Anthropic's Messages API."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from swarmrun.spec import Model
from swarmrun_agent.providers.base import ABOUT_THE_SCHEMA, Brief, Completion, Provider, Turn, closed

API_VERSION = "2026-10-21"
_PROBLEMS = {
    "max_tokens": "Truncated",
    "model_context_window_exceeded": "Truncated",
    "pause_turn": "Truncated",
    "refusal": "Refused",
}


class _Block(Struct, gc=False):
    type: str
    text: str = ""


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Response(Struct, gc=False):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


_decode = msgspec.json.Decoder(_Response).decode


class Anthropic(Provider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._unstructured: set[Brief] = set()

    @property
    def url(self) -> str:
        return self.base_url.removesuffix("/v1") + "/v1/messages"

    def headers(self) -> dict[str, str]:
        return {"anthropic-version": API_VERSION}

    def request(self, brief: Brief, turns: list[Turn]) -> dict[str, Any]:
        request: dict[str, Any] = self.model.params | {
            "model": self.model.model,
            "system": brief.system,
            "messages": turns,
            "max_tokens": brief.max_output_tokens,
        }
        if brief not in self._unstructured and (output_format := _output_format(brief)):
            request["output_config"] = {"format": output_format} | request.get("output_config", {})
        return request

    def parse(self, body: bytes) -> Completion:
        response = _decode(body)
        usage = response.usage or _Usage()
        cached, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        return Completion(
            "".join(block.text for block in response.content if block.type == "text"),
            _PROBLEMS.get(response.stop_reason or ""),
            (usage.input_tokens or 0) + cached + written,
            usage.output_tokens or 0,
            cached,
            written,
        )

    def adapt(self, brief: Brief, request: dict[str, Any], complaint: str) -> bool:
        structured = isinstance(request.get("output_config", {}).get("format"), Raw)
        if structured and ABOUT_THE_SCHEMA.search(complaint):
            self._unstructured.add(brief)
            return True
        return False


@lru_cache(maxsize=256)
def _output_format(brief: Brief) -> Raw | None:
    if not brief.schema or brief.schema.get("type") != "object":
        return None
    return Raw(msgspec.json.encode({"type": "json_schema", "schema": closed(brief.schema)[0]}))
