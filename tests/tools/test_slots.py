import asyncio
from functools import partial

from swarmrun.tools.slots import SwarmSlots
from tests.support.board_actors import Agent, open_board


async def slots_of(board, name, limit):
    agent = await Agent.joined(board, name)
    return SwarmSlots("f", limit, partial(board.tool_tickets, name, agent.session))


async def test_the_limit_holds_across_agents_and_is_reached(board):
    await open_board(board)
    agents = [await slots_of(board, name, 3) for name in "abc"]
    running, seen, full = set(), [], asyncio.Event()

    async def call(number):
        async with agents[number % 3].slot():
            running.add(number)
            seen.append(len(running))
            if len(running) == 3:
                full.set()
            await full.wait()
            await asyncio.sleep(0.002)
            running.remove(number)

    await asyncio.gather(*map(call, range(30)))
    assert (max(seen), len(seen)) == (3, 30)
    for each in agents:
        each.close()


async def test_turns_go_in_order_and_a_dead_agents_are_freed(board):
    await open_board(board)
    agents = [await Agent.joined(board, name) for name in "abc"]
    a, b, c = (partial(board.tool_tickets, each.name, each.session, "f", 1) for each in agents)
    assert [await a([1]), await b([1]), await c([1]), await a([1])] == [[1], [], [], [1]]
    assert [await a([2]), await c([1]), await b([1])] == [[], [], [1]]
    await board.evict(["b"], died=True)
    assert [await b([1]), await a([2]), await c([1])] == [[], [], [1]]
    await Agent.joined(board, "c")
    assert await a([2]) == [2]


async def test_a_call_that_is_cancelled_while_it_waits_leaves_the_queue(board):
    await open_board(board)
    a, b = await slots_of(board, "a", 1), await slots_of(board, "b", 1)

    async def call(slots):
        async with slots.slot():
            return True

    async with a.slot():
        before, waiting = await board.redis.get(f"{board.prefix}tickets:f"), asyncio.create_task(call(b))
        while await board.redis.get(f"{board.prefix}tickets:f") == before:
            await asyncio.sleep(0.005)
        waiting.cancel()
    assert await call(a)
    a.close()
    b.close()
