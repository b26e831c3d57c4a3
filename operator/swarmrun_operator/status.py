"""What a run's .status should say. It is the monitor's report, wherever there is one."""

from datetime import datetime

from swarmrun.cluster.conventions import AGENT, component_of
from swarmrun.cluster.pods import is_ready, obstacle
from swarmrun.errors import ManifestError
from swarmrun.spec import Phase, Spec, Status
from swarmrun.spec.base import seconds
from swarmrun.spec.status import clip, timestamp
from swarmrun_operator.objects.claims import is_doomed
from swarmrun_operator.observed import Observed, Run

# The reason in the status until the monitor's first report.
AWAITING_MONITOR = "AwaitingMonitor"
# An operator that was away gives Redis this long to answer before it takes silence for a failed start.
_FIRST_LOOK_SECONDS = 10


def next_status(run: Run, observed: Observed) -> Status:
    return _decide(run, observed).with_conditions(observed.stored, timestamp(observed.now * 1000))


def _decide(run: Run, observed: Observed) -> Status:
    stored, reported = observed.stored, observed.reported
    if stored.phase.final:
        return _after_the_end(run, observed)
    if isinstance(run.manifest, ManifestError):
        return _failed(run, observed, run.manifest.reason, str(run.manifest))
    if reported and _is_news(reported, stored, run):
        status = reported
    elif stored.conditions and stored.reason != AWAITING_MONITOR:
        status = stored
    else:
        status = _awaiting_monitor(run, observed)
    if _cannot_start(status, observed) and _is_overdue(run.manifest.spec, observed):
        deadline = run.manifest.spec.termination.startup_deadline
        message = f"The run did not start within {deadline}: {_hindrance(run, observed)}"
        return _failed(run, observed, "StartupDeadlineExceeded", message)
    return status


def _is_news(reported: Status, stored: Status, run: Run) -> bool:
    if reported.phase.final:
        # An ending under an older spec is not the end: the new budget or deadline may allow more.
        return reported.observed_generation >= run.generation
    # A restarted monitor knows of no tasks at first. Believing that would scale the agents down.
    return bool(reported.tasks.total or not stored.tasks.total)


def _cannot_start(status: Status, observed: Observed) -> bool:
    """Whether the monitor has never reported, or no agent has ever worked and none can run."""
    if status.reason == AWAITING_MONITOR:
        return True
    agent_runs = any(component_of(pod) == AGENT and is_ready(pod) for pod in observed.pods)
    return not (status.phase.final or status.agents or agent_runs or _has_worked(status))


def _has_worked(status: Status) -> bool:
    return bool(status.usage.calls or status.tasks.unclaimed < status.tasks.total)


def _after_the_end(run: Run, observed: Observed) -> Status:
    stored = observed.stored
    never_began = stored.phase is Phase.FAILED and not _has_worked(stored)
    if not never_began or stored.observed_generation == run.generation:
        return stored.model_copy(update={"observed_generation": run.generation})
    # The edit may be the cure, so the run gets a new start, once the last one is cleared away.
    if isinstance(run.manifest, ManifestError):
        return _failed(run, observed, run.manifest.reason, str(run.manifest))
    return stored if observed.children or observed.pods else _awaiting_monitor(run, observed)


def _awaiting_monitor(run: Run, observed: Observed) -> Status:
    message = clip(f"Starting: {_hindrance(run, observed)}")
    return Status(reason=AWAITING_MONITOR, message=message, observed_generation=run.generation)


def _failed(run: Run, observed: Observed, reason: str, message: str) -> Status:
    ending = {
        "phase": Phase.FAILED,
        "reason": reason,
        "message": clip(message),
        "observed_generation": run.generation,
        "agents": 0,
        "finished_at": timestamp(observed.now * 1000),
    }
    return observed.stored.model_copy(update=ending)


def _is_overdue(spec: Spec, observed: Observed) -> bool:
    began = next((each for each in observed.stored.conditions if each.type == "Finished"), None)
    if not began or observed.now - observed.watching_since < _FIRST_LOOK_SECONDS:
        return False
    waited = observed.now - datetime.fromisoformat(began.last_transition_time).timestamp()
    return waited > seconds(spec.termination.startup_deadline)


def _hindrance(run: Run, observed: Observed) -> str:
    if observed.output_claim and is_doomed(observed.output_claim, run):
        return "an earlier output volume of the same name is still being deleted"
    obstacles = [found for pod in observed.pods if (found := obstacle(pod))]
    return observed.refusal or "; ".join(obstacles) or "waiting for its pods; see the namespace's events"
