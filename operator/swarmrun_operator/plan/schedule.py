"""The operator's whole decision about a CronSwarmRun, as a pure function."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from swarmrun.common.text import clip
from swarmrun.common.times import epoch_seconds, timestamp
from swarmrun.common.urls import is_bucket
from swarmrun.errors import ManifestError
from swarmrun.launch.cluster.conventions import OUTPUT_FOLDER, KubeObject, output_claim_name
from swarmrun.launch.cluster.pod_state import is_terminating
from swarmrun.outputs.volume import VOLUME_MOUNT
from swarmrun.spec import Phase, Status
from swarmrun.spec.cron import CRON_KIND, CronStatus, Schedule
from swarmrun.spec.run import KIND
from swarmrun_operator.plan.transitions import is_dormant

# Each run has this label, with the name of its CronSwarmRun.
CRON_LABEL = "swarmrun.dev/cron"
_MACROS = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}
_SUCCESSFUL = Phase.SUCCEEDED, Phase.PARTIAL


@dataclass(frozen=True)
class CronPlan:
    """The status that a CronSwarmRun should have once these changes are made."""

    status: CronStatus
    start: KubeObject | None = None
    suspend: list[KubeObject] = field(default_factory=list)
    delete: list[KubeObject] = field(default_factory=list)
    """The runs to delete, with their volumes."""


class _Child(NamedTuple):
    name: str
    body: KubeObject
    status: Status

    @property
    def is_active(self) -> bool:
        """An edit that the operator has yet to see may start it again."""
        is_seen = self.status.observed_generation == self.body["metadata"]["generation"]
        return not (is_seen and is_dormant(self.status))


def plan_cron(
    cron: KubeObject, runs: Sequence[KubeObject], claims: Set[str], now: float, refusal: str | None = None
) -> CronPlan:
    """`claims` has the names of the output volumes that exist, and `refusal` why its run is refused."""
    metadata, stored = cron["metadata"], CronStatus.model_validate(cron.get("status", {}))
    schedule = Schedule.model_validate({key: each for key, each in cron["spec"].items() if key != "template"})
    children = _children(cron, runs)
    active = [each for each in children if each.is_active]
    status = stored.model_copy(
        update={"observed_generation": metadata["generation"], "active": [each.name for each in active]}
    )
    try:
        due, following = _times(schedule, now)
    except ManifestError as error:
        status.next_schedule_time = None
        return CronPlan(_with_conditions(status, "InvalidSchedule", str(error), now, stalled=True))

    status.next_schedule_time = None if schedule.suspend else timestamp(following * 1000)
    if not refusal and (cron["spec"]["template"]["spec"].get("approval") or {}).get("decision"):
        refusal = "spec.template: a decision belongs on a run, so remove approval.decision"
    if refusal:
        return CronPlan(_with_conditions(status, "RunRefused", refusal, now, stalled=True))
    name, previous = f"{metadata['name']}-{int(due // 60)}", _reusable(cron, children, claims)
    is_due = due > epoch_seconds(stored.last_schedule_time or metadata["creationTimestamp"])
    reason, message, start, suspend = "Scheduled", "", None, []
    if is_due and any(each.name == name for each in children):  # It was started, but that was not stored.
        status.last_run, status.last_schedule_time = name, timestamp(due * 1000)
    elif schedule.suspend:
        reason = "Suspended"
    elif is_due and now - due > (schedule.starting_deadline_seconds or now):
        reason, message = "Missed", f"The run of {timestamp(due * 1000)} missed its starting deadline."
    elif is_due and active and schedule.concurrency_policy != "Allow":
        reason, message = "WaitingForPrevious", f"A run is due, and starts when {active[0].name} has stopped."
        if schedule.concurrency_policy == "Replace":
            suspend = [each.body for each in active if not each.body["spec"].get("suspend")]
    elif is_due:
        start = _run(cron, name, previous if schedule.reuse_previous else None)
        status.last_run, status.last_schedule_time = name, timestamp(due * 1000)
        status.active.append(name)
    expired = _expired(schedule, children, previous if schedule.reuse_previous else None)
    return CronPlan(_with_conditions(status, reason, message, now), start, suspend, expired)


def trial_run(cron: KubeObject) -> KubeObject:
    """The template as a run, for the API server to check. The rest of this module relies on that check."""
    template, owner = cron["spec"]["template"], cron["metadata"]
    metadata = template.get("metadata", {}) | {
        "generateName": f"{owner['name']}-",
        "namespace": owner["namespace"],
    }
    return {"apiVersion": cron["apiVersion"], "kind": KIND, "metadata": metadata, "spec": template["spec"]}


def _times(schedule: Schedule, now: float) -> tuple[float, float]:
    """The latest time on the schedule that has come, and the next."""
    expression = _MACROS.get(schedule.schedule.strip(), schedule.schedule).replace("?", "*")
    try:
        zone = ZoneInfo(schedule.time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ManifestError(f"spec.timeZone: {schedule.time_zone!r} is no zone, as Europe/Paris is") from None
    try:
        if len(expression.split()) != 5:
            raise CronSimError("it needs five fields")
        before, after = (datetime.fromtimestamp(int(now) + shift, zone) for shift in (1, 0))
        latest = next(CronSim(expression, before, reverse=True)).timestamp()
        # In the hour that the clocks repeat, the first time offered may have passed already.
        coming = (each.timestamp() for each in CronSim(expression, after))
        return latest, next(each for each in coming if each > now)
    except (CronSimError, StopIteration) as error:
        why = str(error).lower() or "that time never comes"
        raise ManifestError(
            f"spec.schedule: {why}; write minute, hour, day, month and weekday, as in 0 2 * * *"
        ) from None


def _children(cron: KubeObject, runs: Sequence[KubeObject]) -> list[_Child]:
    """The newest is first. A run that only has the label is someone else's, and is never deleted."""
    uid = cron["metadata"]["uid"]
    own = (
        _Child(each["metadata"]["name"], each, Status.model_validate(each.get("status", {})))
        for each in runs
        if any(owner["uid"] == uid for owner in each["metadata"].get("ownerReferences", ()))
        and not is_terminating(each)
    )
    return sorted(own, key=lambda each: each.name, reverse=True)


def _reusable(cron: KubeObject, children: list[_Child], claims: Set[str]) -> _Child | None:
    """A run copies what it reuses before its first task, so the newest one with any result has it all."""
    for each in children:
        status, spec = each.status, each.body["spec"]
        exists = is_bucket(spec.get("output", {}).get("uri")) or output_claim_name(each.name) in claims
        is_unreviewed = _needs_approval(spec) and status.phase not in _SUCCESSFUL
        is_barred = status.phase is Phase.REJECTED or (
            is_unreviewed and not _needs_approval(cron["spec"]["template"]["spec"])
        )
        if status.tasks.complete and exists and not (each.is_active or is_barred):
            return each
    return None


def _needs_approval(spec: KubeObject) -> bool:
    return bool((spec.get("approval") or {}).get("required"))


def _run(cron: KubeObject, name: str, previous: _Child | None) -> KubeObject:
    owner, template = cron["metadata"], cron["spec"]["template"]
    spec, given = dict(template["spec"]), template.get("metadata", {})
    if is_bucket(uri := (spec.get("output") or {}).get("uri")):
        spec["output"] = spec["output"] | {"uri": f"{str(uri).rstrip('/')}/{name}"}
    if previous and is_bucket((output := previous.body["spec"].get("output", {})).get("uri")):
        spec["reuse"] = {key: output[key] for key in ("uri", "credentialsSecretRef") if key in output}
    elif previous:
        folder = OUTPUT_FOLDER.removeprefix(f"{VOLUME_MOUNT}/")
        spec["reuse"] = {"uri": folder, "volumeClaimRef": {"name": output_claim_name(previous.name)}}
    reference = {
        "apiVersion": cron["apiVersion"],
        "kind": CRON_KIND,
        "name": owner["name"],
        "uid": owner["uid"],
    }
    metadata = given | {
        "name": name,
        "namespace": owner["namespace"],
        "labels": given.get("labels", {}) | {CRON_LABEL: owner["name"]},
        "ownerReferences": [reference | {"controller": True}],
    }
    return {"apiVersion": cron["apiVersion"], "kind": KIND, "metadata": metadata, "spec": spec}


def _expired(schedule: Schedule, children: list[_Child], previous: _Child | None) -> list[KubeObject]:
    """A run that awaits approval stays, and so does one whose answers a run is using or will use."""
    sources = (
        each.body["spec"].get("reuse", {}).get("volumeClaimRef") for each in children if each.is_active
    )
    in_use = {each["name"] for each in sources if each}
    ended = [
        each for each in children if not each.is_active and each.status.phase is not Phase.AWAITING_APPROVAL
    ]
    successful = [each for each in ended if each.status.phase in _SUCCESSFUL]
    failed = [each for each in ended if each.status.phase not in _SUCCESSFUL]
    old = successful[schedule.successful_runs_history_limit :] + failed[schedule.failed_runs_history_limit :]
    return [each.body for each in old if each is not previous and output_claim_name(each.name) not in in_use]


def _with_conditions(
    status: CronStatus, reason: str, message: str, now: float, stalled: bool = False
) -> CronStatus:
    earlier, holds = (
        Status(conditions=status.conditions),
        {"Ready": not stalled} | ({"Stalled": True} if stalled else {}),
    )
    conditions = [
        earlier.condition(kind, true, reason, clip(message), timestamp(now * 1000))
        for kind, true in holds.items()
    ]
    return status.model_copy(update={"conditions": conditions})
