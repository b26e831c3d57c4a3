"""An idle queen is woken whenever she has something new to assign."""

from swarmrun.blackboard.messages import Amount, MultiCall, Settlement
from tests.support.board_actors import Agent, open_board


async def test_a_task_that_ends_wakes_the_queen_if_the_budget_held_the_others_back(board):
    rules = {"cap": {"tokens": 100}, "multi_call": {"w": MultiCall(Amount(100), 2)}}
    await open_board(board, 3, topology="hierarchical", crowned=True, **rules)
    queen, worker = await Agent.joined(board, "queen"), await Agent.joined(board, "worker")
    await queen.exchange()
    await worker.claim(4)
    await queen.exchange()
    assert await worker.claim(4) == ["0"]
    seen = await board.wait_for_wake(b"0")
    ended = Settlement("0", worker.tokens["0"], "completed", "{}")
    await worker.exchange(settlements=[ended], room=4, room_by_worker={"w": 4})
    assert await board.wait_for_wake(seen) != seen
