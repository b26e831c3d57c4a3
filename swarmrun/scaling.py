"""How many agents a run should have. The local launcher and the operator both ask here."""

import math

from swarmrun.spec import Phase, Spec, Status


def wanted_agents(spec: Spec, status: Status) -> int:
    if status.phase.at_rest or status.phase is Phase.SUSPENDED:
        return 0
    backlog = status.tasks.unclaimed + status.tasks.in_progress
    per_agent = min(
        spec.agents.concurrency,
        sum(worker.concurrency or spec.agents.concurrency for worker in spec.workers),
    )
    wanted = math.ceil(backlog / per_agent)
    if status.tasks.in_progress or status.phase is Phase.SYNTHESIZING:
        # The last tasks are spread over all agents, and stopping one could cut off a call that is paid for.
        wanted = max(wanted, status.agents)
    return max(spec.agents.min, min(spec.agents.max, wanted))
