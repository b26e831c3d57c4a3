"""One real cluster for the whole suite, with both images built and the chart installed.

With --keep-cluster it stays up, and the next run reuses it.
"""

import os
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.cluster.driver import SYSTEM, Cluster, Namespace, eventually
from tests.cluster.hosts import Bare, Kind
from tests.cluster.installation import install


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent) and not item.get_closest_marker("timeout"):
            # The first test would otherwise be charged for starting the cluster.
            item.add_marker(pytest.mark.timeout(600, func_only=True))


def choose_host():
    obstacles = []
    for name, host in (("kind", Kind), ("bare-cluster", Bare)):
        if not (obstacle := host.obstacle()):
            return host
        obstacles.append(f"{name}: {obstacle}")
    give_up = pytest.fail if os.environ.get("SWARMRUN_REQUIRE_CLUSTER") == "1" else pytest.skip
    return give_up(f"this machine cannot host a cluster ({'; '.join(obstacles)})")


@pytest.fixture(scope="session")
def cluster(request):
    host = choose_host()(request)
    images = {
        "operator": host.build("Dockerfile", "swarmrun-operator"),
        "agent": host.build("agent_image/Dockerfile", "swarmrun-agent"),
        "redis": host.redis_image,
    }
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "proxy")
        cluster = Cluster(host, images, socket)
        command = [*host.prefix, "kubectl", "proxy", "--unix-socket", socket]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as proxy:
            try:
                eventually(socket.exists)
                install(cluster)
                yield cluster
            finally:
                proxy.terminate()


@pytest.fixture(scope="module")
def namespace(cluster):
    """Each module has its own, which enforces Pod Security `restricted`."""
    namespace = Namespace(cluster, f"test-{uuid.uuid4().hex[:8]}").create()
    yield namespace
    cluster.kubectl("delete", "namespace", namespace.name, "--wait=false", "--ignore-not-found")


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
