"""Drives a cluster as a user would: through its API, and with kubectl, helm and swarmrun."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cached_property

from swarmrun.launch.cluster.conventions import USABLE_LABEL
from swarmrun.launch.cluster.paths import APPLY, MERGE, RESOURCES
from swarmrun.launch.cluster.pod_state import is_ready
from swarmrun.launch.cluster.pods import config_map_mount, restricted_pod
from tests.cluster.hosts import ROOT, call

SYSTEM, OPERATOR = "swarmrun-system", "app.kubernetes.io/component=operator"
# Where each kind of object is listed.
COLLECTIONS = {
    resource: f"{'apis' if '/' in version else 'api'}/{version}"
    for version, resource in (*RESOURCES.values(), ("apps/v1", "replicasets"), ("v1", "resourcequotas"))
}


def eventually(look, timeout=180):
    """The first true thing that `look` returns."""
    deadline = time.monotonic() + timeout
    while not (found := look()):
        assert time.monotonic() < deadline, f"not seen within {timeout} s"
        time.sleep(0.4)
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
    def __init__(self, host, images, api):
        self.host, self.prefix, self.api = host, host.prefix, api
        self.images, self.agent_image = images, images["agent"]

    def kubectl(self, *arguments, **options):
        return call(*self.prefix, "kubectl", *arguments, **options)

    @cached_property
    def _settings(self):
        return self.kubectl("config", "view", "--flatten", "--minify", "--output=json")

    def kubeconfig(self):
        """A copy, for a test to change."""
        return json.loads(self._settings)

    def requests(self, *verbs, kinds=()):
        """The API server's own count, for the kinds that the operator uses. It includes idle writes."""
        kinds = "|".join(kinds or (resource for _, resource in RESOURCES.values()))
        # The status of the other kinds is written by Kubernetes.
        about = rf'resource="(?=(?:{kinds})")(?:\w+",scope="\w*",subresource=""|swarmruns".*)'
        sample = rf'^apiserver_request_total{{.*,{about},verb="(?:{"|".join(verbs)})".* (\S+)$'
        return int(sum(map(float, re.findall(sample, self.api.text("GET", "metrics"), re.MULTILINE))))

    def writes(self):
        return self.requests("POST", "PUT", "PATCH", "APPLY", "DELETE")

    def await_operator_steps(self, count):
        """Returns once the operator has planned and acted this many more times, over all of its runs."""

        def steps():
            text = self.api.text(
                "GET", f"api/v1/namespaces/{SYSTEM}/services/swarmrun-operator:metrics/proxy/metrics"
            )
            return float(re.search(r"reconcile_duration_seconds_count (\S+)", text)[1])

        goal = steps() + count
        eventually(lambda: steps() >= goal)

    def operator_pod(self):
        """Its name, once it is ready."""
        system = Namespace(self, SYSTEM)
        (name,) = eventually(lambda: names(filter(is_ready, system.find("pods", OPERATOR))))
        return name

    def restart_operator(self, grace_seconds=10):
        path = Namespace(self, SYSTEM).path("pods", self.operator_pod())
        self.api.request("DELETE", f"{path}?gracePeriodSeconds={grace_seconds}")

    def scale_operator(self, replicas):
        Namespace(self, SYSTEM).patch("deployments", "swarmrun-operator", {"spec": {"replicas": replicas}})

    @contextmanager
    def cordoned(self):
        """No new pod starts meanwhile, as when the only node is drained."""

        def cordon(closed):
            for node in names(self.api.read("api/v1/nodes")["items"]):
                change = {"spec": {"unschedulable": closed}}
                self.api.request("PATCH", f"api/v1/nodes/{node}", change, media_type=MERGE)

        cordon(True)
        try:
            yield
        finally:
            cordon(False)

    @contextmanager
    def operator_away(self):
        self.scale_operator(0)
        try:
            eventually(lambda: not Namespace(self, SYSTEM).find("pods", OPERATOR))
            yield
        finally:
            self.scale_operator(1)


class Namespace:
    def __init__(self, cluster, name):
        self.cluster, self.api, self.name = cluster, cluster.api, name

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
            place = "" if kind in ("Namespace", "SwarmModel") else f"namespaces/{self.name}/"
            path = f"{'apis' if '/' in version else 'api'}/{version}/{place}{kind.lower()}s"
            path += f"/{each['metadata']['name']}?fieldManager=test&force=true"
            self.api.request("PATCH", path, each, media_type=APPLY)

    def path(self, resource, name=""):
        return f"{COLLECTIONS[resource]}/namespaces/{self.name}/{resource}/{name}".removesuffix("/")

    def patch(self, resource, name, changes, user=None):
        path = self.path(resource, name) + "?fieldValidation=Strict"
        self.api.request("PATCH", path, changes, user, MERGE)

    def edit(self, run, user=None, **spec):
        self.patch("swarmruns", run, {"spec": spec}, user)

    def delete(self, resource, name="", selector=""):
        """One object, or else all that the selector matches."""
        query = f"?labelSelector={selector}" if selector else ""
        self.api.request("DELETE", self.path(resource, name) + query)

    def discard(self):
        self.api.request("DELETE", f"api/v1/namespaces/{self.name}")

    def exists(self):
        return self.name in names(self.api.read("api/v1/namespaces")["items"])

    def stream(self, pod, *command):
        return self.api.execute(self.path("pods", pod), command)

    def shell(self, pod, script):
        return "".join(self.stream(pod, "sh", "-c", script))

    def log(self, pod):
        return self.api.text("GET", self.path("pods", pod) + "/log")

    def kill(self, pod):
        """SIGKILL for the pod's processes."""
        self.shell(pod, "kill -9 -1")

    def processes(self, run):
        """By pod, how often it was restarted."""
        pods = self.find("pods", f"swarmrun.dev/run={run}")
        containers = {pod["metadata"]["name"]: pod["status"].get("containerStatuses", []) for pod in pods}
        return {name: sum(each["restartCount"] for each in found) for name, found in containers.items()}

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
        return self.api.read(f"{self.path(resource)}?labelSelector={selector}")["items"]

    def pods(self, run, component):
        return self.find("pods", f"swarmrun.dev/run={run},app.kubernetes.io/component={component}")

    def belongings(self, run, resources=COLLECTIONS):
        """Everything that was made for a run, as resource/name."""
        return [
            f"{resource}/{each['metadata']['name']}"
            for resource in resources
            for each in self.find(resource, f"swarmrun.dev/run={run}")
        ]

    def await_only_output(self, run):
        eventually(lambda: not self.belongings(run, ["pods"]))  # They go last, and one list is cheap.
        eventually(lambda: self.belongings(run) == [f"persistentvolumeclaims/{run}-output"])

    def run(self, name):
        return self.api.read(self.path("swarmruns", name))

    def status(self, run):
        return self.run(run)["status"]

    def finish(self, run, seconds=240):
        """What `kubectl wait --for=condition=Finished` waits for."""

        def look():
            status = (found := self.run(run))["status"]
            current = status["observedGeneration"] == found["metadata"]["generation"]
            return current and "Finished" in holding(status) and status

        return eventually(look, seconds)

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

    def serve_model(self, latency=0, program="scripted_model.py"):
        """Starts the scripted model server in a pod, and returns its base URL."""
        modules = "model_server", "prompt_cache", "batch_server", "product_faults"
        files = [ROOT / "tests/cluster" / program, *(ROOT / f"tests/support/{name}.py" for name in modules)]
        sources = {file.name: file.read_text() for file in files}
        container = {
            "name": "model",
            "image": self.cluster.agent_image,
            "command": ["python", f"/source/tests/support/{program}", str(latency)],
            "env": [{"name": "PYTHONPATH", "value": "/source"}],
            "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
        }
        mounts = [config_map_mount("source", "/source/tests/support", "model")]
        pod = core_object("Pod", "model", spec=restricted_pod(container, mounts, grace_seconds=0))
        pod["metadata"]["labels"] = {"app": "model"}
        service = core_object(
            "Service", "model", spec={"selector": {"app": "model"}, "ports": [{"port": 8000}]}
        )
        self.apply(core_object("ConfigMap", "model", data=sources), service, pod)
        eventually(lambda: is_ready(self.find("pods", "app=model")[0]))
        return f"http://model.{self.name}.svc:8000/v1"

    def set_latency(self, seconds):
        self.tell_model(latency=seconds)

    def tell_model(self, **orders):
        return self.api.request("POST", f"{self._model}/v1/chat/completions", orders)

    def ledger(self):
        return self.api.read(f"{self._model}/ledger")

    @property
    def _model(self):
        return f"api/v1/namespaces/{self.name}/pods/model:8000/proxy"
