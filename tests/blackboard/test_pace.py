"""The rate control's Lua, run in Redis against simulated servers on a simulated clock."""

import asyncio
import heapq
import math
import random
from collections import Counter
from importlib.resources import files
from types import SimpleNamespace

import msgspec
import pytest

from swarmrun.blackboard.messages import Orders, Reservation, ServerReport, TierRules, Verdict
from tests.support.board_actors import Agent, open_board, release
from tests.support.limited_servers import Bucket, Window

INCLUDES = files("swarmrun.blackboard") / "scripts/includes"
STEP = (
    "\n".join((INCLUDES / f"{name}.lua").read_text() for name in ("rate_limit", "queueing", "pace"))
    + """
local now, stated, report, calls, room = unpack(cmsgpack.unpack(ARGV[1]))
local pace = ARGV[2] == "" and new_pace(now) or cmsgpack.unpack(ARGV[2])
local flying, granted = { calls = calls, tokens = 1000 * calls }, 0
learn_from_report(pace, stated, flying, report, now)
while granted < room and not admit(pace, stated, flying, now) do
  granted, flying.calls, flying.tokens = granted + 1, flying.calls + 1, flying.tokens + 1000
end
return { granted, cmsgpack.pack(pace) }
"""
)
TICK_MS, SWARM = 50, 512


async def simulate(board, serve, seconds, stated=None, timeout=300, advertised=None):
    """`serve` takes the time, and gives a latency and, for a refusal, its Retry-After.

    Each call reserves 1,000 tokens and uses 100.
    """
    step, pace, flying = board.redis.register_script(STEP), b"", []
    seen = SimpleNamespace(taken=[], refused=[], latencies=[])
    for now in range(0, seconds * 1000, TICK_MS):
        report = ServerReport(
            "t", fastest=10**9, refused_age=10**9, timeout=timeout * 1000, advertised=advertised or {}
        )
        while flying and flying[0][0] <= now:
            _, sent, retry_after = heapq.heappop(flying)
            if retry_after < 0:
                report.answered += 1
                report.fastest = min(report.fastest, now - sent)
            else:
                report.refused += 1
                report.refused_age = min(report.refused_age, now - sent)
                report.retry_after = max(report.retry_after, 1000 * retry_after)
        report.reserved, report.used = 1000 * report.answered, 100 * report.answered
        request = [now, stated or TierRules(), report, len(flying), SWARM - len(flying)]
        granted, pace = await step(args=[msgspec.msgpack.encode(request), pace])
        for _ in range(granted):
            latency, retry_after = serve(now / 1000)
            heapq.heappush(flying, (now + 1000 * latency, now, -1 if retry_after is None else retry_after))
            (seen.taken if retry_after is None else seen.refused).append(now / 1000)
            seen.latencies.append(latency)
    return seen


def limited_by(limiter, tells=True):
    return lambda now: (0.04, tells * math.ceil(wait)) if (wait := limiter.take(now)) else (1, None)


@pytest.mark.parametrize("tells", [True, False])
@pytest.mark.parametrize(
    ("kind", "rate", "size", "seconds"),
    [
        (Bucket, 100, 100, 90),
        (Bucket, 200, 40, 180),
        (Window, 100, 1, 120),
        (Window, 50, 60, 120),
    ],
)
async def test_an_undisclosed_limit_is_nearly_reached_with_few_refusals(
    board, kind, rate, size, seconds, tells
):
    seen = await simulate(board, limited_by(kind(rate, size), tells), seconds)
    assert len(seen.taken) - (size if kind is Bucket else 0) >= 0.9 * rate * seconds
    assert len(seen.refused) < 0.03 * len(seen.taken)


async def test_a_large_burst_that_runs_out_costs_one_wave_of_refusals(board):
    seen = await simulate(board, limited_by(Bucket(20, 1200)), 90)
    assert len(seen.taken) - 1200 >= 0.9 * 20 * 90
    assert len(seen.refused) < SWARM
    assert sum(at > 10 for at in seen.refused) < 0.03 * 20 * 80


@pytest.mark.parametrize("rate", [20, 300])
async def test_a_limit_that_changes_is_followed(board, rate):
    before, after = limited_by(Bucket(100, 100)), limited_by(Bucket(rate, rate))
    seen = await simulate(board, lambda now: (before if now < 20 else after)(now), 150)
    assert sum(at >= 110 for at in seen.taken) >= 0.9 * rate * 40
    assert sum(at >= 110 for at in seen.refused) < 0.03 * rate * 40


async def test_refusals_that_have_nothing_to_do_with_the_rate_do_not_bring_it_to_a_stop(board):
    chance = random.Random(1)
    seen = await simulate(board, lambda now: (0.04, 0) if chance.random() < 0.03 else (1, None), 60)
    assert sum(at >= 40 for at in seen.taken) > 20 * 400


async def test_no_call_goes_before_retry_after_has_passed(board):
    seen = await simulate(board, lambda now: (0.04, 7) if 2 <= now < 2.2 else (1, None), 12)
    assert 9 <= min(at for at in seen.taken if at >= 2.1) < 9.2


@pytest.mark.parametrize(
    "limit",
    [
        {"stated": TierRules(calls=1200)},
        {"stated": TierRules(tokens=120_000)},
        {"advertised": {"calls": 19.6}},
    ],
)
async def test_a_known_limit_is_kept_in_every_minute(board, limit):
    seen = await simulate(board, lambda now: (3, None), 80, **limit)
    by_second = Counter(map(int, seen.taken))
    minutes = [sum(by_second[second] for second in range(start, start + 60)) for start in range(20)]
    assert max(minutes) <= 1200
    assert minutes[-1] >= 1140


async def test_a_server_that_queues_is_kept_busy_with_a_short_queue(board):
    slots = [0] * 8

    def serve(now):
        heapq.heapreplace(slots, done := max(now, slots[0]) + 1)
        return done - now, None

    seen = await simulate(board, serve, 150, timeout=40)
    assert len(seen.taken) >= 0.95 * 8 * 150
    assert max(seen.latencies[-300:]) < 15


@pytest.mark.parametrize(
    ("latency", "mean"),
    [(lambda chance: chance.lognormvariate(0, 1.3), 2.33), (lambda chance: chance.uniform(14, 18), 16)],
    ids=["long-tailed", "slow"],
)
async def test_a_healthy_server_is_not_held_back(board, latency, mean):
    chance = random.Random(1)
    seen = await simulate(board, lambda now: (latency(chance), None), 60, timeout=30)
    assert seen.taken[SWARM - 1] <= 0.4
    assert len(seen.taken) >= 0.95 * 60 * SWARM / mean


async def test_work_that_becomes_slow_is_not_taken_for_a_queue_for_long(board):
    seen = await simulate(board, lambda now: (0.5 if now < 3 else 12, None), 130, timeout=30)
    assert sum(at >= 94 for at in seen.taken) >= 0.95 * 3 * SWARM


@pytest.mark.parametrize("answered", [0, 1])
async def test_a_run_is_rate_limited_while_it_tries_a_server_that_last_refused(board, answered):
    await open_board(board, tiers={"t": TierRules()})
    agent, ask = await Agent.joined(board), Reservation("w", "t", 10, 0)

    async def reason():
        (registration,) = await board.registrations()
        return registration.notice and registration.notice.reason

    await agent.ask(ask, ask)
    await agent.exchange(releases=[release(ask, 0)], reports=[ServerReport("t", refused=1)])
    await asyncio.sleep(1)  # The swarm's pause.
    assert await agent.ask(ask) == [Verdict.GRANTED]
    assert await reason() == "RateLimited"
    # It ends with an answer, though a call is still out, or else when nobody tries the server any more.
    report = ServerReport("t", answered, reserved=10, used=10, timeout=60_000)
    await agent.exchange(releases=[release(ask, 0)] * (2 - answered), reports=[report])
    assert await reason() is None


@pytest.mark.parametrize("limit", ["stated", "learnt"])
async def test_a_run_stays_rate_limited_while_its_monitor_restarts(board, limit):
    stated = TierRules(calls=1) if limit == "stated" else TierRules()
    await open_board(board, tiers={"t": stated}, cap={"tokens": 1000})
    agent, ask = await Agent.joined(board), Reservation("w", "t", 10, 0)
    await agent.ask(ask, ask)
    await board.poll("0-0", Orders(freeze=True))
    await agent.exchange(reports=[ServerReport("t", refused=int(limit == "learnt"))])
    for _ in range(20):  # For longer than a notice lasts.
        assert await agent.ask(ask) == [Verdict.WAIT]
        await asyncio.sleep(0.1)
    if limit == "learnt":
        await agent.exchange(releases=[release(ask, 10)] * 2, asks=[ask])
    (registration,) = await board.registrations()
    assert registration.notice.reason == "RateLimited"
