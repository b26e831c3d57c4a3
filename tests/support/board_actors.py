"""A monitor and agents reduced to their calls on the blackboard."""

import uuid

from swarmrun.blackboard.messages import (
    Amount,
    Checkpoint,
    Exchange,
    Hold,
    Orders,
    Release,
    Rules,
    Settlement,
    Usage,
)


async def open_board(board, tasks=0, epoch=1, **rules):
    """Opens with an allowance that never holds a call back, and posts tasks "0", "1" and so on."""
    await board.open(epoch, Rules(**{"max_agents": 8} | rules), Checkpoint("run"))
    await board.poll("0-0", Orders(allowance=Amount(10**15, 10**15)))
    if tasks:
        await post(board, range(tasks))


async def post(board, keys, worker="w", priority="normal", areas=None):
    await board.post(worker, priority, {str(key): f"task {key}" for key in keys}, areas)


async def snapshot(board):
    return (await board.poll("0-0", Orders()))[0]


async def events(board, kind):
    return [event for _, event in (await board.poll("0-0", Orders()))[1] if event.type == kind]


def release(ask, tokens, cost=0):
    return Release(Hold(ask.worker, ask.tier, 1, ask.tokens, ask.cost, ask.growth), Usage(1, tokens, cost))


class Agent:
    def __init__(self, board, name):
        self.board, self.name, self.session, self.sequence = board, name, uuid.uuid4().hex, 0
        self.tokens = {}

    @classmethod
    async def joined(cls, board, name="a"):
        agent = cls(board, name)
        assert await board.join(name, agent.session)
        return agent

    async def exchange(self, **fields):
        self.sequence += 1
        self.last = Exchange(self.name, self.session, self.sequence, **fields)
        reply = await self.board.exchange(self.last)
        self.tokens |= {key: batch.token for batch in reply.batches for key in batch.keys}
        return reply

    async def claim(self, room, **by_worker):
        reply = await self.exchange(room=room, room_by_worker=by_worker or {"w": room})
        return [key for batch in reply.batches for key in batch.keys]

    async def settle(self, keys, status="completed", body="{}", delay=0):
        return await self.exchange(
            settlements=[Settlement(key, self.tokens[key], status, body, delay) for key in keys]
        )

    async def ask(self, *asks, releases=()):
        return (await self.exchange(asks=list(asks), releases=list(releases))).verdicts
