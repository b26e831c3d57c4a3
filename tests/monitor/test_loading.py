"""How the monitor takes in tasks and posts them, with the clock in the test's hands."""

import json

from swarmrun.blackboard.messages import MAX_BATCH
from swarmrun.inputs import read_tasks
from swarmrun.outputs.records import SpawnRequest
from swarmrun.spec import Spec
from swarmrun_agent.monitor.tasks.admission import StageTask
from swarmrun_agent.monitor.tasks.index import TaskIndex
from swarmrun_agent.monitor.tasks.ledger import Ledger
from swarmrun_agent.monitor.tasks.loader import Loader
from tests.support.board_actors import Agent, open_board
from tests.support.journals import begun

WORKERS = [
    {"name": "w", "handler": "a:b", "ttlMs": 100, "after": ["first"]},
    {"name": "first", "handler": "a:b"},
]
SPEC = Spec.model_validate({"inputs": [{"items": [{"id": "a"}], "idField": "id"}], "workers": WORKERS})


def opened(folder, spec=SPEC):
    index = TaskIndex(folder / "index", spec, read_tasks(spec, folder))
    return index, Ledger(index, begun(folder / "out"), (), retry_failed=False)


async def test_time_to_live_does_not_run_while_a_worker_waits_for_another(board, tmp_path):
    await open_board(board)
    index, ledger = opened(tmp_path)
    ledger.window.held_back = {"w"}
    loader = Loader(SPEC, index, ledger, board)
    assert not await loader.post_batch()

    ledger.clock, ledger.window.held_back = 5000, set()
    assert await loader.post_batch()
    ledger.clock = 7000
    ledger.admit("w:later", SpawnRequest("w", "later", {}))
    assert await loader.post_batch()

    reply = await (await Agent.joined(board)).exchange(room=2, room_by_worker={"w": 2})
    assert [json.loads(task)["expiresAt"] for task in reply.batches[0].tasks] == [5100, 7100]


async def test_the_most_urgent_tasks_are_posted_first(board, tmp_path):
    await open_board(board)
    workers = [{"name": each, "handler": "a:b", "priority": each} for each in ("low", "high", "normal")]
    inputs = [{"items": [{"a": 1}], "worker": each["name"]} for each in workers]
    spec = Spec.model_validate({"inputs": inputs, "workers": workers})
    assert await Loader(spec, *opened(tmp_path, spec), board).post_batch()
    assert [event.keys for event in await board.waiting_events() if event.keys] == [["1"], ["2"], ["0"]]


async def test_a_later_stage_is_posted_before_the_rest_of_the_input(board, tmp_path):
    await open_board(board)
    (tmp_path / "rows.jsonl").write_text('{"a": 1}\n' * 3 * MAX_BATCH)
    workers = [{"name": "first", "handler": "a:b"}, {"name": "second", "handler": "a:b", "from": "first"}]
    spec = Spec.model_validate({"inputs": [{"uri": "rows.jsonl"}], "workers": workers})
    index, ledger = opened(tmp_path, spec)
    loader = Loader(spec, index, ledger, board)
    assert await loader.post_batch()
    ledger.admit_row("second:a", StageTask("second", "second:a", "{}", ["rows.jsonl:1"]))
    assert await loader.post_batch()
    assert "second:a" in ledger.window.tasks and len(ledger.window.tasks) == 2 * MAX_BATCH


def test_an_id_that_many_families_spawn_is_numbered_without_a_search(tmp_path, monkeypatch):
    index, ledger = opened(tmp_path)
    looked_up, look_up = [], index.position_of_id
    monkeypatch.setattr(
        index, "position_of_id", lambda task_id: looked_up.append(task_id) or look_up(task_id)
    )
    for family in range(100):
        ledger.admit(f"{family}/w:a", SpawnRequest("w", "a", {}))
    assert [index.id_of_key(f"{family}/w:a") for family in range(100)] == [f"a#{n}" for n in range(2, 102)]
    assert len(looked_up) == 200
