"""Drives a cluster as a user would: with kubectl, helm and swarmrun."""

import json
import subprocess
import sys
import time

from swarmrun.cluster.conventions import USABLE_LABEL
from swarmrun.cluster.pods import config_map_mount, is_ready, restricted_pod
from tests.cluster.hosts import ROOT, call

SYSTEM = "swarmrun-system"
# Where each kind of object is listed.
COLLECTIONS = {
    "swarmruns": "apis/swarmrun.dev/v1alpha1",
    "jobs": "apis/batch/v1",
    "networkpolicies": "apis/networking.k8s.io/v1",
    **dict.fromkeys(["events", "serviceaccounts"], "api/v1"),
    **dict.fromkeys(["deployments", "replicasets", "statefulsets"], "apis/apps/v1"),
    **dict.fromkeys(["pods", "services", "secrets", "configmaps", "persistentvolumeclaims"], "api/v1"),
}


def eventually(look, timeout=180):
    """The first true thing that `look` returns."""
    deadline = time.monotonic() + timeout
    while not (found := look()):
        assert time.monotonic() < deadline, f"not seen within {timeout} s"
        time.sleep(0.5)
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


def usable(found):
    """A Secret or a service account, with the label that lets runs use it."""
    return found | {"metadata": found["metadata"] | {"labels": {USABLE_LABEL: "true"}}}


def names(objects):
    return {each["metadata"]["name"] for each in objects}


def holding(status):
    """The conditions that are true, by type."""
    return {each["type"]: each for each in status.get("conditions", []) if each["status"] == "True"}


class Cluster:
    def __init__(self, host, images, proxy_socket):
        self.host, self.prefix, self._proxy_socket = host, host.prefix, proxy_socket
        self.images, self.agent_image = images, images["agent"]

    def read(self, path):
        return self.request("GET", path)

    def request(self, method, path, body=None, headers=()):
        """Through `kubectl proxy`, for what tests do often: kubectl is slow to start."""
        options = [f"-H{header}" for header in headers] + (["--data-binary", "@-"] if body else [])
        curl = ["curl", "-sS", "--fail-with-body", "--unix-socket", self._proxy_socket, "-X", method]
        return json.loads(call(*curl, *options, f"http://localhost/{path}", input=json.dumps(body)))

    def kubectl(self, *arguments, **options):
        return call(*self.prefix, "kubectl", *arguments, **options)


class Namespace:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name

    def create(self):
        namespace = core_object("Namespace", self.name)
        namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply(namespace)
        eventually(lambda: self.find("serviceaccounts"))  # No pod can be made before the default one.
        return self

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace", self.name, *arguments, **options)

    def apply(self, *objects):
        for each in objects:
            version, kind = each["apiVersion"], each["kind"]
            place = "" if kind == "Namespace" else f"namespaces/{self.name}/"
            path = f"{'apis' if '/' in version else 'api'}/{version}/{place}{kind.lower()}s"
            path += f"/{each['metadata']['name']}?fieldManager=test&force=true"
            self.cluster.request("PATCH", path, each, ["Content-Type: application/apply-patch+yaml"])

    def edit(self, run, user=None, **spec):
        headers = [
            "Content-Type: application/merge-patch+json",
            *([f"Impersonate-User: {user}"] if user else []),
        ]
        self.cluster.request("PATCH", self._path(run) + "?fieldValidation=Strict", {"spec": spec}, headers)

    def _path(self, run):
        return f"{COLLECTIONS['swarmruns']}/namespaces/{self.name}/swarmruns/{run}"

    def kill(self, pod):
        """SIGKILL for the pod's processes. Returns the time on the node."""
        words = ["exec", pod, "--", "sh", "-c", "date +%s.%N; kill -9 -1"]
        # The shell may be killed in turn, when its container ends.
        command = [*self.cluster.prefix, "kubectl", "--namespace", self.name, *words]
        return float(subprocess.run(command, capture_output=True, text=True).stdout)

    def events(self, run):
        """Their messages, by reason."""
        about = (each for each in self.find("events") if each["involvedObject"]["name"] == run)
        return {each["reason"]: each["message"] for each in about}

    def await_status(self, run, holds, timeout=180):
        def look():
            found = self.run(run)
            if holds(status := found["status"]):
                return status
            current = status["observedGeneration"] == found["metadata"]["generation"]
            assert not (current and status["phase"] == "Failed"), status["message"]
            return None

        return eventually(look, timeout)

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
        return self.cluster.read(self._path(name))

    def status(self, run):
        return self.run(run)["status"]

    def finish(self, run, seconds=240):
        self.kubectl("wait", "--for=condition=Finished", f"--timeout={seconds}s", f"swarmrun/{run}")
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

    def serve_model(self, latency=0):
        """Starts the scripted model server in a pod, and returns its base URL."""
        files = ROOT / "tests/support/model_server.py", ROOT / "tests/cluster/scripted_model.py"
        sources = {file.name: file.read_text() for file in files}
        container = {
            "name": "model",
            "image": self.cluster.agent_image,
            "command": ["python", "/source/scripted_model.py", str(latency)],
            "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
        }
        mounts = [config_map_mount("source", "/source", "model")]
        pod = core_object("Pod", "model", spec=restricted_pod(container, mounts, grace_seconds=0))
        pod["metadata"]["labels"] = {"app": "model"}
        service = core_object(
            "Service", "model", spec={"selector": {"app": "model"}, "ports": [{"port": 8000}]}
        )
        self.apply(core_object("ConfigMap", "model", data=sources), service, pod)
        eventually(lambda: is_ready(self.find("pods", "app=model")[0]))
        return f"http://model.{self.name}.svc:8000/v1"

    def set_latency(self, seconds):
        self.cluster.request("POST", f"{self._model}/v1/chat/completions", {"latency": seconds})

    def ledger(self):
        return self.cluster.read(f"{self._model}/ledger")

    @property
    def _model(self):
        return f"api/v1/namespaces/{self.name}/services/model:8000/proxy"
