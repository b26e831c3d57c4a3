"""Two runs on one Redis Cluster, over TLS."""

import json
import subprocess
from base64 import b64decode

import pytest

from tests.cluster.driver import SYSTEM, Namespace, core_object, eventually, names, swarm_run
from tests.cluster.installation import SHARED_HOST, SHARED_PORTS
from tests.support.redis_cluster import ADMIN_PASSWORD

HANDLERS = """
import asyncio, os

async def wait(task, ctx):
    while not os.path.exists("/tmp/go"):
        await asyncio.sleep(0.1)
    return task.payload
"""
RUNS = ("first", "second")


def redis_cli(cluster, user, password, *words, port=SHARED_PORTS[0]):
    login = ["--tls", "--cacert", "/files/ca.crt", "--user", user, "--pass", password, "--no-auth-warning"]
    client = ["redis-cli", "-c", "-h", SHARED_HOST, "-p", str(port), *login, *words]
    return [*cluster.prefix, "kubectl", "--namespace", SYSTEM, "exec", "shared-redis", "--", *client]


def ask(cluster, login, *words, **options):
    done = subprocess.run(redis_cli(cluster, *login, *words, **options), capture_output=True, text=True)
    return done.stdout + done.stderr


def leftovers(cluster, user):
    """The user and its keys, on any node."""
    ports = " ".join(map(str, SHARED_PORTS))
    client = f"REDISCLI_AUTH={ADMIN_PASSWORD} redis-cli --tls --cacert /files/ca.crt -p $port"
    script = f"for port in {ports}; do {client} acl users; {client} keys '*'; done"
    found = Namespace(cluster, SYSTEM).kubectl("exec", "shared-redis", "--", "sh", "-c", script)
    return [line for line in found.splitlines() if user in line]


@pytest.fixture(scope="module")
def logins(namespace):
    """Each run's user and password, as its agents have them."""
    spec = {
        "inputs": [{"items": [{"n": n} for n in range(10)]}],
        "workers": [{"name": "wait", "handler": "handlers:wait", "configMapRef": {"name": "code"}}],
        "redis": {"shared": "main"},
    }
    code = core_object("ConfigMap", "code", data={"handlers.py": HANDLERS})
    namespace.apply(code, *(swarm_run(name, **spec) for name in RUNS))
    found = {}
    for run in RUNS:
        namespace.await_status(run, lambda status: status["tasks"]["inProgress"] == 10)
        (secret,) = namespace.find("secrets", f"swarmrun.dev/run={run}")
        found[run] = [b64decode(secret["data"][field]).decode() for field in ("username", "password")]
    return found


def test_a_run_reads_its_own_keys_and_not_the_others(namespace, logins):
    assert not namespace.find("statefulsets")
    own, other = (f"swarmrun:{{{logins[run][0]}}}:status" for run in RUNS)
    assert json.loads(ask(namespace.cluster, logins["first"], "get", own))["phase"] == "Running"
    assert "NOPERM" in ask(namespace.cluster, logins["first"], "get", other)


def test_a_finished_runs_credentials_are_refused_and_its_connections_closed(namespace, logins):
    cluster, (user, _) = namespace.cluster, logins["first"]
    assert leftovers(cluster, user)
    listen = redis_cli(cluster, *logins["first"], "subscribe", f"swarmrun:{{{user}}}:news")
    with subprocess.Popen(listen, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as listener:
        try:
            assert listener.stdout.readline().strip() == "subscribe"
            namespace.kubectl("exec", *names(namespace.pods("first", "agent")), "--", "touch", "/tmp/go")
            assert namespace.finish("first")["phase"] == "Succeeded"
            listener.wait(30)
        finally:
            listener.kill()
    eventually(lambda: not leftovers(cluster, user))
    assert "WRONGPASS" in ask(cluster, logins["first"], "ping")
    assert "PONG" in ask(cluster, logins["second"], "ping")


def test_a_run_that_is_deleted_midway_leaves_nothing(namespace, logins):
    namespace.kubectl("delete", "swarmrun", "second")
    eventually(lambda: not leftovers(namespace.cluster, logins["second"][0]))
    eventually(lambda: namespace.belongings("second") == ["persistentvolumeclaims/second-output"], timeout=60)
