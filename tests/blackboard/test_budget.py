import random

import pytest

from swarmrun.blackboard.messages import (
    SYNTHESIS_WORKER,
    Amount,
    Orders,
    Reservation,
    SynthesisShare,
    TierRules,
    Verdict,
)
from tests.support.board_actors import Agent, open_board, release, snapshot

GRANTED, WAIT, DENIED = Verdict.GRANTED, Verdict.WAIT, Verdict.DENIED


def ask(tokens, cost=0, worker="w", tier="t", growth=0):
    return Reservation(worker, tier, tokens, cost, growth)


async def test_a_call_waits_while_it_may_still_fit_and_is_denied_when_it_cannot(board):
    await open_board(board, cap={"tokens": 100})
    agent = await Agent.joined(board)
    assert await agent.ask(ask(60), ask(60), ask(101)) == [GRANTED, WAIT, DENIED]
    assert await agent.ask(ask(60), releases=[release(ask(60), 40)]) == [GRANTED]
    assert await agent.ask(ask(60), releases=[release(ask(60), 1)]) == [DENIED]


async def test_dollars_are_capped_exactly_at_the_largest_budget(board):
    await open_board(board, cap={"tokens": 100, "cost": 10**15})
    agent = await Agent.joined(board)
    assert await agent.ask(ask(1, 10**15 - 1), ask(1, 2), ask(1, 1)) == [GRANTED, WAIT, GRANTED]
    assert (await snapshot(board)).reserved == Amount(2, 10**15)


async def test_a_dead_agents_calls_are_charged_in_full_as_estimated(board):
    await open_board(board, cap={"tokens": 100})
    await (await Agent.joined(board)).ask(ask(30, 7))
    await board.evict(["a"], died=True)
    state = await snapshot(board)
    assert (state.spent, state.reserved, state.accounts[0].estimated) == (Amount(30, 7), Amount(), 30)


async def test_oversized_calls_halt_the_run_only_once_the_budget_is_nearly_spent(board):
    await open_board(board, cap={"tokens": 100})
    agent = await Agent.joined(board)
    assert (await agent.ask(*[ask(500)] * 100, ask(96)))[-1] == GRANTED
    await agent.ask(ask(500), releases=[release(ask(96), 96)])
    assert (await snapshot(board)).halt is None
    await agent.ask(*[ask(500)] * 31)
    assert (await snapshot(board)).halt.reason == "BudgetExhausted"


async def test_calls_in_flight_put_at_most_a_share_of_the_budget_at_risk(board):
    await open_board(board, cap={"tokens": 1000}, loss_share=0.4)
    agent = await Agent.joined(board)
    assert (await agent.ask(*[ask(10)] * 19, ask(15), *[ask(10)] * 10)).count(GRANTED) == 20
    assert (await snapshot(board)).reserved.tokens == 200
    await board.evict(["a"], died=True)
    # Large calls may take all that has not been lost, less the one call that may always go.
    agent = await Agent.joined(board)
    assert await agent.ask(*[ask(60)] * 3) == [GRANTED, GRANTED, WAIT]
    assert await agent.ask(ask(700), releases=[release(ask(60), 1)] * 2) == [GRANTED]


async def test_agents_share_the_largest_of_each_figure_that_they_observe(board):
    await open_board(board)
    first, second = await Agent.joined(board, "a"), await Agent.joined(board, "b")
    await first.exchange(observations={"x": 5, "y": -7})
    assert (await second.exchange(observations={"x": 3, "y": -2})).observations == {"x": 5, "y": -2}
    assert (await first.exchange()).observations == {"x": 5, "y": -2}
    assert (await first.exchange()).observations == {}


async def test_the_synthesis_share_grows_with_the_results_and_only_synthesis_may_use_it(board):
    share = SynthesisShare(base=Amount(20), per_byte={"tokens": 2, "cost": 0})
    await open_board(board, cap={"tokens": 100}, synthesis=share)
    agent = await Agent.joined(board)
    await agent.exchange(growth=30)
    assert await agent.ask(ask(21), ask(10, growth=6), ask(100, worker=SYNTHESIS_WORKER)) == [
        DENIED,
        DENIED,
        GRANTED,
    ]


async def test_no_call_runs_ahead_of_the_checkpoint(board):
    await open_board(board, cap={"tokens": 100})
    await board.poll("0-0", Orders(allowance=Amount(10)))
    assert await (await Agent.joined(board)).ask(ask(10), ask(5)) == [GRANTED, WAIT]
    assert (await snapshot(board)).wanted.tokens == 5


async def test_calls_in_flight_are_limited_by_tier_across_agents(board):
    await open_board(board, max_in_flight={"t": 2})
    first, second = await Agent.joined(board, "a"), await Agent.joined(board, "b")
    assert await first.ask(ask(1)) == [GRANTED]
    assert await second.ask(ask(1), ask(1), ask(1, tier="other")) == [GRANTED, WAIT, GRANTED]


@pytest.mark.parametrize("seed", range(10))
async def test_what_is_billed_never_passes_the_cap_under_crashes_and_repeats(board, seed):
    chance, cap, billed = random.Random(seed), 20_000, 0
    await open_board(board, cap={"tokens": cap})
    agents = {name: (await Agent.joined(board, name), []) for name in "abcd"}
    for _ in range(200):
        name = chance.choice("abcd")
        agent, calls = agents[name]
        if chance.random() < 0.05:
            agents[name] = await Agent.joined(board, name), []
            continue
        done = [calls.pop() for _ in range(chance.randint(0, len(calls)))]
        asks = [ask(chance.randint(1, 300)) for _ in range(chance.randint(0, 5))]
        verdicts = await agent.ask(*asks, releases=done)
        if chance.random() < 0.3:
            assert (await board.exchange(agent.last)).verdicts == verdicts
        for granted in (each for each, verdict in zip(asks, verdicts, strict=True) if verdict == GRANTED):
            calls.append(release(granted, used := chance.randint(0, granted.tokens)))
            billed += used
        state = await snapshot(board)
        assert state.reserved.tokens == sum(call.hold.tokens for _, held in agents.values() for call in held)
        assert billed <= state.spent.tokens + state.reserved.tokens <= cap
    assert state.spent.tokens > cap * 0.9


async def test_a_claim_comes_with_as_many_advances_as_fit_and_one_that_does_not_is_no_denial(board):
    await open_board(board, tasks=100, cap={"tokens": 1000})
    agent = await Agent.joined(board)

    async def claim(count, tokens):
        reply = await agent.exchange(room=count, room_by_worker={"w": count}, advances={"w": ask(tokens)})
        return [(len(batch.keys), batch.advances) for batch in reply.batches]

    assert await claim(5, 300) == [(5, 3)]
    assert await claim(50, 5000) == [(50, 0)]
    assert await agent.ask(ask(100)) == [Verdict.GRANTED]
    state = await snapshot(board)
    assert (state.reserved.tokens, state.halt, state.shortfall) == (1000, None, None)


async def test_there_are_no_advances_under_a_rate_limit(board):
    await open_board(board, tasks=1, tiers={ask(1).tier: TierRules(calls=6000)})
    reply = await (await Agent.joined(board)).exchange(
        room=1, room_by_worker={"w": 1}, advances={"w": ask(1)}
    )
    assert [(len(batch.keys), batch.advances) for batch in reply.batches] == [(1, 0)]
