"""Embeddings, as a worker and as ctx.embed, through the real command."""

import pytest
from aiohttp import web

from tests.support.model_server import ModelServer, error


def vector(text):
    return [len(text) + 0.5, float(sum(text.encode()))]


@pytest.fixture
def server(swarm):
    def script(call):
        if call.path != "/v1/embeddings":
            return "an answer"
        texts = call.body["input"]
        if "too long" in texts:
            return error(400, "the input is too long")
        server.tokens += (tokens := sum(map(len, texts)))
        data = [{"index": n, "embedding": vector(text)} for n, text in enumerate(texts)]
        return web.json_response({"data": data[::-1], "usage": {"prompt_tokens": tokens}})

    with ModelServer(script, paths=("/v1/embeddings", "/v1/chat/completions")) as server:
        swarm.tier |= {"provider": "openai-embeddings", "baseURL": server.url}
        swarm.spec["workers"] = [{"name": "vectors", "embed": "{{ text }}"}]
        swarm.spec["agents"]["concurrency"] = 64
        yield server


def test_rows_share_requests_and_each_record_has_its_vector_and_its_share(swarm, server):
    texts = [f"text {'x' * n}" for n in range(200)]
    swarm.rows(texts)
    assert swarm.run() == 0
    assert swarm.results() == {text: vector(text) for text in texts}
    assert len(server.calls) < 40
    assert all(each["usage"]["tokens"] == len(text) for text, each in swarm.records().items())
    assert swarm.summary["usage"]["tokens"] == server.tokens == sum(map(len, texts))

    import pyarrow.parquet

    assert swarm.command("results", "out", "--output", "vectors.parquet").returncode == 0
    assert pyarrow.parquet.read_table(swarm.folder / "vectors.parquet")["result"][0].as_py() == vector(
        texts[0]
    )


def test_a_bad_text_fails_alone(swarm, server):
    good = [f"text {n}" for n in range(20)]
    swarm.rows([*good[:9], "too long", {"id": "empty", "text": " "}, *good[9:]])
    swarm.run()
    assert swarm.results() == {text: vector(text) for text in good}
    assert swarm.failures().keys() == {"too long", "empty"}


def test_the_budget_stops_the_run_and_no_vector_is_paid_for_twice(swarm, server):
    texts = [f"{n:0200}" for n in range(400)]
    swarm.rows(texts)
    swarm.spec["budget"] = {"tokens": 40_000}
    swarm.run()
    assert 20_000 < server.tokens <= 40_000
    assert 200 * len(swarm.records()) == server.tokens
    swarm.spec["budget"] = {"tokens": 200_000}
    assert swarm.run() == 0
    assert (len(swarm.records()), server.tokens) == (400, 80_000)


@pytest.mark.parametrize(("kind", "wait"), [("async def", "await"), ("def", "")])
def test_a_handler_embeds_a_text_or_a_list_beside_asking(swarm, server, kind, wait):
    swarm.spec["models"].append(swarm.tier | {"name": "chat", "provider": "openai"})
    swarm.handler(f"""
        {kind} work(task, ctx):
            many = [task.id * n for n in range(1, 301)]
            one = {wait} ctx.embed(task.id)
            return [one, {wait} ctx.embed(many), {wait} ctx.embed([]), {wait} ctx.ask(1)]
    """)
    swarm.rows(["a", "b"])
    assert swarm.run() == 0
    for row, result in swarm.results().items():
        assert result == [vector(row), [vector(row * n) for n in range(1, 301)], [], "an answer"]
    assert sum(each["usage"]["tokens"] for each in swarm.records().values()) == server.tokens


def test_a_fix_in_a_handler_embeds_nothing_again(swarm, server):
    source = "async def work(task, ctx): return (await ctx.embed([task.id]))[:%s]"
    swarm.rows(["a", "b"])
    swarm.handler(source % 1)
    assert swarm.run("--update") == 0
    billed = server.tokens
    swarm.handler(source % 2)
    assert swarm.run("--update") == 0
    assert (swarm.results(), server.tokens) == ({"a": [vector("a")], "b": [vector("b")]}, billed)


LONG_LIST = "async def work(task, ctx): return len(await ctx.embed([f'{n:040}' for n in range(2048)]))"


def test_a_long_list_that_fits_its_token_limit_is_embedded(swarm, server):
    swarm.rows(["a"])
    swarm.handler(LONG_LIST, maxTokensPerExecution=85_000)
    assert swarm.run() == 0, swarm.printed
    assert swarm.results() == {"a": 2048}


def test_the_finished_parts_of_a_long_list_outlast_the_budget(swarm, server):
    swarm.rows(["a"])
    swarm.handler(LONG_LIST)
    swarm.spec["budget"] = {"tokens": 50_000}
    swarm.run()
    assert swarm.summary["reason"] == "BudgetExhausted" and server.tokens > 40_000
    swarm.spec["budget"] = {"tokens": 10**6}
    assert swarm.run() == 0
    assert 2048 * 40 <= server.tokens < (2048 + 256) * 40
