"""The one shape of pod that SwarmRun starts: Pod Security `restricted`, a read-only root and no token."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from swarmrun.cluster.conventions import KubeObject
from swarmrun.spec.status import epoch_seconds

USER = 65532
# The fields of a pod's spec that all of a run's pods share.
PLACEMENT = ("imagePullSecrets", "nodeSelector", "tolerations")


class Obstacle(NamedTuple):
    reason: str
    message: str


class Mount(NamedTuple):
    name: str
    path: str
    source: KubeObject
    read_only: bool = False


def scratch_mount(name: str, path: str) -> Mount:
    return Mount(name, path, {"emptyDir": {}})


def claim_mount(name: str, path: str, claim: str, *, read_only: bool = False) -> Mount:
    # Marked on the source too, or the kubelet would change the group of every file.
    return Mount(
        name, path, {"persistentVolumeClaim": {"claimName": claim, "readOnly": read_only}}, read_only
    )


def config_map_mount(name: str, path: str, config_map: str) -> Mount:
    return Mount(name, path, {"configMap": {"name": config_map}}, read_only=True)


def secret_mount(name: str, path: str, secret: str) -> Mount:
    return Mount(name, path, {"secret": {"secretName": secret}}, read_only=True)


def restricted_pod(container: KubeObject, mounts: Sequence[Mount], grace_seconds: int) -> KubeObject:
    """The spec of a pod with this one container."""
    confinement = {
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": m.name, "mountPath": m.path, "readOnly": m.read_only} for m in mounts],
    }
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        # As process 1, a program would miss a SIGTERM that came before it had set its handler.
        "shareProcessNamespace": True,
        "terminationGracePeriodSeconds": grace_seconds,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER,
            "runAsGroup": USER,
            "fsGroup": USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container | confinement],
        "volumes": [{"name": mount.name} | mount.source for mount in mounts],
    }


def requests(cpu: str, memory: str) -> KubeObject:
    return {"requests": {"cpu": cpu, "memory": memory}}


def is_ready(pod: KubeObject) -> bool:
    containers = pod.get("status", {}).get("containerStatuses", [])
    return not is_terminating(pod) and any(container["ready"] for container in containers)


def is_terminating(found: KubeObject) -> bool:
    return "deletionTimestamp" in found["metadata"]


def died_at(pod: KubeObject) -> float | None:
    """When the pod's process ended, if it is not known to run again. One that starts, or drains, is alive."""
    status = pod.get("status", {})
    if status.get("phase") in ("Failed", "Succeeded"):
        return math.inf
    for each in status.get("containerStatuses", []):
        state = each["lastState"] if "waiting" in each["state"] else each["state"]
        if "terminated" in state:
            finished = state["terminated"].get("finishedAt")
            return epoch_seconds(finished) if finished else math.inf
    return None


def obstacle(pod: KubeObject) -> Obstacle | None:
    """What keeps the pod from running, if Kubernetes has said. It quotes no log, which may hold a key."""
    name, status = pod["metadata"]["name"], pod.get("status", {})
    for condition in status.get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return Obstacle(
                "Unschedulable", f"pod {name} cannot be scheduled: {condition.get('message', '')}"
            )
    for container in status.get("containerStatuses", []):
        waiting = container["state"].get("waiting", {})
        if "Image" in (reason := waiting.get("reason", "")):
            # Its own message alternates between the error and the back-off.
            return Obstacle("ImagePullFailed", f"pod {name} cannot pull the image {container['image']}")
        if reason.endswith("Error"):
            return Obstacle("ContainerError", f"pod {name} cannot start: {waiting.get('message', reason)}")
    return None
