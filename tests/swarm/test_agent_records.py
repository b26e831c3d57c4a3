"""What the client says of an agent."""

from datetime import UTC, datetime

from swarmrun.client import Swarm


def test_an_agent_without_work_is_idle_and_has_a_recent_heartbeat(swarm):
    swarm.handler("async def work(task, ctx): return 1")
    swarm.spec |= {"open": True, "inputs": []}
    started = datetime.now(UTC)
    with Swarm.start(swarm.folder / swarm.write(), swarm.output) as run:
        done = run.wait_for_task(run.dispatch({}))
        (agent,) = run.agents()
    assert (agent.id, agent.status, agent.current_task) == (done.claimed_by, "idle", None)
    assert started <= agent.last_heartbeat <= datetime.now(UTC)
