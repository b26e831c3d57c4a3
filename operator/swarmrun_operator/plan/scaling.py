"""How many agent pods each pool should have, and which should go first."""

import math
from collections import Counter

from swarmrun.blackboard.messages import Registration
from swarmrun.common.times import epoch_seconds
from swarmrun.launch.cluster.conventions import AGENT, POOL_LABEL, KubeObject
from swarmrun.launch.cluster.pod_state import died_at, is_terminating
from swarmrun.launch.pools import wanted_pools
from swarmrun.spec import Spec, Status
from swarmrun_operator.state.observed import Observed

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
# A backlog that comes and goes must not start and stop pods all the time.
_STEADY_SECONDS = 30


def replicas(spec: Spec, status: Status, observed: Observed, allotted: int | None = None) -> dict[str, int]:
    """A pool grows only into room that the others' pods, terminating ones too, have really left."""
    if allotted is not None:
        spec = spec.but(agents=spec.agents.but(max=max(spec.agents.min, min(spec.agents.max, allotted))))
    pods = observed.parts("Pod", AGENT)
    ages = (observed.now - epoch_seconds(pod["metadata"]["creationTimestamp"]) for pod in pods)
    if min(ages, default=0) > _STEADY_SECONDS:
        # A pod drains for as long as a task may take, so a task in progress is no reason to keep it.
        tasks = status.tasks
        backlog = {"unclaimed": tasks.unclaimed + tasks.in_progress, "in_progress": 0}
        status = status.model_copy(update={"tasks": tasks.model_copy(update=backlog)})
    present = Counter({_pool(each): each["spec"]["replicas"] for each in observed.parts("Deployment", AGENT)})
    staying = Counter(_pool(pod) for pod in pods if not is_terminating(pod))
    room = spec.agents.max - (present | staying).total() - sum(map(is_terminating, pods))
    counts = {}
    for pool, wanted in wanted_pools(spec, status, present).items():
        growth = min(wanted - present[pool], max(0, room))
        counts[pool], room = present[pool] + growth, room - max(0, growth)
    return counts


def delete_first(observed: Observed) -> list[str]:
    """The pods of dismissed agents that are not yet marked. Such an agent exits with 0, and is restarted."""
    return [
        pod["metadata"]["name"]
        for pod in observed.parts("Pod", AGENT)
        if (pod["metadata"]["name"] in observed.dismissed or _has_left(pod))
        and DELETION_COST not in pod["metadata"].get("annotations", {})
        and not is_terminating(pod)
    ]


def _has_left(pod: KubeObject) -> bool:
    containers = pod.get("status", {}).get("containerStatuses", [])
    states = (each[state] for each in containers for state in ("state", "lastState"))
    return any(state.get("terminated", {}).get("exitCode") == 0 for state in states)


def _pool(found: KubeObject) -> str:
    return str(found["metadata"]["labels"].get(POOL_LABEL, ""))


def dead_agents(observed: Observed) -> list[Registration]:
    """A pod's status lags, so it may still report a death after the restarted agent has registered."""
    deaths = {pod["metadata"]["name"]: died_at(pod) for pod in observed.pods}
    return [
        registration
        for registration in observed.registrations
        if (death := deaths.get(registration.name, math.inf)) is not None
        and registration.joined_at / 1000 <= death
    ]
