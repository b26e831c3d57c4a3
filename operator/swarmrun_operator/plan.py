"""The operator's whole decision about a run, as a pure function."""

from dataclasses import dataclass

from swarmrun.cluster.conventions import KubeObject
from swarmrun.cluster.pods import is_dead, is_terminating
from swarmrun.errors import ManifestError
from swarmrun.scaling import wanted_agents
from swarmrun.spec import Status
from swarmrun_operator.objects.claims import is_doomed, output_claim
from swarmrun_operator.objects.processes import agent_objects, monitor_objects
from swarmrun_operator.objects.redis import redis_objects
from swarmrun_operator.observed import Images, Observed, Run
from swarmrun_operator.status import AWAITING_MONITOR, next_status


@dataclass(frozen=True)
class Plan:
    status: Status
    objects: list[KubeObject]
    """To apply, in this order."""
    obsolete: list[KubeObject]
    """To delete. Never the output claim."""
    dead_agents: list[str]
    """To evict from the blackboard."""


def plan(run: Run, observed: Observed, images: Images) -> Plan:
    status = next_status(run, observed)
    objects = _objects(run, observed, status, images)
    wanted = {identity(each) for each in objects}
    obsolete = [
        each for each in observed.children if identity(each) not in wanted and not is_terminating(each)
    ]
    alive = {pod["metadata"]["name"] for pod in observed.pods if not is_dead(pod)}
    return Plan(
        status,
        objects,
        # Redis may hold the only copy of an ending, so nothing goes until .status has it too.
        obsolete if observed.stored.phase.final or not status.phase.final else [],
        [agent for agent in observed.seats if agent not in alive],
    )


def identity(found: KubeObject) -> tuple[str, str]:
    return found["kind"], found["metadata"]["name"]


def _objects(run: Run, observed: Observed, status: Status, images: Images) -> list[KubeObject]:
    manifest, claim = run.manifest, observed.output_claim
    if isinstance(manifest, ManifestError):
        return []
    doomed = claim is not None and is_doomed(claim, run)
    output = [] if doomed else [output_claim(run, manifest.spec.output, images.agent, claim)]
    if status.phase.final or observed.stored.phase.final:
        # Its deletion policy can still change, but an output that someone deleted is not made anew.
        return output if claim else []
    if doomed and status.reason == AWAITING_MONITOR:
        return []
    return [
        *output,
        *redis_objects(run, manifest.spec, images.redis, observed),
        *monitor_objects(run, manifest, images.agent),
        *agent_objects(run, manifest, images.agent, wanted_agents(manifest.spec, status)),
    ]
