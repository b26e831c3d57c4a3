import asyncio

import pytest

from swarmrun.blackboard import UNAVAILABLE, Blackboard, Evicted, Forgot, Superseded
from swarmrun.blackboard.messages import Account, Amount, Checkpoint, Orders, Rules
from tests.support.board_actors import Agent, open_board, post, snapshot
from tests.support.ports import free_port
from tests.support.redis_server import RedisServer


async def test_a_new_monitor_keeps_the_board_and_fences_out_the_old(board, redis_server):
    await open_board(board, tasks=2)
    async with Blackboard(redis_server.url, "test") as successor:
        assert sorted(await successor.open(2, Rules(8), Checkpoint("run"))) == ["0", "1"]
    with pytest.raises(Superseded):
        await post(board, [2])
    with pytest.raises(Superseded):
        await open_board(board)


async def test_a_board_that_lost_its_data_counts_the_whole_allowance_as_spent(board):
    await open_board(board, tasks=2)
    await board.redis.flushall()
    with pytest.raises(Forgot):
        await snapshot(board)
    spent = [Account(tokens=30, worker="w", tier="t")]
    checkpoint = Checkpoint("run", version=5, cursor="9999999999999-0", spent=spent, allowance=Amount(50))
    assert await board.open(1, Rules(8), checkpoint) == []
    state, events = await board.poll(checkpoint.cursor, Orders())
    assert state.spent.tokens == 50
    assert [event.type for _, event in events] == ["started"]


async def test_an_agent_notices_lost_writes_and_stops_the_board(board):
    await open_board(board, tasks=2)
    agent = await Agent.joined(board)
    earlier = {key: await board.redis.dump(key) for key in await board.redis.keys()}
    await agent.claim(1)
    for key, value in earlier.items():
        await board.redis.restore(key, 0, value, replace=True)
    with pytest.raises(Evicted):
        await agent.claim(1)
    assert not await board.join("b", "session")
    with pytest.raises(Forgot):
        await snapshot(board)


async def test_events_stay_until_they_are_committed(board):
    await open_board(board, tasks=1)
    _, (first, second) = await board.poll("0-0", Orders())
    assert (await board.poll("0-0", Orders(committed=first[0])))[1] == [second]


async def test_all_of_a_runs_keys_share_one_hash_tag(board):
    await open_board(board, tasks=2)
    await (await Agent.joined(board)).claim(1)
    assert {key.split(b"}")[0] for key in await board.redis.keys()} == {b"swarmrun:{test"}


@pytest.fixture
async def own_board():
    """For a test that reconfigures Redis, which the other tests then do not share."""
    with RedisServer() as server:
        async with Blackboard(server.url, "test") as board:
            yield board


async def test_a_primary_that_waits_for_its_replicas_is_an_outage(own_board):
    await open_board(own_board)
    await own_board.redis.config_set("min-replicas-to-write", 1)
    with pytest.raises(UNAVAILABLE, match="replicas"):
        await own_board.join("a", "session")


async def test_a_primary_that_is_demoted_under_an_idle_agent_is_an_outage(own_board):
    waiting = asyncio.create_task(own_board.wait_for_wake(b"$"))
    while not (await own_board.redis.info("clients"))["blocked_clients"]:
        await asyncio.sleep(0.01)
    await own_board.redis.replicaof("127.0.0.1", free_port())
    with pytest.raises(UNAVAILABLE, match="unblock"):
        await waiting
