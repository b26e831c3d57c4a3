"""Anthropic's Messages API."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from swarmrun.spec import Model
from swarmrun_agent.providers.base import ABOUT_THE_SCHEMA, Brief, Completion, Provider, Turn

API_VERSION = "2026-10-21"
_PROBLEMS = {
    "max_tokens": "Truncated",
    "model_context_window_exceeded": "Truncated",
    "pause_turn": "Truncated",
    "refusal": "Refused",
    "schema_enforcement_failed": "Interrupted",
}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")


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


_decode = msgspec.json.Decoder(_Response, strict=False).decode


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
    try:
        return Raw(msgspec.json.encode({"type": "json_schema", "schema": _enforceable(brief.schema)}))
    except ValueError:
        return None


def _enforceable(schema: Any) -> dict[str, Any]:
    """The part of a schema that the API takes, which refuses bounds, patterns and open objects. The system
    prompt has the whole, and replies are checked against that. Raises ValueError where the part would rule
    out answers that the user wants."""
    if not isinstance(schema, dict) or schema.keys() & {"prefixItems", "patternProperties"}:
        raise ValueError
    kept = {key: schema[key] for key in ("description", "title", "enum", "const", "$ref") if key in schema}
    for key in schema.keys() & {"properties", "$defs", "definitions"}:
        kept[key] = {name: _enforceable(part) for name, part in schema[key].items()}
    if "type" in schema and not schema.keys() & {"enum", "const"}:
        kept["type"] = schema["type"]
    if "object" in kept.get("type", ()):
        required = schema.get("required", [])
        is_open = schema.get("additionalProperties", False) is not False
        if is_open or "properties" not in kept or not kept["properties"].keys() >= set(required):
            raise ValueError
        kept |= {"required": required, "additionalProperties": False}
    elif choices := schema.get("anyOf") or schema.get("oneOf"):
        kept["anyOf"] = [_enforceable(part) for part in choices]
    if "items" in schema:
        kept["items"] = _enforceable(schema["items"])
    if schema.get("minItems") in (0, 1):
        kept["minItems"] = schema["minItems"]
    if schema.get("format") in _FORMATS:
        kept["format"] = schema["format"]
    if not kept.keys() & {"type", "enum", "const", "$ref", "anyOf"}:
        raise ValueError
    return kept
