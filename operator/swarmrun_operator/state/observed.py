"""A snapshot of a run's Kubernetes objects and of its blackboard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from swarmrun.blackboard.messages import Registration
from swarmrun.launch.cluster.conventions import (
    KubeObject,
    component_of,
)
from swarmrun.launch.cluster.pod_state import Obstacle
from swarmrun.spec import Status
from swarmrun_operator.sharing.queue import Allotment

WORKLOAD_KINDS = ("Deployment", "StatefulSet")


class ObjectKey(NamedTuple):
    """Identifies an object in the run's namespace."""

    kind: str
    name: str


def object_key(found: KubeObject) -> ObjectKey:
    return ObjectKey(found["kind"], found["metadata"]["name"])


@dataclass(frozen=True, kw_only=True)
class Observed:
    """Everything outside the spec that a plan depends on, including the time."""

    now: float
    """Seconds since the epoch."""
    watching_since: float
    """When this operator began to look at the run."""
    stored: Status
    """The run's .status."""
    admin_password: str
    """The password of the run's own Redis, or a new one if it has none yet."""
    fresh_password: str
    """A new password for the agents, which is used if theirs is due for rotation."""
    certificates: str | None = None
    """The CA certificates of a shared Redis."""
    reported: Status | None = None
    """What the monitor last published. None if there is nothing, or Redis did not answer."""
    redis_error: str | None = None
    registrations: Sequence[Registration] = ()
    """Agents that were registered before the pods were listed, so that a missing pod is a dead agent."""
    dismissed: Sequence[str] = ()
    """Agents that the Python client has told to leave."""
    pods: Sequence[KubeObject] = ()
    children: Sequence[KubeObject] = ()
    """The objects that the operator has made for this run, except the output claim."""
    output_claim: KubeObject | None = None
    labels: Mapping[ObjectKey, dict[str, str] | None] = field(default_factory=dict)
    """The labels of the user's objects that have been looked up so far, or None for a missing object."""
    refusal: str | None = None
    """Why the API server last refused one of the run's objects, or Redis's pod."""

    allotment: Allotment = field(default_factory=Allotment)
    """What the namespace's queue allows the run."""
    quota_obstacle: Obstacle | None = None
    """Why the namespace's quotas lease the run nothing more."""

    def parts(self, kind: str, component: str) -> list[KubeObject]:
        found = self.pods if kind == "Pod" else (each for each in self.children if each["kind"] == kind)
        return [each for each in found if component_of(each) == component]

    @property
    def has_processes(self) -> bool:
        return bool(self.pods) or any(each["kind"] in WORKLOAD_KINDS for each in self.children)
