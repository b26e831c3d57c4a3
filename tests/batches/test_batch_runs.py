"""Whole runs against the scripted batch APIs, judged by the provider's own bill."""

import json
from itertools import count

import pytest
from aiohttp import web

from tests.support.batch_server import EXPIRED, BatchedCall
from tests.support.local_run import reviews
from tests.support.model_server import Reply, error, sentiment, use
from tests.support.outputs import swarmrun


def assert_billed_as_reported(swarm, model):
    usage = swarm.summary["usage"]
    assert (usage["tokens"], usage["usd"]) == (model.tokens, pytest.approx(model.dollars))
    records = [*swarm.records().values(), *swarm.records("failed").values()]
    assert sum(each["usage"]["tokens"] for each in records) == model.tokens
    assert model.leftovers == []


@pytest.mark.parametrize("provider", ["openai-responses", "anthropic"])
def test_only_what_a_batch_left_unanswered_goes_in_the_next(swarm, model, provider):
    def script(call):
        if call.batch == 0 and "00001" in call.prompt:
            return EXPIRED
        if call.batch == 0 and "00002" in call.prompt:
            return error(500)
        return "no JSON" if call.batch == 0 and "00003" in call.prompt else sentiment(call)

    model.script, swarm.tier["provider"] = script, provider
    swarm.rows(reviews(20))
    assert swarm.run() == 0, swarm.printed
    assert (model.sizes, model.billed) == ([20, 3], {"batch": 21})
    assert swarm.results()["r4"] == {"sentiment": "negative"}
    assert {each["attempts"] for each in swarm.records().values()} == {1}
    assert_billed_as_reported(swarm, model)
    (saving,) = swarm.summary["savings"]
    assert (saving["kind"], saving["usd"]) == ("batch", pytest.approx(model.dollars))


def test_a_small_remainder_goes_live_and_a_refused_call_gets_a_live_calls_verdict(swarm, model):
    def script(call):
        if "00001" in call.prompt:
            return error(400, "the prompt is too long")
        return "no JSON" if "00002" in call.user else sentiment(call)

    model.script = script
    swarm.rows(reviews(40))
    swarm.run()
    assert (model.sizes, model.billed) == ([40], {"batch": 39, "live": 1})
    assert swarm.failures() == {"r1": "PromptTooLong"}
    assert [(each["kind"], each["count"]) for each in swarm.summary["omissions"]] == [("notBatched", 1)]
    assert_billed_as_reported(swarm, model)


def test_a_refused_request_is_adapted_for_the_next_batch_or_else_goes_live(swarm, model):
    def script(call):
        if "max_tokens" in call.body:
            return error(400, "Unsupported parameter: 'max_tokens'")
        if "response_format" in call.body:
            return error(400, "response_format is not supported")
        return (
            error(400, "odd") if isinstance(call, BatchedCall) and "00001" in call.user else sentiment(call)
        )

    model.script = script
    assert swarm.run() == 0, swarm.printed
    assert model.billed == {"batch": 3, "live": 1}
    assert [each["count"] for each in swarm.summary["omissions"] if each["kind"] == "notBatched"] == [1]
    assert_billed_as_reported(swarm, model)


def test_a_handlers_parallel_calls_share_a_batch_and_its_later_ones_join_the_next(swarm, model):
    swarm.handler(
        """
        import asyncio, uuid

        async def work(task, ctx):
            if task.id == "random":
                return await ctx.ask(uuid.uuid4().hex)
            asks = (ctx.ask(f"{task.id} {n}") for n in range(3))
            parts = await asyncio.gather(*asks, return_exceptions=task.id == "b")
            return await ctx.ask(f"{task.id} {parts}") if task.id == "a" else [*map(str, parts)]
        """
    )
    swarm.rows(["a", "b", "random"])
    model.script = lambda call: "ok"
    assert swarm.run() == 0, swarm.printed
    assert swarm.results() == {"a": "ok", "b": ["ok"] * 3, "random": "ok"}
    assert (model.sizes, model.billed["live"]) == ([7, 1], 1)
    assert "different request" in swarm.summary["omissions"][0]["message"]
    assert_billed_as_reported(swarm, model)


def test_retries_are_counted_across_batches(swarm, model):
    swarm.worker["retries"], model.script = 2, lambda call: ""
    swarm.rows(["a"])
    swarm.run()
    assert (model.sizes, swarm.records("failed")["a"]["attempts"]) == ([1, 1, 1], 3)
    assert_billed_as_reported(swarm, model)


def test_each_turn_with_tools_is_a_batch_and_no_tool_runs_twice(swarm, model):
    (swarm.folder / "notes.py").write_text(
        'def note(text: str) -> str:\n    """Notes it."""\n'
        '    print(text, file=open("notes.txt", "a"))\n    return "noted"'
    )
    swarm.spec["tools"], swarm.worker["tools"] = [{"name": "note", "function": "notes:note"}], ["note"]
    model.script = lambda call: sentiment(call) if call.results else use("note", text="once")
    assert swarm.run() == 0, swarm.printed
    assert (model.sizes, (swarm.folder / "notes.txt").read_text()) == ([4, 4], "once\n" * 4)
    assert_billed_as_reported(swarm, model)


def test_votes_go_in_batches(swarm, model):
    swarm.worker["consensus"] = {"protocol": "majority", "replicas": 3}
    assert swarm.run() == 0, swarm.printed
    assert set(model.billed) == {"batch"}
    assert max(model.answered.values()) <= 3
    assert len(swarm.results()) == 4
    assert_billed_as_reported(swarm, model)


def test_embeddings_and_the_stages_of_a_pipeline_go_in_batches(swarm, model):
    swarm.spec["models"].append(swarm.tier | {"name": "vectors", "provider": "openai-embeddings"})
    swarm.spec["workers"].append(
        {"name": "embed", "from": "classify", "embed": "{{ text }}", "model": "vectors"}
    )
    swarm.spec["inputs"][0]["worker"] = "classify"
    assert swarm.run() == 0, swarm.printed
    assert [(each.path, len(each.requests)) for each in model.batches] == [
        ("/v1/chat/completions", 4),
        ("/v1/embeddings", 4),
    ]
    assert swarm.results()["embed:r0"] == [len(reviews(1)[0]["text"]), 1]
    assert_billed_as_reported(swarm, model)


@pytest.mark.parametrize("wait", ["await", ""])
def test_a_long_list_of_texts_goes_in_one_batch_as_calls_whose_results_fit_a_line(swarm, model, wait):
    swarm.tier["provider"] = "openai-embeddings"
    swarm.rows(reviews(1))
    swarm.handler(f"""
        {wait and "async "}def work(task, ctx):
            return [each[0] for each in {wait} ctx.embed(["x" * n for n in range(1, 601)])]
    """)
    assert swarm.run() == 0, swarm.printed
    (batch,) = model.batches
    assert sorted(len(each["input"]) for each in batch.requests.values()) == [88, 256, 256]
    assert swarm.results() == {"r0": [*range(1, 601)]}
    assert_billed_as_reported(swarm, model)


def test_a_long_list_of_texts_under_a_token_limit_is_paid_for_once(swarm, model):
    swarm.tier["provider"] = "openai-embeddings"
    swarm.rows(reviews(1))
    source = "async def work(task, ctx): return len(await ctx.embed([f'{n:040}' for n in range(1024)]))"
    swarm.handler(source, maxTokensPerExecution=14_000)
    assert swarm.run() == 0, swarm.printed
    assert (len(model.answered), model.answered.total()) == (1024, 1024)


def test_batches_shrink_to_the_providers_queue(swarm, model):
    swarm.tier["provider"], model.queue_limit = "anthropic", 3000
    swarm.rows(reviews(40))
    assert swarm.run() == 0, swarm.printed
    assert len(model.sizes) > 1
    assert model.billed == {"batch": 40}
    assert_billed_as_reported(swarm, model)


def test_a_small_budget_is_mostly_used_although_each_call_may_be_long(swarm, model):
    swarm.worker |= {"maxOutputTokens": 4000, "instructions": "Classify the review. " * 100}
    swarm.spec["budget"] = {"usd": 0.05}
    swarm.rows(reviews(300))
    swarm.run()
    assert swarm.ending == ("Partial", "BudgetExhausted"), swarm.printed
    assert 0.045 < model.dollars <= 0.05
    assert len(model.sizes) <= 8
    assert_billed_as_reported(swarm, model)


def test_a_budget_below_one_calls_worst_case_still_finishes_the_job(swarm, model):
    swarm.worker["maxOutputTokens"], swarm.spec["budget"] = 4000, {"tokens": 3000}
    assert swarm.run() == 0, swarm.printed
    assert model.billed.total() == 4
    assert_billed_as_reported(swarm, model)


def test_a_small_budget_holds_behind_a_gateway_that_adds_to_each_prompt(swarm, model):
    model.script = lambda call: call.turns.insert(0, {"content": "x" * 20_000}) or '{"sentiment": "positive"}'
    swarm.spec["budget"] = {"tokens": 150_000}
    swarm.rows(reviews(40))
    swarm.run()
    assert 130_000 < model.tokens <= 150_000
    assert_billed_as_reported(swarm, model)


def test_a_reply_that_a_lowered_limit_cut_off_is_asked_again(swarm, model):
    def script(call):
        is_long = "00039" in call.user
        is_cut = is_long and call.body["max_tokens"] < 900
        return Reply(sentiment(call), "length" if is_cut else None, output_tokens=900 if is_long else None)

    model.script, swarm.worker["maxOutputTokens"], swarm.spec["budget"] = script, 4000, {"tokens": 60_000}
    swarm.rows(reviews(40))
    assert swarm.run() == 0, swarm.printed
    assert model.billed.total() == 41
    assert_billed_as_reported(swarm, model)


def test_the_estimate_predicts_the_saving(swarm, model):
    manifest = swarm.folder / swarm.write()
    halved = json.loads(swarmrun("estimate", manifest, "--json").stdout)
    swarm.tier["price"]["batchShare"] = 0.75
    swarm.write()
    (half,), (quarter,) = (
        [each["usd"] for each in estimate["savings"] if each["kind"] == "batch"]
        for estimate in (halved, json.loads(swarmrun("estimate", manifest, "--json").stdout))
    )
    assert half == pytest.approx(2 * quarter)
    assert half == pytest.approx(4 * 110 / 2 / 1e6, rel=0.25)


def test_a_server_without_a_batch_api_is_named_as_the_cause(swarm, model):
    model.hooks["create"] = lambda: error(404, "not found")
    assert swarm.run() != 0
    assert swarm.ending == ("Failed", "BatchRejected")
    assert "remove its `batch: true`" in swarm.summary["message"]
    del swarm.tier["batch"]
    assert swarm.run() == 0, swarm.printed
    assert model.billed == {"live": 4}
    assert_billed_as_reported(swarm, model)


@pytest.mark.parametrize(
    "damaged", [lambda line: line[:-40], lambda line: line + b" " * 2**25], ids=["cut", "too long"]
)
def test_a_result_that_cannot_be_read_costs_only_its_own_call(swarm, model, damaged):
    def results():
        if len(model.batches) > 1:
            return None
        first, *others = model.files[model.batches[0].files["output_file_id"]][1].splitlines()
        return web.Response(body=b"\n".join([damaged(first), *others]))

    model.hooks["results"] = results
    swarm.rows(reviews(20))
    assert swarm.run() == 0, swarm.printed
    assert (len(swarm.results()), model.billed.total()) == (20, 21)
    assert [(each["kind"], each["count"]) for each in swarm.summary["omissions"]] == [("batchLost", 1)]
    assert swarm.summary["usage"]["tokens"] >= model.tokens


def test_a_batch_of_which_nothing_can_be_read_is_kept_for_the_next_run(swarm, model):
    model.hooks["results"] = lambda: web.Response(text="<html>Please sign in.</html>")
    swarm.rows(reviews(20))
    assert swarm.run() != 0 and "results cannot be read" in swarm.printed
    model.hooks.clear()
    assert swarm.run() == 0, swarm.printed
    assert (len(swarm.results()), model.billed) == (20, {"batch": 20})


def test_a_readable_file_of_errors_does_not_give_up_an_unreadable_one_of_results(swarm, model):
    downloads, answer = count(), model.script
    model.script = lambda call: EXPIRED if len(model.calls) == 1 else answer(call)
    # The file of results is asked for first, and then that of errors.
    model.hooks["results"] = lambda: None if next(downloads) % 2 else web.Response(text="<html>")
    swarm.rows(reviews(20))
    assert swarm.run() != 0 and "results cannot be read" in swarm.printed
    model.hooks.clear()
    assert swarm.run() == 0, swarm.printed
    assert (len(swarm.results()), model.billed.total()) == (20, 20)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"status": "DONE"}, "unknown status 'done'"), ({"output_file_id": None}, "no file of results")],
)
def test_a_batch_that_is_described_in_another_way_stops_the_run_and_is_kept(swarm, model, change, message):
    describe = model._describe
    model._describe = lambda batch: describe(batch) | ({} if batch.is_open else change)
    swarm.rows(reviews(20))
    assert swarm.run() != 0 and message in swarm.printed
    del model._describe
    assert swarm.run() == 0, swarm.printed
    assert (len(swarm.results()), model.billed) == (20, {"batch": 20})
