"""The chart's values, its operator's rights, and what is left when it is uninstalled."""

import shutil

import pytest

from tests.cluster import installation
from tests.cluster.driver import SYSTEM, core_object, swarm_run
from tests.cluster.hosts import ROOT, succeeds

RUN = swarm_run(
    "endless",
    inputs=[{"items": [{"n": 1}]}],
    workers=[{"name": "wait", "handler": "handlers:wait", "configMapRef": {"name": "code"}}],
)
CODE = core_object("ConfigMap", "code", data={"handlers.py": "import time\ndef wait(*_): time.sleep(200)"})


def operator_may(cluster, *words):
    account = f"--as=system:serviceaccount:{SYSTEM}:swarmrun-operator"
    return succeeds(*cluster.prefix, "kubectl", "auth", "can-i", account, *words)


def test_wrong_values_are_refused(cluster):
    with pytest.raises(AssertionError, match="maxAgent"):
        installation.helm(cluster, "template", "helm/swarmrun", "--set=limits.maxAgent=3")


def test_the_service_monitor_names_a_port_that_serves_metrics(cluster):
    rendered = installation.helm(cluster, "template", "helm/swarmrun", "--set=serviceMonitor.enabled=true")
    assert "kind: ServiceMonitor" in rendered and "port: metrics," in rendered
    service = f"/api/v1/namespaces/{SYSTEM}/services/swarmrun-operator:metrics/proxy/metrics"
    assert 'swarmrun_operator_runs{phase="Running"}' in cluster.kubectl("get", "--raw", service)


def test_the_operator_cannot_list_secrets(cluster):
    assert operator_may(cluster, "get", "secrets") and not operator_may(cluster, "list", "secrets")


def test_in_one_namespace_then_uninstalled_before_the_namespace_is_deleted(cluster, namespace, tmp_path):
    crd = ["crd/swarmruns.swarmrun.dev"]
    older = shutil.copytree(ROOT / "helm/swarmrun", tmp_path / "chart")
    definition = older / "files/crd.yaml"
    definition.write_text(definition.read_text().replace("monitorResources", "olderField"))
    try:
        installation.upgrade(cluster, older)
        assert "monitorResources" not in cluster.kubectl("get", *crd, "--output=json")
        installation.upgrade(cluster, namespaces=[namespace.name])
        assert "monitorResources" in cluster.kubectl("get", *crd, "--output=json")
        assert not operator_may(cluster, "get", "secrets", "--namespace=default")
        namespace.apply(CODE, RUN)
        namespace.await_status("endless", lambda status: status["tasks"]["inProgress"])

        installation.helm(cluster, "uninstall", "swarmrun", "--wait")
        assert namespace.status("endless")["phase"] == "Running"
        cluster.kubectl("delete", "namespace", namespace.name, "--timeout=120s")
    finally:
        installation.upgrade(cluster)
