"""One real cluster for the whole suite, with both images built and the chart installed.

With --keep-cluster it stays up, and the next run reuses it. Modules run side by side, each in a namespace of
its own. One that is marked `whole_cluster` runs alone, after the others.
"""

import fcntl
import os
import subprocess
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.cluster.api import Api
from tests.cluster.driver import OPERATOR, SYSTEM, Cluster, Namespace
from tests.cluster.hosts import NoHost, choose_host
from tests.cluster.installation import install, installed_cluster

INSTALLED = pytest.StashKey()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: bool(item.get_closest_marker("whole_cluster")))
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent) and not item.get_closest_marker("timeout"):
            # The first test would otherwise be charged for starting the cluster.
            item.add_marker(pytest.mark.timeout(600, func_only=True))


def pytest_xdist_setupnodes(config):
    """The process that starts the workers sets the cluster up for them, since it outlives them all."""
    config.add_cleanup((stack := ExitStack()).close)
    with suppress(NoHost):  # The workers report it.
        cluster = stack.enter_context(installed_cluster(choose_host(), keep=config.option.keep_cluster))
        config.stash[INSTALLED] = cluster.images, cluster.api.proxy_socket


def pytest_configure_node(node):
    node.workerinput["cluster"] = node.config.stash.get(INSTALLED, None)


@pytest.fixture(scope="session")
def cluster(request):
    try:
        host = choose_host()
    except NoHost as obstacle:
        (pytest.fail if os.environ.get("SWARMRUN_REQUIRE_CLUSTER") == "1" else pytest.skip)(str(obstacle))
    if installed := getattr(request.config, "workerinput", {}).get("cluster"):
        images, socket = installed
        yield Cluster(host, images, Api(socket))
    else:
        with installed_cluster(host, keep=request.config.option.keep_cluster) as cluster:
            yield cluster


@pytest.fixture(scope="module", autouse=True)
def cluster_lock(request):
    with Path(__file__).open() as lock:
        fcntl.flock(
            lock, fcntl.LOCK_EX if request.node.get_closest_marker("whole_cluster") else fcntl.LOCK_SH
        )
        yield


@pytest.fixture(autouse=True)
def skip_if_too_slow(request):
    """An emulated API server takes a core for itself, and all the tests would then take half an hour."""
    is_optional = request.node.get_closest_marker("slow") and os.environ.get("SWARMRUN_TRIALS") != "1"
    if is_optional and request.getfixturevalue("cluster").host.is_emulated:
        pytest.skip("Kubernetes is emulated here: set SWARMRUN_TRIALS=1")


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
