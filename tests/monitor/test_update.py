"""`run --update` turns an edit into a new revision of the same output."""

import asyncio
import json
import os
import shutil
import threading
from pathlib import Path

import pytest

from swarmrun.blackboard import Blackboard
from swarmrun.errors import OutputError
from swarmrun.outputs.journal import Journal
from swarmrun.outputs.pruning import prune
from swarmrun.storage.store import Store
from tests.docs.pages import parsed
from tests.support.local_run import reviews
from tests.support.model_server import Reply, sentiment
from tests.support.outputs import files_of, swarmrun
from tests.support.packs import packing
from tests.support.processes import kill_each
from tests.support.waiting import wait_for


def calls_of(swarm, model, *options, exits=0):
    before = len(model.calls)
    assert swarm.run(*options) == exits, swarm.printed
    return len(model.calls) - before


def payers(swarm):
    return {task: record["revision"] for task, record in swarm.records().items()}


def results_of(target):
    records = map(json.loads, swarmrun("results", target).stdout.splitlines())
    return {each["taskId"]: each["result"]["sentiment"] for each in records}


def test_only_changed_rows_are_paid_for_and_each_revision_stays_readable(swarm, model):
    assert calls_of(swarm, model, "--update") == 4
    first, journal = swarm.summary, files_of(swarm.output / "audit")
    assert calls_of(swarm, model, "--update") == 0
    assert (swarm.summary, files_of(swarm.output / "audit")) == (first, journal)

    _, r1, r2, r3 = reviews(4)
    swarm.rows([r3, r2 | {"text": "now bad"}, r1 | {"stars": 5}, {"id": "new", "text": "good"}])
    assert calls_of(swarm, model, exits=2) == 0
    assert "--update" in swarm.printed and "2 of 4 tasks are kept, and 2 to do" in swarm.printed
    estimate = json.loads(swarm.command("estimate", "run.yaml", "-o", "out", "--update", "--json").stdout)
    assert (estimate["reused"], estimate["redone"]) == (2, {"new, changed or unfinished": 2})

    assert calls_of(swarm, model, "--update") == 2
    assert "Revision 2: 2 of 4 tasks are kept" in swarm.printed
    assert payers(swarm) == {"r3": 1, "r2": 2, "r1": 1, "new": 2}
    assert [swarm.records()[each]["position"] for each in ("r3", "r2", "r1", "new")] == [0, 1, 2, 3]
    assert swarm.records()["r1"]["payload"]["stars"] == 5
    assert (swarm.summary["usage"]["calls"], swarm.summary["revision"]["usage"]["calls"]) == (2, 6)
    assert swarm.summary["revision"]["usage"]["tokens"] == model.tokens
    assert (results_of(f"{swarm.output}@1")["r2"], results_of(swarm.output)["r2"]) == ("positive", "negative")
    assert first["audit"]["digest"] in swarmrun("audit", f"{swarm.output}@1").stdout
    assert [swarmrun("audit", f"{swarm.output}{at}").exit_code for at in ("", "@1", "@2", "@3")] == [
        0,
        0,
        0,
        2,
    ]

    assert swarmrun("prune", swarm.output).exit_code == 0
    assert "has no revision 1" in swarmrun("results", f"{swarm.output}@1").stderr
    assert swarmrun("audit", swarm.output).exit_code == 0 and len(results_of(swarm.output)) == 4
    swarm.rows([r1, r3])
    assert (calls_of(swarm, model, "--update"), payers(swarm)) == (0, {"r1": 1, "r3": 1})
    kept = min(swarm.output.glob("audit/segments/*-complete-*"))
    kept.write_bytes(b"")
    assert f"altered: audit/segments/{kept.name}" in swarmrun("audit", swarm.output).stdout


def test_going_back_to_a_prompt_is_free_and_fresh_is_not(swarm, model):
    assert calls_of(swarm, model) == 4
    swarm.worker["prompt"] = "So: {{ text }}"
    assert calls_of(swarm, model, "--update") == 4
    assert "the prompt of the worker 'classify' changed (4)" in swarm.printed
    swarm.worker["prompt"] = "{{ text }}"
    assert (calls_of(swarm, model, "--update"), set(payers(swarm).values())) == (0, {1})
    assert [calls_of(swarm, model, "--fresh") for _ in range(2)] == [4, 4]
    assert set(payers(swarm).values()) == {5}
    before = len(files_of(swarm.output))
    assert "oldest revision is now 4" in swarmrun("prune", swarm.output, "--keep", 2).stdout
    assert len(files_of(swarm.output)) < before and len(results_of(f"{swarm.output}@4")) == 4
    swarm.spec["revision"] = 2
    assert calls_of(swarm, model, exits=2) == 0 and "raise spec.revision to 6" in swarm.printed


def test_failed_only_keeps_complete_records_until_a_full_update(swarm, model):
    model.script = lambda call: Reply(None, refusal="No.") if "00001" in call.user else sentiment(call)
    assert calls_of(swarm, model, "--update", exits=3) == 4
    model.script, swarm.worker["instructions"] = sentiment, "Please classify the review."
    assert calls_of(swarm, model, "--update", "--failed-only") == 1
    assert payers(swarm) == {"r0": 1, "r1": 2, "r2": 1, "r3": 1} and not swarm.failures()
    assert calls_of(swarm, model, "--update") == 3
    assert payers(swarm) == {"r0": 3, "r1": 2, "r2": 3, "r3": 3}


def test_each_revision_has_its_own_budget_and_the_options_override_the_manifest(swarm, model):
    assert calls_of(swarm, model, "--sample", "3", "--limit", "2") == 2
    assert calls_of(swarm, model, "--update") == 2
    assert "give a whole number" in swarm.command("estimate", "run.yaml", "--sample", "2.5").stderr
    swarm.rows(reviews(40))
    swarm.spec["budget"]["tokens"] = 2000
    for prompt in ("A: {{ text }}", "B: {{ text }}"):
        swarm.worker["prompt"], before = prompt, model.tokens
        assert swarm.run("--update") == 3
        assert 0 < model.tokens - before == swarm.summary["usage"]["tokens"] <= 2000
    assert model.tokens > 2000


def test_a_killed_update_repeats_only_the_calls_in_flight(swarm, model):
    assert calls_of(swarm, model, "--update") == 4
    swarm.rows(reviews(12))
    swarm.spec["agents"]["concurrency"] = 2

    async def stalling(call):
        if "00008" in call.user or "00009" in call.user:
            await asyncio.sleep(60)
        return sentiment(call)

    model.script = stalling
    swarm.start("--update")
    wait_for(lambda: len(model.calls) == 10 and swarm.summary["tasks"]["complete"] == 8)
    swarm.kill()
    assert "has not ended" in swarmrun("prune", swarm.output).stderr
    assert len(swarm.records()) == 4
    model.script = sentiment
    assert calls_of(swarm, model, "--update") == 4
    assert sorted(payers(swarm).values()) == [1] * 4 + [2] * 8


@pytest.mark.parametrize("settings", [{}, {"rowsPerCall": 2, "compareAlone": 0}])
def test_an_update_after_a_crash_pays_for_no_answer_that_only_redis_had(swarm, model, settings):
    swarm.worker |= settings
    swarm.rows(reviews(6))
    monitor_is_frozen, rows_per_call = threading.Event(), settings.get("rowsPerCall", 1)

    async def stalling(call):
        await asyncio.to_thread(monitor_is_frozen.wait, 60)
        if "00005" in call.user:
            await asyncio.sleep(60)
        return packing(sentiment)(call)

    async def tasks_completed_in_redis():
        async with Blackboard(f"unix://{swarm.socket_of('redis-server')}", "test") as board:
            return sum(
                len(each.keys) for each in await board.waiting_events() if each.type == "task:completed"
            )

    model.script, answered = stalling, 6 - rows_per_call
    swarm.start()
    wait_for(lambda: len(model.calls) == 6 // rows_per_call)
    swarm.children("monitor")[0].suspend()
    monitor_is_frozen.set()
    wait_for(lambda: asyncio.run(tasks_completed_in_redis()) == answered // rows_per_call)
    kill_each(swarm.family())
    swarm.wait()
    assert not swarm.records()
    model.script, before = packing(sentiment), len(model.calls)
    swarm.rows(reviews(7)[::-1])
    assert swarm.run("--update") == 0, swarm.printed
    assert len(swarm.results()) == 7
    asked = "".join(call.user for call in model.calls[before:])
    assert [number for number in range(7) if f"0000{number}" in asked] == list(range(answered, 7))


def test_an_update_of_a_reviewed_output_is_published_only_once_it_is_approved(swarm, model):
    """The output is of format 1, and one of its records has a certificate."""
    folder = Path(__file__).parents[1] / "outputs/formats/1"
    shutil.copytree(folder / "output", swarm.output)
    swarm.spec = parsed(folder / "swarmrun.yaml")["spec"]
    swarm.spec["models"][0]["baseURL"] = model.url
    del swarm.spec["approval"], swarm.spec["inputs"][0]["items"][1], swarm.spec["synthesis"]
    swarm.spec["limit"], published = 3, files_of(swarm.output / "results")
    assert calls_of(swarm, model, "--update", exits=4) == 0
    assert files_of(swarm.output / "results") == published and swarm.failures()
    assert swarmrun("approve", f"{swarm.output}@1").exit_code == 2
    assert [swarmrun(each, swarm.output).exit_code for each in ("audit", "approve", "audit")] == [0, 0, 0]
    assert (payers(swarm), swarm.failures()) == ({"r0": 1, "r2": 1, "r3": 1}, {})
    assert swarmrun("audit", f"{swarm.output}@1").exit_code == 0


def test_pruning_spares_the_records_of_a_run_that_has_just_started(swarm, model):
    for prompt in ("A: {{ text }}", "B: {{ text }}"):
        swarm.worker["prompt"] = prompt
        assert calls_of(swarm, model, "--update") == 4
    seen_by_prune, swarm.worker["prompt"] = Journal(Store(swarm.output)), "A: {{ text }}"
    assert calls_of(swarm, model, "--update") == 0
    with pytest.raises(OutputError, match="a run has started"):
        prune(seen_by_prune, 1)
    assert [swarmrun(each, swarm.output).exit_code for each in ("prune", "audit")] == [0, 0]


def test_an_output_in_a_bucket_is_updated_and_pruned(swarm, model, bucket):
    output = f"{bucket}/out"
    swarm.environment |= {name: each for name, each in os.environ.items() if name.startswith("AWS_")}
    for rows in (4, 6):
        swarm.rows(reviews(rows))
        assert swarm.command("run", swarm.write(), "--update", "--output", output).returncode == 0
    assert (len(model.calls), len(results_of(f"{output}@1"))) == (6, 4)
    assert [swarmrun(each, output).exit_code for each in ("prune", "audit")] == [0, 0]
    assert len(results_of(output)) == 6


def test_a_correction_is_kept_only_under_the_referee_that_had_it_made(swarm, model):
    def script(call):
        if "score" in call.system:
            return json.dumps({"score": float("negative" not in call.user), "feedback": "Look again."})
        return json.dumps({"sentiment": "positive"}) if "Look again" in call.user else sentiment(call)

    model.script, swarm.spec["referee"] = script, {"instructions": "Check.", "sample": 1}
    assert swarm.run("--update") == 0
    swarm.rows(reviews(3)[::-1])
    assert swarm.run("--update") == 0
    corrected = swarm.records()["r0"]
    assert (corrected["result"]["sentiment"], corrected["revision"], corrected["position"]) == (
        "positive",
        1,
        2,
    )
    del swarm.spec["referee"]
    swarm.rows(reviews(2))
    assert calls_of(swarm, model, "--update") == 0
    assert results_of(swarm.output) == {"r0": "negative", "r1": "positive"}
