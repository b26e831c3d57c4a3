"""Packs and duplicates in a provider's batch."""

import shutil

import pytest

from tests.batches.waiting import leave_batch_open
from tests.support.local_run import reviews
from tests.support.model_server import sentiment
from tests.support.packs import packing, rows_in
from tests.support.waiting import wait_for


def test_packs_wait_in_one_batch_and_are_found_again_without_redis(swarm, model):
    swarm.worker.update(deduplicate=True, rowsPerCall=5, compareAlone=0.1)
    rows = [row | {"id": f"{copy}{row['id']}"} for copy in "ab" for row in reviews(22)]
    swarm.rows(rows)
    model.script, model.hold_after = packing(sentiment), 0
    leave_batch_open(swarm)
    shutil.rmtree(swarm.output / ".work")
    model.hold_after = None
    assert swarm.run() == 0, swarm.printed
    labels = {task: result["sentiment"] for task, result in swarm.results().items()}
    assert labels == {row["id"]: "negative" if "bad" in row["text"] else "positive" for row in rows}
    # There are five packs, and two rows that are also asked alone.
    assert model.billed == {"batch": 7}
    assert set(model.answered.values()) == {1}
    assert sum(each["usage"]["usd"] for each in swarm.records().values()) == pytest.approx(model.dollars)
    assert {each["kind"] for each in swarm.summary["savings"]} == {"batch", "deduplicate", "rowsPerCall"}


@pytest.mark.parametrize("has_ended", [False, True])
def test_an_update_that_packs_the_rows_otherwise_asks_only_about_the_new_ones(swarm, model, has_ended):
    swarm.worker.update(rowsPerCall=5, compareAlone=0)
    swarm.rows(reviews(11))
    model.script, model.hold_after = packing(sentiment), 0
    leave_batch_open(swarm)
    swarm.rows(rows := reviews(13)[::-1])
    model.hold_after = None if has_ended else 0
    swarm.start("--update")
    if not has_ended:
        wait_for(lambda: "revision" in swarm.summary and swarm.summary.get("batches", {}).get("waitingTasks"))
        model.hold_after = None
    assert swarm.wait() == 0, swarm.printed
    asked = [text for call in model.calls for text in rows_in(call).values()]
    assert len(asked) == len(set(asked)) == 13
    labels = {task: result["sentiment"] for task, result in swarm.results().items()}
    assert labels == {row["id"]: "negative" if "bad" in row["text"] else "positive" for row in rows}


def test_a_pack_too_large_for_a_budget_that_covers_its_rows_is_halved(swarm, model):
    swarm.worker.update(rowsPerCall=16, compareAlone=0)
    swarm.rows([row | {"text": row["text"] + " and so on" * 200} for row in reviews(16)])
    model.script, swarm.spec["budget"] = packing(sentiment), {"tokens": 18_000}
    assert swarm.run() == 0, swarm.printed
    asked = [text for call in model.calls for text in rows_in(call).values()]
    assert len(asked) == len(set(asked)) == len(swarm.results()) == 16
    assert set(model.billed) == {"batch"}
    assert sum(each["usage"]["usd"] for each in swarm.records().values()) == pytest.approx(model.dollars)
