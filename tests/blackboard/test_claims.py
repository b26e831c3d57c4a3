import asyncio

import pytest

from swarmrun.blackboard import Evicted
from swarmrun.blackboard.messages import SYNTHESIS_WORKER, Cause, Orders, Settlement
from tests.support.board_actors import Agent, events, open_board, post, snapshot


async def test_of_two_agents_claiming_one_task_exactly_one_succeeds(board):
    await open_board(board, tasks=1)
    agents = [await Agent.joined(board, name) for name in "ab"]
    assert sorted(await asyncio.gather(*(agent.claim(1) for agent in agents))) == [[], ["0"]]


async def test_higher_priority_goes_first_and_each_worker_has_its_room(board):
    await open_board(board)
    await post(board, [1, 2], "slow", "low")
    await post(board, [3, 4], "w", "normal")
    await post(board, [5, 6], "urgent", "critical")
    agent = await Agent.joined(board)
    assert await agent.claim(4, urgent=1, w=9, slow=9) == ["5", "3", "4", "1"]


async def test_a_repeated_exchange_repeats_its_reply_and_nothing_else(board):
    await open_board(board, tasks=4)
    agent = await Agent.joined(board)
    await agent.claim(1)
    done = Settlement("0", agent.tokens["0"], "completed", "{}")
    first = await agent.exchange(settlements=[done], room=2, room_by_worker={"w": 2})
    assert await board.exchange(agent.last) == first
    assert first.batches[0].tasks == [b"task 1", b"task 2"]
    assert [event.keys for event in await events(board, "task:completed")] == [["0"]]
    assert (await snapshot(board)).in_progress == 2


async def test_posting_a_task_twice_queues_it_once(board):
    await open_board(board, tasks=2)
    await post(board, [1, 2])
    assert await (await Agent.joined(board)).claim(9) == ["0", "1", "2"]


async def test_a_late_result_from_an_agent_presumed_dead_is_refused(board):
    await open_board(board, tasks=1)
    late, heir = await Agent.joined(board, "late"), await Agent.joined(board, "heir")
    await late.claim(1)
    await board.evict(["late"], died=True)
    assert await heir.claim(1) == ["0"]
    with pytest.raises(Evicted):
        await late.settle(["0"], body='"stale"')
    await heir.settle(["0"], body='"fresh"')
    assert [event.outcomes for event in await events(board, "task:completed")] == [['"fresh"']]


async def test_the_token_of_an_earlier_claim_settles_nothing(board):
    await open_board(board, tasks=1)
    agent = await Agent.joined(board)
    await agent.claim(1)
    stale = Settlement("0", agent.tokens["0"], "completed", "{}")
    await agent.settle(["0"], "requeued")
    assert await agent.claim(1) == ["0"]
    await agent.exchange(settlements=[stale])
    assert await events(board, "task:completed") == []


async def test_a_retry_waits_out_its_delay_and_brings_its_history(board):
    await open_board(board, tasks=2)
    agent = await Agent.joined(board)
    await agent.claim(2)
    assert 59_000 < (await agent.settle(["0"], "requeued", "later", delay=60_000)).retry_in <= 60_000
    await agent.settle(["1"], "requeued", "soon", delay=20)
    await asyncio.sleep(0.03)
    (batch,) = (await agent.exchange(room=2, room_by_worker={"w": 2})).batches
    assert (batch.keys, batch.histories) == (["1"], [b"soon"])


async def test_a_task_abandoned_three_times_fails_and_leaves_circulation(board):
    await open_board(board, tasks=1)
    for _ in range(3):
        assert await (await Agent.joined(board)).claim(1) == ["0"]
        await board.evict(["a"], died=True)
    assert await (await Agent.joined(board)).claim(1) == []
    assert [(event.key, event.abandons) for event in await events(board, "task:abandoned")] == [("0", 3)]


async def test_a_graceful_exit_never_counts_as_abandoning(board):
    await open_board(board, tasks=1)
    for _ in range(5):
        agent = await Agent.joined(board)
        assert await agent.claim(1) == ["0"]
        await board.leave(agent.name, agent.session)


async def test_a_last_attempt_runs_alone(board):
    await open_board(board, tasks=5)
    for _ in range(2):
        assert sorted(await (await Agent.joined(board)).claim(2)) == ["0", "1"]
        await board.evict(["a"], died=True)
    agent = await Agent.joined(board)
    (alone,) = await agent.claim(9)
    assert await agent.claim(9) == []
    await agent.settle([alone])
    assert len(await agent.claim(9)) == 1


async def test_a_silent_agent_loses_its_tasks_and_a_beating_one_does_not(board):
    await open_board(board, tasks=2, heartbeat=100, lease=300)
    silent, alive = await Agent.joined(board, "silent"), await Agent.joined(board, "alive")
    await silent.claim(1)
    await alive.claim(1)
    for _ in range(10):
        await asyncio.sleep(0.05)
        await board.heartbeat(alive.name, alive.session)
    assert [(event.agent, event.keys) for event in await events(board, "agent:offline")] == [
        ("silent", ["0"])
    ]


async def test_an_outage_expires_no_lease_and_uses_up_no_deadline(board):
    await open_board(board, tasks=1, heartbeat=10, lease=200, deadline=200)
    await (await Agent.joined(board)).claim(1)
    await asyncio.sleep(0.3)
    state = await snapshot(board)
    assert (state.in_progress, state.halt) == (1, None)


async def test_a_restarted_agent_frees_its_earlier_tasks_at_once(board):
    await open_board(board, tasks=1)
    await (await Agent.joined(board)).claim(1)
    assert await (await Agent.joined(board)).claim(1) == ["0"]


async def test_the_ceiling_holds_and_can_be_lowered(board):
    await open_board(board, tasks=9, max_agents=2)
    first, second = await Agent.joined(board, "a"), await Agent.joined(board, "b")
    assert not await board.join("c", "session")
    await open_board(board, epoch=2, max_agents=1)
    assert (await first.claim(1), await second.claim(1)) == ([], ["0"])


async def test_the_deadline_stops_claims_without_a_monitor(board):
    await open_board(board, tasks=2, deadline=50)
    agent = await Agent.joined(board)
    await asyncio.sleep(0.06)
    assert await agent.claim(1) == []
    assert (await snapshot(board)).halt.reason == "DeadlineReached"


@pytest.mark.parametrize(("fatal", "spared", "claimed"), [(False, SYNTHESIS_WORKER, ["9"]), (True, "", [])])
async def test_a_halted_board_spares_the_worker_whose_tasks_it_hands_out(board, fatal, spared, claimed):
    await open_board(board, tasks=1)
    await post(board, [9], SYNTHESIS_WORKER)
    await board.poll("0-0", Orders(halt=Cause("TooManyFailures", fatal=fatal)))
    agent = await Agent.joined(board)
    assert await agent.claim(2, w=2, **{SYNTHESIS_WORKER: 2}) == claimed
    assert (await agent.exchange()).spared_worker == spared


async def test_a_fault_overrides_an_earlier_halt(board):
    await open_board(board)
    await board.poll("0-0", Orders(halt=Cause("TooManyFailures")))
    await (await Agent.joined(board)).exchange(fault=Cause("Unauthorized", "bad key"))
    assert (await snapshot(board)).halt == Cause("Unauthorized", "bad key", fatal=True)
