"""The vendors' SDKs against the scripted batch APIs, which shows that those are faithful, and our requests
against the SDKs' own."""

import json

import anthropic
import openai
import pytest
from aiohttp import web
from pydantic import ValidationError

from swarmrun.blackboard.messages import OpenBatch
from swarmrun.models.batches import batch_api
from swarmrun.models.connection import ModelAccess
from swarmrun.spec import Model
from tests.support.batch_server import EXPIRED
from tests.support.model_server import error
from tests.support.waiting import wait_for

FATES = {"good": "An answer.", "bad": error(400, "no such field"), "late": EXPIRED}
BODIES = {
    name: {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": name}]} for name in FATES
}
STRICT = {"api_key": "key", "max_retries": 0, "_strict_response_validation": True}


@pytest.fixture
def seen(model):
    """The method and route of each request, once for each kind."""
    model.stop()
    found, routes = [], model.routes()

    def noting(route):
        async def handle(request):
            if (line := (route.method, route.path, request.headers["Authorization"])) not in found:
                found.append(line)
            return await route.handler(request)

        return type(route)(route.method, route.path, handle, route.kwargs)

    model.script, model.routes = lambda call: FATES[call.user], lambda: [*map(noting, routes)]
    model.start()
    return found


def with_openai(url):
    client = openai.OpenAI(base_url=url, **STRICT)
    lines = [
        {"custom_id": name, "method": "POST", "url": "/v1/chat/completions", "body": body}
        for name, body in BODIES.items()
    ]
    file = client.files.create(file=("in.jsonl", "\n".join(map(json.dumps, lines)).encode()), purpose="batch")
    batch = client.batches.create(
        input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
    )
    assert [each.id for each in client.batches.list()] == [batch.id]
    wait_for(lambda: client.batches.retrieve(batch.id).status == "expired")
    batch = client.batches.retrieve(batch.id)
    assert json.loads(client.files.content(batch.output_file_id).text)["custom_id"] == "good"
    with pytest.raises(openai.ConflictError):
        client.batches.cancel(batch.id)
    for each in (file.id, batch.output_file_id, batch.error_file_id):
        assert client.files.delete(each).deleted


def with_anthropic(url):
    batches = anthropic.Anthropic(base_url=url.removesuffix("/v1"), **STRICT).messages.batches
    batch = batches.create(requests=[{"custom_id": name, "params": body} for name, body in BODIES.items()])
    assert [each.id for each in batches.list()] == [batch.id]
    wait_for(lambda: batches.retrieve(batch.id).processing_status == "ended")
    results = {each.custom_id: each.result.type for each in batches.results(batch.id)}
    assert results == {"good": "succeeded", "bad": "errored", "late": "expired"}
    with pytest.raises(anthropic.ConflictError):
        batches.cancel(batch.id)
    batches.delete(batch.id)


@pytest.mark.parametrize(("provider", "with_sdk"), [("openai", with_openai), ("anthropic", with_anthropic)])
async def test_we_make_the_same_requests_as_the_sdk(model, seen, tmp_path, provider, with_sdk):
    with_sdk(model.url)
    by_sdk = set(seen)
    seen.clear()
    settings = Model.model_validate({"name": "m", "model": "m", "provider": provider, "baseURL": model.url})
    api, content = batch_api(settings, ModelAccess("key", None, tmp_path)), tmp_path / "content"
    batch = OpenBatch("", "m", provider, "run", since=0, calls=3, uploads=1)
    content.write_bytes(
        b"".join(api.encode((name, json.dumps(body).encode()) for name, body in BODIES.items()))
    )
    batch.files += filter(None, [await api.upload(batch, content)])
    batch.id = await api.create(batch, content)
    wait_for(lambda: not model.batches[1].is_open)
    assert (await api.find(batch, ())).found == batch.id
    state = await api.state(batch)
    outcomes = {each.custom_id: each.outcome async for each in api.results(batch, state)}
    with pytest.raises(Exception, match="409"):
        await api.cancel(batch)
    batch.files += state.files
    await api.remove(batch)
    await api.close()
    assert (outcomes["good"].text, outcomes["bad"].refusal, outcomes["late"].refusal) == (
        "An answer.",
        True,
        False,
    )
    assert (set(seen), model.leftovers) == (by_sdk, [])
    assert model.batches[0].requests == model.batches[1].requests


async def created(api, content):
    batch = OpenBatch("", "m", "openai", "run", since=0, calls=3, uploads=1)
    content.write_bytes(
        b"".join(api.encode((name, json.dumps(body).encode()) for name, body in BODIES.items()))
    )
    batch.files.append(await api.upload(batch, content))
    batch.id = await api.create(batch, content)
    return batch


@pytest.fixture
async def file_api(model, tmp_path):
    model.script = lambda call: FATES[call.user]
    settings = Model.model_validate({"name": "m", "model": "m", "baseURL": model.url})
    api = batch_api(settings, ModelAccess(None, None, tmp_path))
    yield api
    await api.close()


@pytest.mark.parametrize("dialect", ["azure", "groq"])
async def test_a_batch_is_collected_where_the_api_differs_from_openais(model, file_api, tmp_path, dialect):
    model.dialect = dialect
    batch = await created(file_api, tmp_path / "content")
    wait_for(lambda: not model.batches[0].is_open)
    state = await file_api.state(batch)
    assert (state.has_ended, state.finished_calls, state.rejection) == (True, 2, "")
    outcomes = {each.custom_id: each.outcome async for each in file_api.results(batch, state)}
    assert (outcomes["good"].text, outcomes["bad"].refusal) == ("An answer.", True)


async def test_a_batch_is_found_beyond_groqs_first_page(model, file_api, tmp_path):
    model.dialect = "groq"
    oldest, *_ = [await created(file_api, tmp_path / "content") for _ in range(5)]
    assert (await file_api.find(oldest, ())).found == oldest.id


@pytest.mark.parametrize("problem", ["It failed.", {"code": 500, "message": {"error": "It failed."}}])
async def test_an_error_of_any_shape_leaves_only_its_call_unanswered(model, file_api, tmp_path, problem):
    batch = await created(file_api, tmp_path / "content")
    wait_for(lambda: not model.batches[0].is_open)
    line = {"custom_id": "late", "response": None, "error": problem}
    model.hooks["results"] = lambda: web.json_response(line)
    result, *_ = [each async for each in file_api.results(batch, await file_api.state(batch))]
    assert (result.outcome.reason, "It failed." in result.outcome.message) == ("Unanswered", True)


async def test_anthropics_batch_is_not_mistaken_for_another_of_the_same_size(model, tmp_path):
    settings = Model.model_validate(
        {"name": "m", "model": "m", "provider": "anthropic", "baseURL": model.url}
    )
    api, content = batch_api(settings, ModelAccess(None, None, tmp_path)), tmp_path / "content"
    model.script, model.hold_after, ids = lambda call: "An answer.", 0, []
    ours = OpenBatch("ours", "m", "anthropic", "run", since=0, calls=1)
    for name in ("ours-0", "theirs-0", "others-0"):
        content.write_bytes(b"".join(api.encode([(name, json.dumps(BODIES["good"]).encode())])))
        ids.append(await api.create(ours, content))
    assert await api.find(ours, ()) == ("", True)
    model.hold_after = None
    wait_for(lambda: not any(each.is_open for each in model.batches))
    assert await api.find(ours, ()) == (ids[0], False)
    assert await api.find(ours, ids[:1]) == ("", False)
    await api.close()


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"baseURLs": ["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"]}, "set baseURL"),
        ({"baseURL": "http://127.0.0.1:1/v1", "auth": "aws"}, "that cloud has neither"),
        (
            {"baseURL": "http://127.0.0.1:1", "auth": "azure", "provider": "anthropic"},
            "that cloud has neither",
        ),
        ({"baseURL": "https://api.together.xyz/v1"}, "Together's batch API differs"),
        ({"baseURL": "https://API.together.ai:443/v1/"}, "Together's batch API differs"),
        ({"baseURL": "https://api.mistral.ai/v1"}, "Mistral's batch API differs"),
        (
            {"baseURL": "https://api.eu.mistral.ai/v1", "provider": "openai-embeddings"},
            "remove `batch: true`",
        ),
    ],
)
def test_a_model_that_cannot_have_batches_is_refused(fields, advice):
    with pytest.raises(ValidationError, match=advice):
        Model.model_validate({"name": "m", "model": "m", "batch": True} | fields)
    Model.model_validate({"name": "m", "model": "m", "batch": False} | fields)


@pytest.mark.parametrize("address", ["https://mistral.ai.example/v1", "https://gateway.example/mistral.ai"])
def test_a_gateway_that_is_named_after_a_vendor_may_have_batches(address):
    assert Model.model_validate({"name": "m", "model": "m", "batch": True, "baseURL": address}).batch
