"""Requests and replies agree with the types in the vendors' own SDKs.

Those take seconds to import, so only the process that runs these tests does.
"""

import json

import msgspec
from pydantic import TypeAdapter

from swarmrun.spec import Model
from swarmrun_agent.providers import PROVIDERS, Brief, Completion
from swarmrun_agent.providers.base import closed
from tests.support.local_run import SENTIMENT
from tests.support.model_server import Reply, anthropic_reply, openai_reply

BRIEF, TURNS = Brief("system", 10, SENTIMENT), [{"role": "user", "content": "hello"}]


def provider(name):
    return PROVIDERS[name](Model.model_validate({"name": "t", "provider": name, "model": "m"}))


def assert_fits(request, params_type):
    """Unknown keys would be dropped by validation, so the round trip must change nothing."""
    request, adapter = json.loads(msgspec.json.encode(request)), TypeAdapter(params_type)
    assert json.loads(json.dumps(adapter.validate_python(request), default=list)) == request
    return request


def test_openai():
    from openai.types.chat import ChatCompletion
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    openai = provider("openai")
    request = assert_fits(openai.request(BRIEF, TURNS), CompletionCreateParamsNonStreaming)
    assert (request["max_completion_tokens"], "max_tokens" in request) == (10, False)
    assert request["response_format"]["json_schema"]["strict"]
    reply = ChatCompletion.model_validate(openai_reply("m", Reply("hi", "length", cached_tokens=3), 7, 2))
    assert openai.parse(reply.model_dump_json().encode()) == Completion("hi", "Truncated", 7, 2, cached=3)


def test_anthropic():
    from anthropic._constants import ANTHROPIC_API_VERSION
    from anthropic.types import Message, MessageCreateParams

    anthropic = provider("anthropic")
    request = assert_fits(anthropic.request(BRIEF, TURNS), MessageCreateParams)
    assert request["output_config"]["format"]["schema"]["additionalProperties"] is False
    assert anthropic.headers() == {"anthropic-version": ANTHROPIC_API_VERSION}
    reply = Message.model_validate(anthropic_reply("m", Reply("hi", "refusal", cached_tokens=3), 7, 2))
    assert anthropic.parse(reply.model_dump_json().encode()) == Completion("hi", "Refused", 7, 2, cached=3)


def test_a_schema_with_an_optional_property_anywhere_is_not_strict():
    assert not closed({"properties": {"a": {"items": {"properties": {"b": {}}}}}, "required": ["a"]})[1]
