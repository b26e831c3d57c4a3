"""A batch outlives the processes that made it, and ends with the run that needs it."""

import shutil
import signal

import pytest

from tests.batches.waiting import leave_batch_open, wait_for_batch
from tests.support.local_run import reviews
from tests.support.model_server import error
from tests.support.processes import kill_each
from tests.support.waiting import wait_for


def assert_paid_once(swarm, model, rows):
    assert len(swarm.results()) == rows
    assert set(model.answered.values()) == {1}
    assert swarm.summary["usage"]["usd"] == pytest.approx(model.dollars)
    assert model.leftovers == []
    assert not list(swarm.output.glob(".batches/*"))


def test_a_waiting_run_has_no_agent_and_the_same_command_collects_without_redis(swarm, model):
    model.hold_after, swarm.spec["budget"] = 1, {"usd": 0.1}
    swarm.start()
    wait_for_batch(swarm)
    wait_for(lambda: not swarm.children("agent") and swarm.summary["batches"]["finishedCalls"])
    waiting = swarm.summary
    assert (waiting["batches"]["waitingTasks"], waiting["progress"]["depth"]) == (4, 0)
    assert 0 < waiting["batches"]["reservedUsd"] <= 0.1
    swarm.process.send_signal(signal.SIGINT)
    swarm.wait()
    shutil.rmtree(swarm.output / ".work")
    swarm.start()
    wait_for_batch(swarm)
    assert swarm.summary["batches"]["reservedUsd"] == waiting["batches"]["reservedUsd"]
    model.hold_after = None
    assert swarm.wait() == 0, swarm.printed
    assert model.sizes == [4]
    assert_paid_once(swarm, model, 4)


def test_a_file_whose_upload_seemed_to_fail_is_removed_too(swarm, model):
    failures = [error(502)]
    model.hooks["upload"] = lambda: failures.pop() if failures else None
    assert swarm.run() == 0, swarm.printed
    assert_paid_once(swarm, model, 4)


def test_a_deadline_cancels_the_batch_and_only_what_it_left_goes_live(swarm, model):
    model.hold_after = 3
    swarm.rows(reviews(8))
    leave_batch_open(swarm)
    swarm.spec["termination"] = {"deadline": "12s"}
    assert swarm.run() == 0, swarm.printed
    assert model.billed == {"batch": 3, "live": 5}
    assert "would have missed the deadline" in swarm.summary["savings"][0]["message"]
    assert_paid_once(swarm, model, 8)


def test_an_update_takes_over_the_open_batch_although_its_rows_have_moved(swarm, model):
    del swarm.spec["inputs"][0]["idField"]
    model.hold_after = 0
    leave_batch_open(swarm)
    swarm.rows(reviews(6)[::-1])
    swarm.start("--update")
    wait_for(lambda: len(model.batches) == 2)
    model.hold_after = None
    assert swarm.wait() == 0, swarm.printed
    assert model.sizes == [4, 2]
    assert_paid_once(swarm, model, 6)
    assert all(each["usage"]["tokens"] for each in swarm.records().values())


def test_an_update_of_the_prompt_cancels_the_batch_that_has_the_old_one(swarm, model):
    model.hold_after = 0
    leave_batch_open(swarm)
    swarm.worker["instructions"] = "Classify the review with care."
    swarm.start("--update")
    wait_for(lambda: model.batches[0].status == "cancelled")
    model.hold_after = None
    assert swarm.wait() == 0, swarm.printed
    assert model.billed == {"batch": 4}
    assert_paid_once(swarm, model, 4)


def test_a_raised_revision_takes_over_the_open_batch(swarm, model):
    model.hold_after = 0
    leave_batch_open(swarm)
    swarm.spec["revision"], model.hold_after = 2, None
    assert swarm.run() == 0, swarm.printed
    swarm.output /= "revisions/2"
    assert model.sizes == [4]
    assert_paid_once(swarm, model, 4)


def test_a_model_that_loses_its_batch_setting_is_not_asked_for_what_the_batch_has(swarm, model):
    model.hold_after = 3
    leave_batch_open(swarm)
    del swarm.tier["batch"]
    assert swarm.run() == 0, swarm.printed
    assert model.billed == {"batch": 3, "live": 1}
    assert_paid_once(swarm, model, 4)


def test_a_batch_that_the_provider_has_lost_is_charged_in_full_only_once_the_user_says_so(swarm, model):
    model.hold_after = 0
    swarm.start()
    wait_for_batch(swarm)
    reserved = swarm.summary["batches"]["reservedUsd"]
    model.batches[0].is_deleted = True
    swarm.wait()
    assert (swarm.ending, swarm.summary["batches"]["reservedUsd"]) == (("Failed", "BatchNotFound"), reserved)
    swarm.tier["batch"] = False
    assert swarm.run() == 0, swarm.printed
    assert swarm.summary["usage"]["estimatedUsd"] == reserved
    assert [(each["kind"], each["count"]) for each in swarm.summary["omissions"]] == [("batchLost", 4)]


def test_cancelling_stops_the_batch_and_keeps_what_it_had_answered(swarm, model):
    swarm.tier["provider"], model.hold_after = "anthropic", 3
    leave_batch_open(swarm)
    assert "4 calls are at the provider" in swarm.printed
    cancelled = swarm.command("cancel", "run.yaml", "--output", "out")
    assert (cancelled.returncode, swarm.ending) == (0, ("Failed", "Cancelled")), cancelled.stderr
    assert (model.batches[0].status, model.leftovers, swarm.summary["usage"]["calls"]) == ("cancelled", [], 3)
    assert swarm.run() == 0, swarm.printed
    assert model.sizes == [4, 1]
    assert_paid_once(swarm, model, 4)


def test_a_duplicate_is_not_asked_while_its_original_waits_from_before_a_crash(swarm, model):
    (swarm.folder / "mine.py").write_text(
        "import os, time\n"
        "def note(review: str) -> str:\n    'Notes a review.'\n"
        "def wait(task, ctx):\n    while not os.path.exists('go'): time.sleep(0.05)\n"
    )
    swarm.spec["tools"] = [{"name": "note", "function": "mine:note"}]
    swarm.worker |= {"tools": ["note"], "deduplicate": True}
    # While this task runs no batch is sent, so the next monitor reads the deferrals from Redis.
    swarm.spec["workers"].append({"name": "wait", "handler": "mine:wait"})
    swarm.spec["inputs"][0]["worker"] = swarm.worker["name"]
    swarm.spec["inputs"].append({"items": [{"n": 1}], "worker": "wait"})
    swarm.rows({"id": number, "text": f"row {number % 2}"} for number in range(4))
    swarm.start()
    wait_for(lambda: swarm.summary.get("batches", {}).get("waitingTasks") == 2)
    kill_each(swarm.children("monitor"))
    (swarm.folder / "go").touch()
    assert swarm.wait() == 0, swarm.printed
    assert model.billed.total() == 2
