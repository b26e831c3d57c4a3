"""What a modelRef resolves to on a cluster, and how runs share a SwarmModel's limits."""

import random
from collections import Counter

import pytest

from swarmrun.blackboard.messages import Reservation, TierRules, Verdict
from swarmrun.blackboard.shares import TierUse
from swarmrun.spec import Model, Phase
from swarmrun_operator.reconcile.model_shares import ModelShares
from tests.operator.world import MODEL, World
from tests.support.board_actors import Agent, open_board

SHARED = {"namespaces": ["te*"], "model": "big", "baseURL": "http://127.0.0.1:2/v1", "requestsPerMinute": 600}
# The API server has filled in the default provider.
ENTRY = {"name": "small", "modelRef": {"name": "shared"}, "provider": "openai"}
LIMIT = 0.98 * 10


def world_with(shared, **options):
    world = World(models=[ENTRY], **options)
    world.models = {"shared": shared} if shared else {}
    return world.settle()


def test_a_run_gets_the_platforms_fields_and_follows_their_edits():
    world = world_with(SHARED | {"provider": "anthropic"}).report(complete=1, unclaimed=1)
    (model,) = world.config("agent").spec.models
    assert (model.provider, model.model, world.config("monitor").shared_tiers) == (
        "anthropic",
        "big",
        ["small"],
    )
    world.models["shared"] |= {"baseURL": "http://127.0.0.1:3/v1"}
    assert world.settle().config("agent").spec.models[0].base_url.endswith(":3/v1")


@pytest.mark.parametrize(
    ("shared", "words"),
    [(None, "has no SwarmModel shared"), (SHARED | {"namespaces": ["other"]}, "not list the namespace team")],
)
def test_a_run_without_its_model_fails_and_starts_when_that_is_cured(shared, words):
    world = world_with(shared)
    assert world.status.reason == "SwarmModelUnavailable" and words in world.status.message
    assert world.settle().holding.keys() == {"Finished", "Stalled"} and not world.objects
    world.models = {"shared": SHARED}
    assert world.settle().status.phase is Phase.PENDING and world.pools


def test_a_retired_model_spares_a_run_at_work_and_does_not_fault_one_that_has_ended():
    working = world_with(SHARED).report(complete=1, unclaimed=1)
    ended = world_with(SHARED).report(Phase.SUCCEEDED, complete=2)
    working.models = ended.models = {}
    assert working.settle().pools and "Stalled" in working.holding
    assert [each.model_ref.name for each in working.plan.models] == ["shared"]
    assert ended.settle().holding.keys() == {"Finished", "Ready"}


def test_the_chart_can_allow_only_swarm_models_which_may_be_at_any_host():
    chart = {"limits": {"requireModelRef": True, "modelHosts": []}}
    assert world_with(SHARED, chart=chart).pools
    assert "allows only a modelRef" in World(chart=chart, models=[MODEL]).settle().status.message


class Callers:
    """Each second a caller sends as many calls as it wants, within its share."""

    def __init__(self, wants, **limits):
        self.wants, self.now, self.sent, self.shares = wants, 0, Counter(), {}
        self.model = Model(name="t", model="m", modelRef={"name": "shared"}, **limits)
        self.advertised = {}
        self.restart_operator()

    def restart_operator(self):
        self.operator = ModelShares(lambda: self.now)

    async def tick(self, seconds=1, away=()):
        for _ in range(seconds):
            self.now += 1
            for run in self.wants:
                self.sent[run] += min(self.wants[run], self.shares.get(run, {}).get("calls", 0))
                if run not in away:
                    await self.operator.update(run[0], run, [self.model], self.exchange_for(run))

    def exchange_for(self, run):
        async def exchange(_, shares):
            if shares:
                self.shares[run] = shares["t"]
            share = self.shares.get(run, {})
            wants_more = self.wants[run] > min(share.values(), default=0)
            return [
                TierUse(
                    "t", int(self.sent[run]), 0, 0, wants_more, run in self.shares, share, self.advertised
                )
            ]

        return exchange

    def total(self, unit="calls"):
        return sum(each.get(unit, 0) for each in self.shares.values())


async def test_namespaces_share_evenly_and_what_one_does_not_use_is_lent():
    callers = Callers(dict.fromkeys(["a1", "a2", "a3", "a4", "b1"], 100), requestsPerMinute=600)
    await callers.tick(15)
    found = {run: share["calls"] for run, share in callers.shares.items()}
    assert found == pytest.approx(
        dict.fromkeys(["a1", "a2", "a3", "a4"], LIMIT / 8) | {"b1": LIMIT / 2}, rel=0.01
    )
    callers.wants["b1"] = 0
    await callers.tick(10)
    assert callers.shares["a1"]["calls"] == pytest.approx(LIMIT / 4, rel=0.01)
    callers.wants["b1"] = 100
    await callers.tick(3)
    assert callers.shares["b1"]["calls"] == pytest.approx(LIMIT / 2, rel=0.01)


@pytest.mark.parametrize(("limit", "expected"), [(4, [1, 1, 2]), (10, [3, 3, 4]), (2, [0, 1, 1])])
async def test_calls_in_flight_that_do_not_divide_evenly_differ_by_one_at_most(limit, expected):
    callers = Callers(dict.fromkeys(["a1", "b1", "c1"], 100), maxInFlight=limit)
    await callers.tick(15)
    assert sorted(each["inFlight"] for each in callers.shares.values()) == expected


async def test_a_limit_that_the_server_advertises_is_shared_too():
    callers = Callers({"a1": 100, "b1": 100})
    callers.advertised = {"calls": 6}
    await callers.tick(15)
    assert callers.shares == {"a1": {"calls": 3}, "b1": {"calls": 3}}


@pytest.mark.parametrize("seed", range(5))
async def test_the_shares_in_force_never_pass_a_limit(seed):
    dice = random.Random(seed)
    callers = Callers(dict.fromkeys(["a1", "a2", "b1", "c1"], 100), requestsPerMinute=600, maxInFlight=3)
    most = 0
    for _ in range(200):
        callers.wants[dice.choice(list(callers.wants))] = dice.choice([0, 0.5, 3, 100])
        if dice.random() < 0.02:
            callers.restart_operator()
        await callers.tick(away=dice.sample(list(callers.wants), 1))
        assert callers.total() <= LIMIT + 1e-9 and callers.total("inFlight") <= 3
        most = max(most, callers.total())
    assert most > 0.9 * LIMIT


async def test_a_blackboard_waits_for_its_share_and_keeps_to_it(board):
    await open_board(board, tiers={"t": TierRules(shared=True)})
    agent, call = await Agent.joined(board), Reservation("w", "t", 1, 0)
    assert await agent.ask(call) == [Verdict.WAIT]
    await board.share([], {"t": {"inFlight": 2}})
    assert await agent.ask(call, call, call) == [Verdict.GRANTED, Verdict.GRANTED, Verdict.WAIT]
    await board.share([], {"t": {"calls": 0}})
    assert (await agent.ask(call, call, call)).count(Verdict.GRANTED) <= 1
    (use,) = await board.share(["t"], {})
    assert use.share == {"calls": 0} and use.calls == use.in_flight >= 2
    await board.share([], {"t": {}})
    assert await agent.ask(call) == [Verdict.GRANTED]
