"""Any order of calls, with replies lost and calls repeated, keeps the blackboard equal to its model."""

import asyncio
import itertools
import sys

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from msgspec.structs import replace

from swarmrun.blackboard import Blackboard, Evicted
from swarmrun.blackboard.messages import (
    Amount,
    Checkpoint,
    Exchange,
    Orders,
    Reservation,
    Rules,
    Settlement,
    Verdict,
)
from tests.support.board_actors import post, release
from tests.support.board_model import WAITING, BoardModel

CAP, MAX_AGENTS, MAX_ABANDONS = 300, 3, 3
NAMES = st.sampled_from("abcd")
PICK = st.integers(0, 20)
STATUSES = ["completed", "failed", "parked", *3 * ["requeued"]]
FINAL_EVENTS = {"task:completed", "task:failed", "task:parked"}


class Process:
    """What one agent believes, which may be out of date."""

    def __init__(self, name, session):
        self.name, self.session = name, session
        # The claims that it has been told of, as (key, token), newest first. Settled ones stay, as stale.
        self.claims = []
        self.granted, self.sent = [], []
        self.lost_reply = None


class Swarm(RuleBasedStateMachine):
    def __init__(self, board, wait):
        super().__init__()
        self.board, self.wait = board, wait
        self.model = BoardModel(CAP, MAX_AGENTS, MAX_ABANDONS)
        self.processes, self.numbers = [], itertools.count(1)
        self.cursor, self.records = "0-0", {}

    @initialize(
        topology=st.sampled_from(["mesh", "hierarchical", "hierarchical-mesh"]),
        steered=st.booleans(),
        allowance=st.sampled_from([2 * CAP, CAP // 2]),
    )
    def start(self, topology, steered, allowance):
        self.wait(self.board.redis.flushall())
        self.rules = Rules(
            MAX_AGENTS, MAX_ABANDONS, {"tokens": CAP}, topology=topology, crowned=topology != "mesh", groups=2
        )
        # No lease runs out by chance, however slow the machine is.
        self.rules.lease, self.steered = 10**9, steered
        self.open(self.rules)
        self.raise_allowance(allowance)
        self.post_tasks(6, "normal", times=1)
        for name in "ab":
            self.join(name, times=1)

    # The monitor

    @rule(count=st.integers(1, 4), priority=st.sampled_from(["normal", "high"]), times=st.integers(1, 2))
    def post_tasks(self, count, priority, times):
        first = len(self.model.holders) + len(self.model.records)
        keys = [str(number) for number in range(first, first + count)]
        areas = [f"area {int(key) % 3}" for key in keys] if self.steered else None
        for _ in range(times):
            self.wait(post(self.board, keys, priority=priority, areas=areas))
        self.model.holders |= dict.fromkeys(keys, WAITING)

    @rule(more=st.integers(1, CAP))
    def raise_allowance(self, more):
        self.model.allowance += more
        self.poll(Orders(allowance=Amount(self.model.allowance), committed=self.cursor))

    @rule(leases_run_out=st.booleans())
    def replace_monitor(self, leases_run_out):
        if leases_run_out:
            self.open(replace(self.rules, lease=0))
            for name in list(self.model.registrations):
                self.model.evict(name, died=True)
            self.poll(Orders())
        self.open(self.rules)

    # Agents

    @rule(name=NAMES, times=st.integers(1, 2))
    def join(self, name, times):
        process = Process(name, f"session {next(self.numbers)}")
        for _ in range(times):
            joined = self.wait(self.board.join(name, process.session))
            assert joined == self.model.join(name, process.session)
        if joined:
            self.processes.insert(0, process)

    @rule(name=NAMES, deaths=st.integers(1, 3), room=st.integers(1, 3))
    def crash_in_a_loop(self, name, deaths, room):
        for _ in range(deaths):
            self.join(name, times=1)
            self.take_turn(self.processes[0], room)
            self.take_turn(self.processes[0], room)
            self.agrees_with_the_model()

    @rule(who=PICK, died=st.booleans(), times=st.integers(1, 2))
    def lose_registration(self, who, died, times):
        process = pick(self.processes, who)
        if self.model.has_joined(process.name, process.session):
            self.model.evict(process.name, died)
        for _ in range(times):
            self.wait(self.board.evict([process.name], died=died, session=process.session))

    @precondition(lambda self: self.model.registrations)
    @rule(dice=st.randoms(use_true_random=True), turns=st.integers(1, 12))
    def work(self, dice, turns):
        """With even dice: Hypothesis's taste for small values seldom fills the budget or reuses a claim."""
        joined = [each for each in self.processes if self.model.has_joined(each.name, each.session)]
        for _ in range(turns):
            self.take_turn(
                dice.choice(joined),
                room=dice.randint(0, 3),
                outcomes=[(dice.randint(0, 4), dice.choice(STATUSES)) for _ in range(dice.randint(0, 2))],
                asks=[dice.randint(1, 90) for _ in range(dice.randint(0, 2))],
                percents_used=[dice.choice([0, 10, 100]) for _ in range(dice.randint(0, 2))],
                reply_is_lost=dice.random() < 0.25,
            )
            self.agrees_with_the_model()

    @precondition(lambda self: any(each.sent for each in self.processes))
    @rule(who=PICK, which=PICK)
    def deliver_an_old_request(self, who, which):
        process = pick([each for each in self.processes if each.sent], who)
        self.send(process, pick(process.sent, which))

    @precondition(lambda self: len(self.processes) > len(self.model.registrations))
    @rule(who=PICK)
    def come_back_from_the_dead(self, who):
        process = pick(
            [each for each in self.processes if not self.model.has_joined(each.name, each.session)], who
        )
        self.wait(self.board.heartbeat(process.name, process.session))
        self.take_turn(
            process, room=2, outcomes=[(0, "completed"), (1, "failed")], asks=[1], percents_used=[0]
        )

    def take_turn(self, process, room=0, outcomes=(), asks=(), percents_used=(), reply_is_lost=False):
        """An agent whose last reply was lost sends the same request again."""
        if not process.lost_reply:
            claims = {pick(process.claims, n): status for n, status in outcomes if process.claims}
            by_key = {
                key: Settlement(key, token, status, f"{next(self.numbers)}")
                for (key, token), status in claims.items()
            }
            ended = [(process.granted.pop(), percent) for percent in percents_used if process.granted]
            request = Exchange(
                process.name,
                process.session,
                len(process.sent) + 1,
                releases=[release(ask, ask.tokens * percent // 100) for ask, percent in ended],
                settlements=list(by_key.values()),
                asks=[Reservation("w", "t", tokens, 0) for tokens in asks],
                room=room,
                room_by_worker={"w": room},
            )
            process.sent.insert(0, request)
        if not (reply := self.send(process, request := process.sent[0])):
            return
        gist = reply.verdicts, [(batch.token, batch.keys) for batch in reply.batches]
        assert process.lost_reply in (None, gist)
        process.lost_reply = gist if reply_is_lost else None
        if not reply_is_lost:
            process.claims[:0] = [(key, batch.token) for batch in reply.batches for key in batch.keys]
            verdicts = zip(request.asks, reply.verdicts, strict=True)
            process.granted += [ask for ask, verdict in verdicts if verdict == Verdict.GRANTED]

    def send(self, process, request):
        model = self.model
        if not model.has_joined(process.name, process.session):
            with pytest.raises(Evicted):
                self.wait(self.board.exchange(request))
            return None
        reply = self.wait(self.board.exchange(request))
        if request.sequence > model.registrations[process.name].sequence:
            assert reply.verdicts == model.exchange(request)
            self.poll(Orders())
            for batch in reply.batches:
                self.check_claim(process, batch)
        return reply

    def check_claim(self, process, batch):
        model = self.model
        for number, key in enumerate(batch.keys):
            assert model.holders[key] == process.name
            assert key not in model.tokens and (key, batch.token) not in process.claims
            model.tokens[key] = batch.token
            assert bytes(batch.tasks[number]) == f"task {key}".encode()
            assert ((batch.histories and batch.histories[number]) or None) == model.histories.get(key)
            assert int((batch.abandons and batch.abandons[number]) or 0) == model.abandons[key]

    # What must hold

    @invariant()
    def agrees_with_the_model(self):
        model, state = self.model, self.poll(Orders())
        assert self.records == model.records
        assert state.in_progress == sum(holder is not WAITING for holder in model.holders.values())
        assert (state.spent.tokens, state.reserved.tokens) == (model.spent, model.reserved)
        assert state.spent.tokens + state.reserved.tokens <= CAP
        assert self.wait(self.board.abandons()) == model.abandons
        assert {
            each.name: (each.completed, each.failed) for each in self.wait(self.board.registrations())
        } == {
            name: (registration.settled["completed"], registration.settled["failed"])
            for name, registration in model.registrations.items()
        }
        for key, holder in model.holders.items():
            if holder is not WAITING and model.abandons[key] == MAX_ABANDONS - 1:
                assert model.held_by(holder) == [key], "a last attempt must run alone"

    def finish(self):
        """No task is stranded: one fresh agent can bring them all to their records."""
        for process in self.processes:
            self.lose_registration(self.processes.index(process), died=False, times=1)
        self.open(self.rules)
        self.join("last", times=1)
        last = self.processes[0]
        for _ in range(2 * len(self.model.holders) + 2):
            if self.model.holders:
                self.take_turn(last, room=50, outcomes=[(n, "completed") for n in range(len(last.claims))])
        self.agrees_with_the_model()
        assert not self.model.holders

    def teardown(self):
        if sys.exception() is None and self.processes:
            self.finish()

    def open(self, rules):
        on_board = self.wait(self.board.open(next(self.numbers), rules, Checkpoint("run")))
        assert sorted(on_board) == sorted(self.model.holders)

    def poll(self, orders):
        state, events = self.wait(self.board.poll(self.cursor, orders))
        for self.cursor, event in events:
            if event.type == "task:assigned":
                for key in event.keys:
                    self.model.assign(event.agent, key)
            elif event.type == "task:abandoned":
                self.record(event.key, "abandoned", "")
            elif event.type in FINAL_EVENTS:
                for key, outcome in zip(event.keys, event.outcomes, strict=True):
                    self.record(key, event.type.removeprefix("task:"), outcome)
        return state

    def record(self, key, *record):
        assert key not in self.records, f"task {key} has two final records"
        self.records[key] = record


def pick(choices, number):
    return choices[number % len(choices)]


def test_the_blackboard_agrees_with_its_model(redis_server):
    with asyncio.Runner() as loop:
        board = Blackboard(redis_server.url, "test")
        try:
            run_state_machine_as_test(
                lambda: Swarm(board, loop.run),
                settings=settings(
                    max_examples=40, stateful_step_count=30, suppress_health_check=list(HealthCheck)
                ),
            )
        finally:
            loop.run(board.redis.aclose())
