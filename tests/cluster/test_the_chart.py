"""The chart's values, its operator's rights, and what is left when it is uninstalled."""

import shutil
from contextlib import suppress

import pytest

from swarmrun.launch.cluster.paths import MERGE
from tests.cluster import installation
from tests.cluster.driver import SYSTEM, Namespace, core_object, eventually, swarm_run
from tests.cluster.hosts import ROOT
from tests.cluster.rights import Account

pytestmark = pytest.mark.whole_cluster
METRICS = f"api/v1/namespaces/{SYSTEM}/services/swarmrun-operator:metrics/proxy/metrics"
RUN = swarm_run(
    "endless",
    inputs=[{"items": [{"n": 1}]}],
    workers=[
        {"name": "wait", "handler": "handlers:wait", "configMapRef": {"name": "code"}, "timeout": "15m"}
    ],
)
CODE = core_object("ConfigMap", "code", data={"handlers.py": "import time\ndef wait(*_): time.sleep(900)"})


def operator_may(cluster, verb, resource, namespace=""):
    return Account(Namespace(cluster, SYSTEM), "swarmrun-operator").may(verb, resource, namespace)


def test_wrong_values_are_refused(cluster):
    with pytest.raises(AssertionError, match="maxAgent"):
        installation.helm(cluster, "template", "helm/swarmrun", "--set=limits.maxAgent=3")


def test_the_service_monitor_names_a_port_that_serves_metrics(cluster):
    rendered = installation.helm(cluster, "template", "helm/swarmrun", "--set=serviceMonitor.enabled=true")
    assert "kind: ServiceMonitor" in rendered and "port: metrics," in rendered
    assert "swarmrun_operator_reconcile_errors_total" in cluster.api.text("GET", METRICS)


def test_the_operator_cannot_list_secrets(cluster):
    assert operator_may(cluster, "get", "secrets") and not operator_may(cluster, "list", "secrets")


def test_an_upgrade_disturbs_no_pod_and_uninstalling_blocks_no_deletion(cluster, namespace, tmp_path):
    namespace.apply(CODE, RUN)
    namespace.await_status("endless", lambda status: status["tasks"]["inProgress"])
    assert 'swarmrun_operator_runs{phase="Running"}' in cluster.api.text("GET", METRICS)
    before, children = namespace.processes("endless"), set(namespace.belongings("endless"))
    newer = shutil.copytree(ROOT / "helm/swarmrun", tmp_path / "chart")
    definition = newer / "files/crd.yaml"
    definition.write_text(definition.read_text().replace("redisResources", "newerField"))
    try:
        image = installation.image_values("localhost/the-next:2")
        installation.upgrade(cluster, newer, agent=image, namespaces=[namespace.name])
        crd = "apis/apiextensions.k8s.io/v1/customresourcedefinitions/swarmruns.swarmrun.dev"
        assert "newerField" in cluster.api.text("GET", crd)
        eventually(lambda: not operator_may(cluster, "get", "secrets", "default"))
        namespace.delete("networkpolicies")
        eventually(lambda: set(namespace.belongings("endless")) == children)
        assert namespace.processes("endless") == before
    finally:
        installation.helm(cluster, "uninstall", "swarmrun", "--wait")
    assert namespace.status("endless")["phase"] == "Running"

    namespace.discard()
    # The agent is busy, and has 15 minutes of grace. It leaves because Redis has.
    eventually(lambda: not namespace.find("pods"))
    # On a slow machine Kubernetes has stopped looking, for half of that grace or until an edit.
    with suppress(AssertionError):  # It is gone already.
        change, path = (
            {"metadata": {"annotations": {"emptied": "yes"}}},
            f"api/v1/namespaces/{namespace.name}",
        )
        cluster.api.request("PATCH", path, change, media_type=MERGE)
    eventually(lambda: not namespace.exists())
