"""Brings a run's objects in line with a plan, and writes nothing when they already are."""

from swarmrun.cluster.conventions import KubeObject
from swarmrun.cluster.pods import is_terminating
from swarmrun_operator.api import Api
from swarmrun_operator.observed import Identity, Observed, identity
from swarmrun_operator.plan import Plan
from swarmrun_operator.swarm import DELETION_COST


class Applier:
    def __init__(self, api: Api) -> None:
        self._api = api
        # What was last sent for each object, and the revision that this gave it.
        self._applied: dict[Identity, tuple[KubeObject, object]] = {}

    async def carry_out(self, plan: Plan, observed: Observed) -> bool:
        """Whether anything was written."""
        existing = {identity(each): each for each in (*observed.children, observed.output_claim) if each}
        outdated = [each for each in plan.objects if self._is_outdated(each, existing.get(identity(each)))]
        for pod in observed.pods:
            if pod["metadata"]["name"] in plan.first_to_go:
                await self._api.annotate(pod, {DELETION_COST: "-1"})
        # A refusal must not keep pods alive, nor leave live ones without their old configuration.
        configs = [each for each in plan.obsolete if each["kind"] == "ConfigMap"]
        await self._delete([each for each in plan.obsolete if each["kind"] != "ConfigMap"])
        await self._apply(outdated)
        await self._delete(configs)
        return bool(outdated or plan.obsolete or plan.first_to_go)

    async def _apply(self, objects: list[KubeObject]) -> None:
        for wanted in objects:
            self._applied[identity(wanted)] = wanted, _revision(await self._api.apply(wanted))

    async def _delete(self, objects: list[KubeObject]) -> None:
        for found in objects:
            await self._api.delete(found)
            self._applied.pop(identity(found), None)

    def _is_outdated(self, wanted: KubeObject, found: KubeObject | None) -> bool:
        if not found:
            return True
        return not is_terminating(found) and self._applied.get(identity(wanted)) != (wanted, _revision(found))


def _revision(found: KubeObject) -> object:
    """Changes when someone edits the object, and where possible not when only its status moves."""
    metadata = found["metadata"]
    return metadata["uid"], metadata.get("generation") or metadata["resourceVersion"]
