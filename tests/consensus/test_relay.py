"""The relay's own rules, against real Redis."""

import asyncio

import pytest

from swarmrun.blackboard import Evicted, panels
from tests.support.board_actors import Agent, events, open_board


class Host(Agent):
    relays, read = 0, "0-0"

    async def relay(self, turns=(), summons=(), polls=()):
        self.relays += 1
        self.sent = panels.Relay(
            self.name, self.session, self.relays, self.read, {"w": True}, [], turns, summons, polls
        )
        await self.board.relay(self.sent)

    async def letters(self, kind):
        letters, self.read = await panels.read_inbox(self.board, self.name, self.read)
        return [letter for letter in letters if isinstance(letter, kind)]


def turn(member, asking=False, mail=(), notes=(), **more):
    return panels.ReplicaUpdate("0", 1, member, f"state of {member}", asking, mail, notes, **more)


@pytest.fixture
async def hosts(board):
    """A chair and another agent, with one member each of a panel whose patience is 20 ms."""
    await open_board(board, tasks=1)
    chair, other = [await Host.joined(board, name) for name in "ab"]
    await other.relay()
    await chair.claim(1)
    await chair.relay(summons=[panels.StartPanel("0", "w", "task", members=2, timeout=10, retries=1)])
    for host in chair, other:
        (assignment,) = await host.letters(panels.HostReplicas)
        (host.member,) = assignment.members
    return chair, other


async def test_a_repeated_relay_changes_nothing_and_a_forgotten_one_is_noticed(board, hosts):
    chair, other = hosts
    await other.relay([turn(other.member, mail=[([chair.member], "hello")], answer="yes")])
    await board.relay(other.sent)
    assert [mail.body for mail in await chair.letters(panels.ReplicaMail)] == ["hello"]
    assert len(await events(board, "vote:received")) == 1
    other.relays += 1
    with pytest.raises(Evicted):
        await other.relay()


async def test_a_lost_hosts_member_goes_to_the_chair_and_its_late_vote_is_refused(board, hosts):
    chair, other = hosts
    await other.relay([turn(other.member, asking=True)])
    await board.evict([other.name], died=True)
    with pytest.raises(Evicted):
        await other.relay([turn(other.member, answer="late")])
    await chair.relay(polls=["0"])
    (assignment,) = await chair.letters(panels.HostReplicas)
    assert (assignment.members, assignment.states) == ([other.member], [f"state of {other.member}"])
    assert not await board.redis.keys("*inbox:b")


async def test_a_panel_times_out_only_once_nobody_is_asking_a_model_or_may_be_dead(board, hosts):
    chair, other = hosts
    faulty = {"type": "replica:faulty", "replica": 0, "reason": "it equivocated"}
    await other.relay([turn(other.member, asking=True, notes=[faulty, faulty])])
    await asyncio.sleep(0.05)
    await board.heartbeat(other.name, other.session)
    await chair.relay(polls=["0"])
    assert not await events(board, "consensus:failed")

    await other.relay([turn(other.member, answer="yes")])
    await asyncio.sleep(0.05)
    await chair.relay(polls=["0"])
    assert not await events(board, "consensus:failed")

    await board.heartbeat(other.name, other.session)
    await chair.relay(polls=["0"])
    (report,) = await chair.letters(panels.PanelReport)
    assert (report.ending, report.answers, report.faulty) == ("timeout", ["yes"], [0])
    (accusation,) = await events(board, "replica:faulty")
    assert accusation.details == [{"panel": 1, "replica": 0, "reason": "it equivocated"}]


@pytest.mark.parametrize("status", ["completed", "failed", "parked"])
async def test_a_panel_leaves_the_board_with_its_task(board, hosts, status):
    chair, other = hosts
    assert await board.redis.keys("*panel*")
    await chair.settle(["0"], status)
    await other.relay([turn(other.member, answer="late")])
    assert await other.letters(panels.PanelEnded)
    assert not await board.redis.keys("*panel*")
