"""A short-lived pod that mounts an output volume, for when no monitor has it.

It is a Job that Kubernetes removes as soon as it ends, and it ends without our help: when its standard
input, to which we stay attached, closes, or at its deadline if we never attached.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from websocket import WebSocket, WebSocketException

from swarmrun.cluster.connection import Connection
from swarmrun.cluster.conventions import (
    COMPONENT_LABEL,
    OUTPUT_MOUNT,
    READER,
    READER_IMAGE_ANNOTATION,
    READER_PLACEMENT_ANNOTATION,
    RUN_LABEL,
    KubeObject,
)
from swarmrun.cluster.pod_state import is_ready, obstacle
from swarmrun.cluster.pods import PLACEMENT, claim_mount, restricted_pod, scratch_mount
from swarmrun.errors import SwarmError

START_SECONDS = 180
LIFE_SECONDS = 24 * 3600
_KEEP_ALIVE_SECONDS = 15
_POLL_SECONDS = 0.25


@contextmanager
def reader_pod(cluster: Connection, run: str, claim: KubeObject) -> Iterator[str]:
    """The name of a running pod that has the claim mounted."""
    job = cluster.create(_job(run, claim))
    if not job:
        raise SwarmError(f"namespace {cluster.namespace} no longer exists")
    name = job["metadata"]["name"]
    try:
        pod = _await_pod(cluster, name)
        with closing(cluster.open_socket(pod, "attach", stdin=True)) as lifeline, _kept_alive(lifeline):
            cluster.merge("Job", name, {"spec": {"activeDeadlineSeconds": LIFE_SECONDS}})
            yield pod
    finally:
        with suppress(SwarmError):
            cluster.delete("Job", name)


def _job(run: str, claim: KubeObject) -> KubeObject:
    labels = {RUN_LABEL: run, COMPONENT_LABEL: READER}
    container = {
        "name": READER,
        "image": claim["metadata"]["annotations"][READER_IMAGE_ANNOTATION],
        "command": ["cat"],
        "stdin": True,
        "stdinOnce": True,
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
    }
    mounts = [
        claim_mount("output", OUTPUT_MOUNT, claim["metadata"]["name"], read_only=True),
        scratch_mount("tmp", "/tmp"),
    ]
    pod = restricted_pod(container, mounts, grace_seconds=1) | {"restartPolicy": "Never"}
    placement = json.loads(claim["metadata"]["annotations"].get(READER_PLACEMENT_ANNOTATION, "{}"))
    pod |= {field: placement[field] for field in PLACEMENT if field in placement}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"generateName": f"{run}-{READER}-", "labels": labels},
        "spec": {
            "activeDeadlineSeconds": START_SECONDS,
            "ttlSecondsAfterFinished": 0,
            "backoffLimit": 0,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def _await_pod(cluster: Connection, job: str) -> str:
    deadline, why = time.monotonic() + START_SECONDS, "no pod was created; see the namespace's events"
    while time.monotonic() < deadline:
        for pod in cluster.pods({"batch.kubernetes.io/job-name": job}):
            if is_ready(pod):
                return str(pod["metadata"]["name"])
            why = found.message if (found := obstacle(pod)) else why
        time.sleep(_POLL_SECONDS)
    raise SwarmError(f"the pod that reads the output did not start in {START_SECONDS} s: {why}")


@contextmanager
def _kept_alive(socket: WebSocket) -> Iterator[None]:
    """Load balancers close connections that are silent."""
    done = threading.Event()

    def chatter() -> None:
        with suppress(WebSocketException, OSError):
            while not done.wait(_KEEP_ALIVE_SECONDS):
                socket.send_binary(b"\0\n")

    threading.Thread(target=chatter, daemon=True).start()
    try:
        yield
    finally:
        done.set()
