"""The operator's whole decision about a run, as a pure function."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from swarmrun.blackboard.messages import Registration
from swarmrun.common.text import clip
from swarmrun.common.times import epoch_seconds, seconds, timestamp
from swarmrun.launch.cluster.conventions import AGENT, MONITOR, REDIS, KubeObject, component_of
from swarmrun.launch.cluster.pod_state import Obstacle, is_ready, is_terminating
from swarmrun.spec import Model, Phase, Spec, Status
from swarmrun_operator.plan import references, scaling
from swarmrun_operator.plan.conditions import with_conditions
from swarmrun_operator.plan.edits import manifest_in_force
from swarmrun_operator.plan.finalizer import needs_finalizer
from swarmrun_operator.plan.needs import Needs, holdings, needs, with_allotment
from swarmrun_operator.plan.obstacles import obstacles
from swarmrun_operator.plan.transitions import (
    NO_BLACKBOARD,
    Goal,
    Transition,
    failed,
    is_queued,
    next_transition,
)
from swarmrun_operator.resources.claims import (
    has_metadata_of,
    is_being_deleted,
    needs_output_claim,
    output_claim,
)
from swarmrun_operator.resources.credentials import Credentials, credentials, credentials_secret
from swarmrun_operator.resources.processes import Processes
from swarmrun_operator.resources.redis import redis_objects
from swarmrun_operator.resources.tenancy import tenancy_objects
from swarmrun_operator.sharing.queue import QUEUED
from swarmrun_operator.state.observed import WORKLOAD_KINDS, ObjectKey, Observed, object_key
from swarmrun_operator.state.run import Manifest, Run

# A restarted operator gives Redis this long to answer before it takes silence for a failed start.
_RESTART_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Plan:
    """The status that a run should have, and the changes that bring the cluster in line with it."""

    status: Status
    objects: list[KubeObject] = field(default_factory=list)
    """The objects to apply."""
    obsolete: list[KubeObject] = field(default_factory=list)
    """The objects to delete, which never include the output claim."""
    references: set[ObjectKey] = field(default_factory=set)
    """The user's objects to look up. A workload is left out until all that it names prove usable."""
    credentials: Credentials | None = None
    """The credentials that Redis must accept."""
    dead_agents: list[Registration] = field(default_factory=list)
    """The agents to evict from the blackboard."""
    delete_first: list[str] = field(default_factory=list)
    """The pods that Kubernetes should delete first when it scales down."""
    clean_up_at: float | None = None
    """When a finished run's remaining objects are due to be deleted."""
    needs: Needs | None = None
    """What the run asks of its namespace's queue. The plan holds once `Observed` has the answer."""
    models: Sequence[Model] = ()
    """The models of the spec that is in force."""
    needs_finalizer: bool = False


def plan(run: Run, observed: Observed) -> Plan:
    transition, blocked = next_transition(run, observed), None
    manifest = run.manifest if isinstance(run.manifest, Manifest) else None
    if transition.refusal and transition.status.accepted:
        manifest = manifest_in_force(transition.status.accepted, observed)
    decided = Plan(transition.status)
    if transition.goal is Goal.WORK and manifest:
        decided = _work(run, manifest, transition.status, observed)
        transition = transition._replace(status=decided.status)
        if is_queued(decided.status):
            blocked = None if decided.status.reason == QUEUED else observed.allotment.waiting
        else:
            blocked = _obstacle(run, decided, observed)
            transition = _with_obstacle(run, manifest.spec, transition, blocked, observed)
    # Even a plan that gives up has its references looked up first, since one of them may be the cause.
    asked, wanted = decided.references, decided.needs
    if not wanted and transition.goal is not Goal.REST and observed.has_processes:
        wanted = holdings(run, manifest, observed)
    if transition.goal is Goal.REST:
        decided, blocked = _idle(run, manifest, transition.status, observed), None
    elif transition.goal is not Goal.WORK:
        obsolete = _wind_down(transition.status, observed, all_of_it=transition.goal is Goal.CLEAR)
        decided = Plan(transition.status, _kept_output(run, manifest, transition.status, observed), obsolete)
    lowered = manifest.lowered if manifest else ""
    return replace(
        decided,
        references=asked,
        needs=wanted,
        needs_finalizer=needs_finalizer(
            run, manifest.spec if manifest else None, transition.status, observed.now
        ),
        models=manifest.spec.models if manifest else (),
        status=with_conditions(transition, blocked, lowered, observed.stored, timestamp(observed.now * 1000)),
        obsolete=[each for each in decided.obsolete if not is_terminating(each)],
        dead_agents=scaling.dead_agents(observed),
    )


def _work(run: Run, manifest: Manifest, before: Status, observed: Observed) -> Plan:
    status, allotment = with_allotment(before, observed), observed.allotment
    spec, accepted, claim = manifest.spec, status.accepted, observed.output_claim
    assert accepted
    has_claim = needs_output_claim(spec)
    being_deleted = has_claim and claim is not None and is_being_deleted(claim, run)
    access = credentials(run, accepted, observed)
    processes = Processes(run, manifest, accepted)
    wanted = [
        *(
            [output_claim(run, spec, accepted.images[AGENT], claim)]
            if has_claim and not being_deleted
            else []
        ),
        *tenancy_objects(run),
        credentials_secret(run, access, observed.certificates),
        *([] if spec.redis else redis_objects(run, spec, accepted.images[REDIS], access, observed)),
        *processes.monitor(
            with_inputs=status.phase is not Phase.AWAITING_APPROVAL,
            metered=allotment.metered and bool(spec.models),
        ),
        *processes.agents(
            {} if run.deleted_at else scaling.replicas(spec, status, observed, allotment.agents)
        ),
    ]
    asked = needs(run, manifest, before, wanted, observed)
    if is_queued(status) or (being_deleted and not accepted.heard):
        return Plan(status, needs=asked)
    named, uses = _references(run, wanted), _references(run, observed.children)
    withheld = [
        each
        for each in wanted
        if not all(references.is_usable(one, observed) for one in named.get(object_key(each), ()))
    ]
    # A withheld workload keeps running with its old configuration, unless that names a forbidden object.
    spared = {component_of(each) for each in withheld}
    kept = {object_key(each) for each in wanted}
    applied = kept - {object_key(each) for each in withheld}
    obsolete = [
        each
        for each in observed.children
        if (
            object_key(each) not in kept
            and not (each["kind"] == "ConfigMap" and component_of(each) in spared)
        )
        or (
            object_key(each) not in applied
            and any(references.is_forbidden(one, observed) for one in uses.get(object_key(each), ()))
        )
    ]
    return Plan(
        status,
        [each for each in wanted if object_key(each) in applied],
        obsolete,
        set().union(*named.values(), *(used for name, used in uses.items() if name not in applied)),
        access,
        delete_first=scaling.delete_first(observed),
        needs=asked,
    )


def _references(run: Run, objects: Iterable[KubeObject]) -> dict[ObjectKey, set[ObjectKey]]:
    workloads = (each for each in objects if each["kind"] in WORKLOAD_KINDS)
    return {object_key(each): references.references(run, each) for each in workloads}


def _obstacle(run: Run, decided: Plan, observed: Observed) -> Obstacle | None:
    found = [*references.obstacles(decided.references, observed), *obstacles(run, observed)]
    if decided.status.reason == NO_BLACKBOARD:
        found.append(Obstacle(NO_BLACKBOARD, decided.status.message))
    return found[0] if found else None


def _with_obstacle(
    run: Run, spec: Spec, transition: Transition, blocked: Obstacle | None, observed: Observed
) -> Transition:
    status, deadline = transition.status, spec.termination.startup_deadline
    assert status.accepted
    overdue = (
        observed.now - epoch_seconds(status.accepted.since) > seconds(deadline)
        and observed.now - observed.watching_since >= _RESTART_GRACE_SECONDS
    )
    if overdue and _cannot_start(status, observed):
        why = blocked.message if blocked else "its pods are not running; see the namespace's events"
        message = f"The run did not start within {deadline}: {why}"
        return transition._replace(
            goal=Goal.REST, status=failed(run, observed, status, "StartupDeadlineExceeded", message)
        )
    if blocked:
        status = status.model_copy(update={"reason": blocked.reason, "message": clip(blocked.message)})
    return transition._replace(status=status)


def _cannot_start(status: Status, observed: Observed) -> bool:
    """Whether the monitor has never reported, or no agent has ever worked and none can run."""
    if status.phase.at_rest:  # A decision is being recorded, and waits for as long as it must.
        return False
    if not (status.accepted and status.accepted.heard):
        return True
    # Tasks that a batch has answered wait for new agents, however long after the start.
    has_worked = status.batches or status.usage.calls or status.tasks.unclaimed < status.tasks.total
    return not (status.agents or has_worked or any(map(is_ready, observed.parts("Pod", AGENT))))


def _wind_down(status: Status, observed: Observed, *, all_of_it: bool) -> list[KubeObject]:
    """The next objects to delete: the agents, then the monitor, and Redis once the last counts are stored."""
    for component, kind in ((AGENT, "Deployment"), (MONITOR, "Deployment"), (REDIS, "StatefulSet")):
        if component == REDIS and _counts(status) != _counts(observed.stored):
            return []
        if observed.parts(kind, component) or observed.parts("Pod", component):
            return observed.parts(kind, component)
    return [each for each in observed.children if all_of_it or each["kind"] == "Secret"]


def _counts(status: Status) -> object:
    return status.tasks.complete, status.tasks.failed, status.usage


def _idle(run: Run, manifest: Manifest | None, status: Status, observed: Observed) -> Plan:
    keep_seconds = manifest.spec.ttl_seconds_after_finished if manifest else 0
    until = epoch_seconds(status.finished_at) + keep_seconds if status.finished_at else 0
    retained = observed.now < until
    # Agents that still hold replies would wait for Redis for as long as its Service gives it a name.
    never_kept = (*WORKLOAD_KINDS, "Secret", "Service")
    obsolete = [each for each in observed.children if not retained or each["kind"] in never_kept]
    kept = _kept_output(run, manifest, status, observed)
    return Plan(status, kept, obsolete, clean_up_at=until if retained else None)


def _kept_output(run: Run, manifest: Manifest | None, status: Status, observed: Observed) -> list[KubeObject]:
    """Updates the output claim, whose deletion policy can still change. A deleted one is not recreated."""
    claim = observed.output_claim
    if not (manifest and status.accepted and claim) or is_being_deleted(claim, run):
        return []
    wanted = output_claim(run, manifest.spec, status.accepted.images[AGENT], claim)
    return [] if has_metadata_of(wanted, claim) else [wanted]
