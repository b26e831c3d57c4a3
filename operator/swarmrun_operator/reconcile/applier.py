"""Brings a run's objects in line with a plan, and writes nothing when they already are."""

from swarmrun.common.concurrency import gather_to_the_end
from swarmrun.launch.cluster.conventions import KubeObject
from swarmrun.launch.cluster.pod_state import is_terminating
from swarmrun_operator.kube.api import Api
from swarmrun_operator.plan.decision import Plan
from swarmrun_operator.plan.scaling import DELETION_COST
from swarmrun_operator.state.observed import WORKLOAD_KINDS, ObjectKey, Observed, object_key


class Applier:
    """Sends the writes of one run's plans, and skips each object that is unchanged since it was applied."""

    def __init__(self, api: Api) -> None:
        self._api = api
        # For each object, this holds the body that was last applied and the revision that resulted.
        self._applied: dict[ObjectKey, tuple[KubeObject, object]] = {}

    async def apply_plan(self, plan: Plan, observed: Observed) -> bool:
        """Returns whether anything was written. No write outlives a failure, so none overtakes a retry."""
        existing = {object_key(each): each for each in (*observed.children, observed.output_claim) if each}
        outdated = [each for each in plan.objects if self._is_outdated(each, existing.get(object_key(each)))]
        for pod in observed.pods:
            if pod["metadata"]["name"] in plan.delete_first:
                await self._api.annotate(pod, {DELETION_COST: "-1"})
        # A refusal must not keep pods alive, nor leave live ones without their old configuration.
        await gather_to_the_end(self._delete(each) for each in plan.obsolete if each["kind"] != "ConfigMap")
        # A pod that finds something missing waits out a back-off, so workloads come second.
        await gather_to_the_end(self._apply(each) for each in outdated if each["kind"] not in WORKLOAD_KINDS)
        await gather_to_the_end(self._apply(each) for each in outdated if each["kind"] in WORKLOAD_KINDS)
        await gather_to_the_end(self._delete(each) for each in plan.obsolete if each["kind"] == "ConfigMap")
        return bool(outdated or plan.obsolete or plan.delete_first)

    async def _apply(self, wanted: KubeObject) -> None:
        self._applied[object_key(wanted)] = wanted, _revision(await self._api.apply(wanted))

    async def _delete(self, found: KubeObject) -> None:
        await self._api.delete(found)
        self._applied.pop(object_key(found), None)

    def _is_outdated(self, wanted: KubeObject, found: KubeObject | None) -> bool:
        if not found:
            return True
        return not is_terminating(found) and self._applied.get(object_key(wanted)) != (
            wanted,
            _revision(found),
        )


def _revision(found: KubeObject) -> object:
    """Changes when someone edits the object, and where possible not when only its status moves."""
    metadata = found["metadata"]
    return metadata["uid"], metadata.get("generation") or metadata["resourceVersion"]
