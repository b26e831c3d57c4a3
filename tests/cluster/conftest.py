"""One real cluster for the whole suite, with both images built and the chart installed.

With --keep-cluster it stays up, and the next run reuses it.
"""

import os
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.cluster.driver import OPERATOR, SYSTEM, Namespace
from tests.cluster.hosts import NoHost, choose_host
from tests.cluster.installation import install, installed_cluster


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent) and not item.get_closest_marker("timeout"):
            # The first test would otherwise be charged for starting the cluster.
            item.add_marker(pytest.mark.timeout(600, func_only=True))


@pytest.fixture(scope="session")
def cluster(request):
    try:
        host = choose_host()
    except NoHost as obstacle:
        (pytest.fail if os.environ.get("SWARMRUN_REQUIRE_CLUSTER") == "1" else pytest.skip)(str(obstacle))
    with installed_cluster(host, keep=request.config.option.keep_cluster) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def namespace(cluster):
    """Each module has its own, which enforces Pod Security `restricted`."""
    if not Namespace(cluster, SYSTEM).find("deployments", OPERATOR):  # A test has uninstalled it.
        install(cluster)
    namespace = Namespace(cluster, f"test-{uuid.uuid4().hex[:8]}").create()
    yield namespace
    if namespace.exists():
        namespace.discard()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A failure comes with the state of the cluster, which is gone by the time anyone reads the report."""
    report = yield
    if report.failed and (namespace := item.funcargs.get("namespace")):
        logs = ["logs", "--prefix", "--tail=40", "--ignore-errors", "--selector=app.kubernetes.io/component"]
        for title, where, arguments in (
            ("objects", namespace.name, ["get", "swarmruns,pods,pvc"]),
            ("warnings", namespace.name, ["get", "events", "--field-selector=type=Warning"]),
            ("pods' logs", namespace.name, logs),
            ("operator's log", SYSTEM, logs),
        ):
            command = [*namespace.cluster.prefix, "kubectl", "--namespace", where, *arguments]
            report.sections.append((title, subprocess.run(command, capture_output=True, text=True).stdout))
    return report
