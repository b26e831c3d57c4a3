"""All that may have been spent is in the checkpoint, in tokens and in dollars."""

import msgspec
import pytest

from swarmrun.blackboard import UNAVAILABLE, Blackboard
from swarmrun.blackboard.connection import is_removed
from swarmrun.blackboard.messages import Amount, Checkpoint, Orders, Reservation, Rules, Verdict
from tests.support.board_actors import Agent, snapshot
from tests.support.ports import free_port


async def test_calls_wait_for_the_allowance_in_a_unit_without_a_cap_and_say_how_much_they_want(board):
    await board.open(1, Rules(8, cap={"tokens": 10**6}), Checkpoint("run"))
    await board.poll("0-0", Orders(allowance=Amount(1000, 70)))
    agent, ask = await Agent.joined(board), Reservation("w", "t", 10, 70)
    assert await agent.ask(ask, ask, ask) == [Verdict.GRANTED, Verdict.WAIT, Verdict.WAIT]
    await agent.ask(ask, ask)
    assert (await snapshot(board)).wanted == Amount(0, 140)


async def test_what_a_lost_board_may_have_spent_is_marked_as_estimated_in_both_units(board):
    # As release 0.1.0 wrote it, with no estimated cost.
    stored = """{"runId": "run", "version": 5, "allowance": {"tokens": 50, "cost": 900},
        "spent": [{"worker": "w", "tier": "t", "calls": 1, "tokens": 30, "cost": 200, "estimated": 0}]}"""
    await board.open(1, Rules(8), msgspec.json.decode(stored, type=Checkpoint))
    accounts = {each.worker: each for each in (await snapshot(board)).accounts}
    assert (accounts["w"].estimated, accounts["w"].estimated_cost) == (0, 0)
    assert (accounts["unknown"].estimated, accounts["unknown"].estimated_cost) == (20, 700)


async def test_a_redis_that_does_not_answer_is_not_taken_for_removed():
    async with Blackboard(f"redis://127.0.0.1:{free_port()}", "test") as board:
        with pytest.raises(UNAVAILABLE) as fault:
            await board.registrations()
    assert not is_removed(fault.value)


async def test_a_redis_that_refuses_the_user_is_taken_for_removed(redis_server, tmp_path):
    (tmp_path / "username").write_text("revoked")
    (tmp_path / "password").write_text("password")
    async with Blackboard(redis_server.url, "test", tmp_path) as board:
        with pytest.raises(UNAVAILABLE) as fault:
            await board.registrations()
    assert is_removed(fault.value)
