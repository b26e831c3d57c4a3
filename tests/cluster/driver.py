"""Drives a cluster as a user would: with kubectl, helm and swarmrun."""

import json
import subprocess
import sys
import time

from swarmrun.cluster.pods import config_map_mount, restricted_pod
from tests.cluster.hosts import ROOT, call

SYSTEM = "swarmrun-system"
# Where each kind of object is listed.
COLLECTIONS = {
    "swarmruns": "apis/swarmrun.dev/v1alpha1",
    "jobs": "apis/batch/v1",
    **dict.fromkeys(["deployments", "replicasets", "statefulsets"], "apis/apps/v1"),
    **dict.fromkeys(["pods", "services", "secrets", "configmaps", "persistentvolumeclaims"], "api/v1"),
}


def eventually(look, timeout=90):
    """The first true thing that `look` returns."""
    deadline = time.monotonic() + timeout
    while not (found := look()):
        assert time.monotonic() < deadline, f"not seen within {timeout} s"
        time.sleep(0.25)
    return found


def swarm_run(name, **spec):
    return {
        "apiVersion": "swarmrun.dev/v1alpha1",
        "kind": "SwarmRun",
        "metadata": {"name": name},
        "spec": spec,
    }


def core_object(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


class Cluster:
    def __init__(self, prefix, agent_image, proxy_socket):
        self.prefix, self.agent_image, self._proxy_socket = prefix, agent_image, proxy_socket

    def read(self, path):
        """A GET through `kubectl proxy`, for tests that look often: kubectl is slow to start."""
        return json.loads(
            call("curl", "-sS", "--unix-socket", self._proxy_socket, f"http://localhost/{path}")
        )

    def kubectl(self, *arguments, **options):
        return call(*self.prefix, "kubectl", *arguments, **options)


class Namespace:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name

    def create(self):
        namespace = core_object("Namespace", self.name)
        namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply(namespace)
        return self

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace", self.name, *arguments, **options)

    def apply(self, *objects):
        self.kubectl(
            "apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )

    def edit(self, run, **spec):
        self.kubectl("patch", "swarmrun", run, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def find(self, resource, selector=""):
        path = f"{COLLECTIONS[resource]}/namespaces/{self.name}/{resource}?labelSelector={selector}"
        return self.cluster.read(path)["items"]

    def pods(self, run, component):
        return self.find("pods", f"swarmrun.dev/run={run},app.kubernetes.io/component={component}")

    def belongings(self, run):
        """Everything that was made for a run, as resource/name."""
        return [
            f"{resource}/{each['metadata']['name']}"
            for resource in COLLECTIONS
            for each in self.find(resource, f"swarmrun.dev/run={run}")
        ]

    def run(self, name):
        return self.cluster.read(f"{COLLECTIONS['swarmruns']}/namespaces/{self.name}/swarmruns/{name}")

    def status(self, run):
        return self.run(run)["status"]

    def finish(self, run):
        self.kubectl("wait", "--for=condition=Finished", "--timeout=150s", f"swarmrun/{run}")
        return self.status(run)

    def swarmrun_command(self, *arguments):
        return [
            *self.cluster.prefix,
            sys.executable,
            "-m",
            "swarmrun.cli",
            *arguments,
            "--namespace",
            self.name,
        ]

    def swarmrun(self, *arguments):
        return subprocess.run(self.swarmrun_command(*arguments), capture_output=True, text=True, timeout=120)

    def results(self, run):
        return [json.loads(line) for line in call(*self.swarmrun_command("results", run)).splitlines()]

    def serve_model(self):
        """Starts the scripted model server in a pod, and returns its base URL."""
        source = (ROOT / "tests/support/model_server.py").read_text()
        container = {
            "name": "model",
            "image": self.cluster.agent_image,
            "command": ["python", "/source/model_server.py", "--host", "0.0.0.0", "--port", "8000"],
            "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
        }
        mounts = [config_map_mount("source", "/source", "model")]
        pod = core_object("Pod", "model", spec=restricted_pod(container, mounts, grace_seconds=0))
        pod["metadata"]["labels"] = {"app": "model"}
        service = core_object(
            "Service", "model", spec={"selector": {"app": "model"}, "ports": [{"port": 8000}]}
        )
        self.apply(core_object("ConfigMap", "model", data={"model_server.py": source}), service, pod)
        return f"http://model.{self.name}.svc:8000/v1"

    def ledger(self):
        return self.cluster.read(f"api/v1/namespaces/{self.name}/services/model:8000/proxy/ledger")
