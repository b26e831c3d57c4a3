"""A quota's cap, with real blackboards, under any order of calls, crashes, deletions and period turns."""

import random
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from swarmrun.blackboard import Blackboard
from swarmrun.blackboard.messages import Reservation, Verdict
from swarmrun.blackboard.meter import MeterOrder
from swarmrun.common.times import epoch_seconds
from swarmrun.spec.quota import QuotaSpec, QuotaStatus
from swarmrun_operator.reconcile.ledgers import Ledgers
from swarmrun_operator.sharing import ledger
from swarmrun_operator.sharing.ledger import Quota, Spender, unspent
from swarmrun_operator.sharing.periods import empty_period
from tests.support.board_actors import Agent, open_board, release

DAY, MONDAY = 86_400, epoch_seconds("2027-01-04T00:00:00Z")
CALL = Reservation("w", "t", 100, 100_000)


class Crash(Exception):
    pass


class Team:
    """Runs under some quotas. The operator may die before or after any of its writes."""

    def __init__(self, url, stack, **specs):
        self.url, self.stack, self.now = url, stack, MONDAY
        self.stored = {name: Quota(name, QuotaSpec(**spec), QuotaStatus()) for name, spec in specs.items()}
        self.agents, self.in_flight, self.late_orders = {}, {}, []
        # The tokens that the model has billed, by the day on which each call was sent.
        self.bill = Counter()
        self.crashes = lambda: False
        self.restart_operator()

    def restart_operator(self):
        self.ledgers = Ledgers(self.save, lambda: self.now)
        self.ledgers.quotas = dict(self.stored)

    def may_crash(self):
        if self.crashes():
            raise Crash

    async def save(self, quota):
        self.may_crash()
        status = QuotaStatus.model_validate_json(quota.status.model_dump_json())
        self.stored[quota.name] = replace(quota, status=status)
        self.may_crash()
        return self.stored[quota.name]

    async def start(self, uid):
        """Also what happens to a run whose Redis has lost its data."""
        board = await self.stack.enter_async_context(Blackboard(self.url, uid))
        await board.redis.delete(board.prefix + "state")
        await open_board(board, meter="first")
        self.agents[uid], self.in_flight[uid] = await Agent.joined(board), []

    async def delete(self, uid):
        del self.agents[uid]
        quotas = (each.at(self.now) for each in self.ledgers.quotas.values() if each.slice_of(uid))
        await self.ledgers.store([each.without_slice(uid) for each in quotas])

    async def call(self, uid, count=1, tokens=100):
        verdicts = await self.agents[uid].ask(*[CALL] * count)
        granted = verdicts.count(Verdict.GRANTED)
        self.in_flight[uid] += [tokens] * granted
        self.bill[self.now // DAY] += tokens * granted
        return granted

    async def answer(self, uid):
        answered, self.in_flight[uid] = self.in_flight[uid], []
        await self.agents[uid].ask(releases=[release(CALL, each, 1000 * each) for each in answered])

    async def lease(self, uid, closing=False):
        board = self.agents[uid].board

        async def meter(order):
            self.late_orders.append((board, order))
            self.may_crash()
            reading = await board.meter(order)
            self.may_crash()
            return reading

        self.now += 1
        return await self.ledgers.lease(Spender(uid, uid, {"t": "small"}), meter, closing=closing)

    async def work(self, rounds, calls=4):
        for _ in range(rounds):
            for uid in self.agents:
                await self.call(uid, calls)
                await self.lease(uid)
                await self.call(uid, calls, tokens=60)
                await self.answer(uid)


@pytest.fixture
async def team_with(board, redis_server):
    async with AsyncExitStack() as stack:
        yield lambda **specs: Team(redis_server.url, stack, **specs)


@pytest.mark.parametrize("seed", range(6))
async def test_the_bill_never_passes_any_cap(team_with, seed):
    team, dice = (
        team_with(day={"tokens": 4000, "period": "Day"}, week={"usd": 0.009, "period": "Week"}),
        random.Random(seed),
    )
    team.crashes = lambda: dice.random() < 0.05
    for step in range(300):
        while len(team.agents) < 3:
            await team.start(f"run-{step}-{len(team.agents)}")
        uid, roll = dice.choice(list(team.agents)), dice.random()
        try:
            if roll < 0.35:
                await team.call(uid, dice.randint(1, 8), tokens=dice.randint(70, 100))
            elif roll < 0.55:
                await team.answer(uid)
            elif roll < 0.9:
                await team.lease(uid, closing=dice.random() < 0.1)
            elif roll < 0.96 and team.late_orders:
                late_board, order = dice.choice(team.late_orders)
                await late_board.meter(order)
            elif roll < 0.975:
                await team.start(uid)
            elif roll < 0.99:
                await team.delete(uid)
            elif team.now < MONDAY + 5 * DAY:
                team.now += DAY
        except Crash:
            team.restart_operator()
        assert max(team.bill.values(), default=0) <= 4000 and team.bill.total() <= 9000

    assert team.bill.total() > 1000, "too little was spent to show anything"
    team.crashes = lambda: False
    for uid in {each.uid for each in team.stored["week"].status.slices}:
        team.agents.setdefault(uid)
        await team.delete(uid)
    assert team.stored["week"].spent.tokens >= team.bill.total()


async def test_many_runs_use_all_of_a_cap_and_go_on_when_it_is_raised_or_the_period_turns(team_with):
    team = team_with(team={"tokens": 10_000, "period": "Day"})
    for number in range(8):
        await team.start(f"run-{number}")
    await team.work(rounds=12)
    assert 10_000 - CALL.tokens < team.bill.total() <= 10_000
    await team.call("run-0")
    assert "tokens left until 2027-01-05T00:00:00Z" in (await team.lease("run-0")).balance

    team.stored["team"] = replace(team.stored["team"], spec=QuotaSpec(tokens=12_000, period="Day"))
    team.restart_operator()
    await team.work(rounds=6)
    assert 12_000 - CALL.tokens < (first_day := team.bill.total()) <= 12_000

    for uid in team.agents:
        await team.lease(uid, closing=True)
    team.now += DAY
    await team.work(rounds=1)
    status = team.stored["team"].status
    assert team.bill.total() > first_day == status.previous.tokens
    assert sum(each.tokens for each in status.previous.charges) == first_day
    assert {(each.run, each.model) for each in status.previous.charges} == {
        (uid, "small") for uid in team.agents
    }


async def test_a_run_spends_nothing_without_a_slice_and_returns_what_it_does_not_use(team_with):
    team = team_with(team={"usd": 1})
    await team.start("a")
    assert await team.call("a", 3) == 0
    await team.lease("a")
    assert await team.call("a", 3, tokens=10) == 3
    await team.answer("a")
    await team.lease("a", closing=True)
    await team.delete("a")
    spent = team.stored["team"].spent
    assert (spent.calls, spent.tokens, spent.usd, spent.estimated_usd) == (3, 30, 0.00003, 0)


async def test_a_slice_that_is_lost_with_its_redis_is_charged_as_an_estimate(team_with):
    team = team_with(team={"tokens": 100_000})
    await team.start("a")
    await team.call("a", 2)
    await team.lease("a")
    lost = unspent(team.stored["team"].slice_of("a"))["tokens"]
    await team.start("a")
    assert await team.call("a") == 0
    await team.lease("a")
    (charge,) = team.stored["team"].spent.charges
    assert (charge.run, charge.model, charge.tokens, charge.estimated_tokens) == (
        "a",
        "(unknown)",
        lost,
        lost,
    )
    assert 200 <= lost <= 400


async def test_a_redis_that_is_restored_from_an_older_file_does_not_spend_its_grants_again(team_with):
    team = team_with(team={"tokens": 5000})
    await team.start("a")
    await team.work(rounds=1)
    board = team.agents["a"].board
    older = await board.redis.get(board.prefix + "state")
    await team.work(rounds=5)
    await board.redis.set(board.prefix + "state", older)
    await team.lease("a")
    await team.work(rounds=20)
    assert 4000 < team.bill.total() <= 5000


async def test_a_restarted_monitor_keeps_the_slice_and_a_resumed_run_does_not(team_with):
    team = team_with(team={"tokens": 100_000})
    await team.start("a")
    await team.call("a")
    await team.lease("a")
    board = team.agents["a"].board
    await open_board(board, epoch=2, meter="first")
    assert await team.call("a") == 1
    await open_board(board, epoch=3, meter="second")
    assert await team.call("a") == 0
    await open_board(board, epoch=4)
    assert await team.call("a") == 1 and await board.meter(MeterOrder()) is None


async def test_a_lowered_cap_takes_back_the_slices(team_with):
    team = team_with(team={"tokens": 100_000})
    await team.start("a")
    await team.call("a", 10)
    await team.lease("a")
    team.stored["team"] = replace(team.stored["team"], spec=QuotaSpec(tokens=0))
    team.restart_operator()
    await team.lease("a")
    assert await team.call("a") == 0


async def test_a_long_list_of_charges_is_summed_and_loses_nothing(team_with, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_CHARGES", 2)
    team = team_with(team={"tokens": 100_000})
    for uid, tokens in (("a", 10), ("b", 40), ("c", 30), ("d", 20)):
        await team.start(uid)
        await team.call(uid)
        await team.lease(uid)
        await team.call(uid, tokens=tokens)
        await team.answer(uid)
        await team.lease(uid, closing=True)
    charges = [(each.run, each.tokens) for each in team.stored["team"].spent.charges]
    assert charges == [("b", 40), ("c", 30), ("(others)", 30)]


@pytest.mark.parametrize(
    ("period", "start", "end"),
    [
        ("Day", "2028-01-31", "2028-02-01"),
        ("Week", "2028-01-31", "2028-02-07"),
        ("Month", "2028-01-01", "2028-02-01"),
    ],
)
def test_periods_follow_the_calendar(period, start, end):
    found = empty_period(period, epoch_seconds("2028-01-31T23:59:59Z"))
    assert (found.start, found.end) == (f"{start}T00:00:00Z", f"{end}T00:00:00Z")
    assert empty_period(period, epoch_seconds(found.end)).start == found.end
