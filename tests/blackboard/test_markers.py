"""Stigmergy on the blackboard."""

import asyncio
from collections import Counter

import pytest

from swarmrun.blackboard.messages import Mark, Settlement, StigmergyRules
from tests.support.areas import skewed_rows
from tests.support.board_actors import Agent, events, open_board, post, snapshot

RULES = StigmergyRules(half_life=600_000, exploration=0.1, barren_after=25)


async def board_with(board, areas, rules=RULES):
    await open_board(board, stigmergy=rules)
    for start in range(0, len(areas), 1000):
        await post(board, range(start, len(areas))[:1000], areas=areas[start : start + 1000])
    return await Agent.joined(board)


async def work(agent, areas, heat_of, claims, batch=8):
    """The tasks claimed, each settled with its heat."""
    done = []
    while len(done) < claims:
        keys = await agent.claim(min(batch, claims - len(done)))
        marks = {key: Mark(areas[int(key)], float(heat_of(int(key))), False) for key in keys}
        await agent.exchange(
            settlements=[Settlement(key, agent.tokens[key], "completed", "{}", 0, marks[key]) for key in keys]
        )
        done += map(int, keys)
    return done


async def test_a_marker_decays_by_the_expected_factor(board):
    agent = await board_with(board, ["a", "a"], StigmergyRules(half_life=200))
    await work(agent, "aa", lambda _: 8, 1)
    await asyncio.sleep(0.2)
    await work(agent, "aa", lambda _: 0, 1)
    first, second = await events(board, "task:completed")
    assert first.markers["0"][1:] == (8, False, 1, 8)
    assert second.markers["1"].hot_zone == pytest.approx(8 * 0.5 ** ((second.at - first.at) / 200))
    assert second.markers["1"].hot_zone <= 4
    assert second.markers["1"].depth == 2


@pytest.mark.parametrize("seed", range(5))
async def test_a_fifth_of_the_claims_finds_three_times_the_hits_of_input_order(board, seed):
    rows = skewed_rows(seed)
    areas, hits = [row["area"] for row in rows], [row["text"] == "bad" for row in rows]
    claimed = await work(await board_with(board, areas), areas, hits.__getitem__, len(rows) // 5)
    assert sum(hits[task] for task in claimed) >= 3 * sum(hits) / 5


async def test_when_the_hot_area_goes_cold_the_swarm_moves_on_and_no_area_starves(board):
    areas, paying = [area for area in "abcdefghij" for _ in range(500)], "c"
    agent = await board_with(board, areas)

    async def visits(claims):
        return Counter(
            areas[task] for task in await work(agent, areas, lambda at: areas[at] == paying, claims)
        )

    first = await visits(300)
    assert first["c"] > 240
    assert min(first[area] for area in "abdefghij") >= 3
    paying = "h"
    await visits(100)
    later = await visits(200)
    assert (later["h"] > 160, later["c"]) == (True, 0)


async def test_a_barren_area_is_marked_explored_and_goes_behind_the_others(board):
    areas = ["barren"] * 50
    agent = await board_with(board, areas, StigmergyRules(barren_after=3))
    await work(agent, areas, lambda _: 0, 3, batch=1)
    marked = [
        marker.explored
        for event in await events(board, "task:completed")
        for marker in event.markers.values()
    ]
    assert marked == [False, False, True]
    await post(board, range(50, 100), areas=["fresh"] * 50)
    assert all(int(key) >= 50 for key in await agent.claim(12))


async def test_priority_comes_before_heat(board):
    agent = await board_with(board, ["hot"] * 9)
    await work(agent, ["hot"] * 9, lambda _: 100, 1)
    await post(board, [9], priority="high", areas=["cold"])
    assert await agent.claim(1) == ["9"]
    assert (await snapshot(board)).in_progress == 1
