"""Two runs on one Redis Cluster, over TLS."""

import json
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


def redis_cli(cluster, login, *words):
    """Yields its output as it comes."""
    server = ["-c", "-h", SHARED_HOST, "-p", str(SHARED_PORTS[0]), "--tls", "--cacert", "/files/ca.crt"]
    command = ["redis-cli", *server, "--user", login[0], "--pass", login[1], "--no-auth-warning", *words]
    return Namespace(cluster, SYSTEM).stream("shared-redis", *command)


def ask(cluster, login, *words):
    return "".join(redis_cli(cluster, login, *words))


def leftovers(cluster, user):
    """The user and its keys, on any node."""
    ports = " ".join(map(str, SHARED_PORTS))
    client = f"REDISCLI_AUTH={ADMIN_PASSWORD} redis-cli --tls --cacert /files/ca.crt -p $port"
    script = f"for port in {ports}; do {client} acl users; {client} keys '*'; done"
    found = Namespace(cluster, SYSTEM).shell("shared-redis", script)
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
    listener = redis_cli(cluster, logins["first"], "subscribe", f"swarmrun:{{{user}}}:news")
    assert next(listener).startswith("subscribe")
    namespace.shell(*names(namespace.pods("first", "agent")), "touch /tmp/go")
    assert namespace.finish("first")["phase"] == "Succeeded"
    assert "closed the connection" in "".join(listener)
    eventually(lambda: not leftovers(cluster, user))
    assert "WRONGPASS" in ask(cluster, logins["first"], "ping")
    assert "PONG" in ask(cluster, logins["second"], "ping")


def test_a_run_that_is_deleted_midway_leaves_nothing(namespace, logins):
    namespace.delete("swarmruns", "second")
    eventually(lambda: not leftovers(namespace.cluster, logins["second"][0]))
    namespace.await_only_output("second")
