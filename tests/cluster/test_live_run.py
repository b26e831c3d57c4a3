"""A run that lasts until the tests let it end. The tests follow its life."""

import json
import subprocess
import time
from base64 import b64decode, b64encode

import pytest

from tests.cluster import installation
from tests.cluster.driver import core_object, eventually, holding, names, swarm_run, usable

# The first tasks end at once. The others wait for a file in their agent's pod, which lets one task through
# if it is called `one`.
HANDLERS = """
import asyncio, contextlib, os, pathlib

async def wait(task, ctx):
    while task.payload["n"] >= 4 and not os.path.exists("/tmp/go"):
        with contextlib.suppress(FileNotFoundError):
            os.remove("/tmp/one")
            break
        await asyncio.sleep(0.1)
    return [task.payload["n"], os.environ["GREETING"], pathlib.Path("/notes/note").read_text()]
"""
AWAIT_EVICTION = """
import asyncio, msgspec, sys, time
from swarmrun.blackboard import Blackboard

async def main():
    async with Blackboard.from_environment("live") as board:
        async def session():
            seat = await board.redis.hget(board.prefix + "agents", sys.argv[1])
            return seat and msgspec.msgpack.decode(seat)["session"]
        first = await session()
        print("watching", flush=True)
        while await session() == first:
            await asyncio.sleep(0.02)
    print(time.time())

asyncio.run(asyncio.wait_for(main(), 60))
"""
TASKS, CEILING, CONCURRENCY = 40, 2, 3
WORKER = {"name": "wait", "handler": "handlers:wait", "configMapRef": {"name": "code"}}
PODS = {
    "env": [{"name": "GREETING", "valueFrom": {"secretKeyRef": {"name": "words", "key": "greeting"}}}],
    "volumes": [{"mountPath": "/notes", "configMapRef": {"name": "notes"}}],
    "resources": {"requests": {"cpu": 0.05}, "limits": {"memory": "1Gi"}},
    "nodeSelector": {"kubernetes.io/os": "linux"},
    "tolerations": [{"key": "batch", "operator": "Exists"}],
    "serviceAccountName": "robot",
    "imagePullSecrets": [{"name": "words"}],
}


def await_full_swarm(namespace, agents):
    def is_full(status):
        assert len(namespace.pods("live", "agent")) <= agents
        return status["agents"] == agents and status["tasks"]["inProgress"] == agents * CONCURRENCY

    return namespace.await_status("live", lambda status: is_full(status) and "Ready" in holding(status))


def only(namespace, component):
    (name,) = names(namespace.pods("live", component))
    return name


def as_admin(namespace, command):
    words = f"REDISCLI_AUTH=$(cat /secret/password) redis-cli {command}"
    return namespace.kubectl("exec", only(namespace, "redis"), "--", "sh", "-c", words)


def processes(namespace):
    """Changes when a pod is replaced or restarted."""
    pods = namespace.find("pods", "swarmrun.dev/run=live")
    return {(pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"]) for pod in pods}


@pytest.fixture(scope="module", autouse=True)
def live(namespace):
    run = swarm_run(
        "live",
        inputs=[{"items": [{"n": n} for n in range(TASKS)]}],
        workers=[WORKER],
        agents={"max": CEILING, "concurrency": CONCURRENCY},
        output={"deletionPolicy": "Delete"},
        pods=PODS,
    )
    namespace.apply(
        core_object("ConfigMap", "code", data={"handlers.py": HANDLERS}),
        core_object("ConfigMap", "notes", data={"note": "a note"}),
        usable(core_object("Secret", "words", stringData={"greeting": "hello"})),
        usable(core_object("ServiceAccount", "robot")),
        run,
    )


def test_agents_grow_to_the_ceiling_and_progress_shows(namespace):
    await_full_swarm(namespace, CEILING)
    status = namespace.await_status("live", lambda status: status["tasks"]["complete"] == 4)
    assert (status["phase"], status["tasks"]["total"]) == ("Running", TASKS)
    assert holding(status).keys() == {"Ready"}


def test_pods_are_as_the_manifest_asks_and_have_no_token(namespace):
    agent = namespace.pods("live", "agent")[0]["spec"]
    assert agent["containers"][0]["resources"] == {
        "requests": {"cpu": "50m", "memory": "1Gi"},
        "limits": {"memory": "1Gi"},
    }
    for field in ("nodeSelector", "serviceAccountName", "imagePullSecrets"):
        assert agent[field] == PODS[field]
    assert PODS["tolerations"][0] in agent["tolerations"]
    assert "serviceAccountToken" not in json.dumps([pod["spec"] for pod in namespace.find("pods")])
    (policy,) = namespace.find("networkpolicies")
    assert (
        len(namespace.find("pods", "{}={}".format(*policy["spec"]["podSelector"]["matchLabels"].popitem())))
        == 4
    )


def test_results_so_far_come_from_the_monitor(namespace):
    # The monitor counts a record a little before it commits it.
    expected = [[n, "hello", "a note"] for n in range(4)]
    eventually(lambda: sorted(record["result"] for record in namespace.results("live")) == expected)
    assert not namespace.pods("live", "reader")


def test_the_operator_writes_nothing_while_nothing_changes(namespace):
    def writes():
        """The API server's own count, which includes writes that change nothing."""
        return [
            line
            for line in namespace.cluster.kubectl("get", "--raw", "/metrics").splitlines()
            if line.startswith("apiserver_request_total")
            and ('verb="APPLY"' in line or ('verb="PATCH"' in line and 'resource="swarmruns"' in line))
        ]

    before = writes()
    time.sleep(5)
    assert before and writes() == before


def test_the_api_server_refuses_an_edit_that_would_mix_answers(namespace):
    with pytest.raises(AssertionError, match=r"spec\.workers\.handler cannot change.*raise spec\.revision"):
        namespace.edit("live", workers=[WORKER | {"handler": "handlers:other"}])


def test_an_upgrade_and_an_edit_that_only_the_operator_can_refuse_disturb_no_pod(namespace):
    before, cluster = processes(namespace), namespace.cluster
    namespace.edit("live", workers=[WORKER | {"outputSchema": {"type": "string"}}])
    status = namespace.await_status("live", lambda status: "Stalled" in holding(status))
    assert "spec.workers.outputSchema cannot change" in holding(status)["Stalled"]["message"]
    assert (status["phase"], status["observedGeneration"]) == ("Running", 2)

    installation.upgrade(cluster, agent=installation.image_values("localhost/the-next:2"))
    try:
        children = set(namespace.belongings("live"))
        namespace.kubectl("delete", "networkpolicies,serviceaccounts", "--selector=swarmrun.dev/run=live")
        eventually(lambda: set(namespace.belongings("live")) == children)
        assert processes(namespace) == before
    finally:
        installation.upgrade(cluster)
    assert "EditRefused" in namespace.events("live")


def test_a_raised_ceiling_reaches_the_monitor_and_restarts_no_agent(namespace):
    agents = names(namespace.pods("live", "agent"))
    namespace.edit("live", workers=[WORKER], agents={"max": CEILING + 1})
    assert await_full_swarm(namespace, CEILING + 1)["observedGeneration"] == 3
    assert names(namespace.pods("live", "agent")) > agents


def test_credentials_rotate_without_a_restart(namespace):
    def held():
        return {
            field: b64decode(data).decode()
            for field, data in namespace.find("secrets", selector)[0]["data"].items()
        }

    def nudge():
        """An event on a pod wakes the operator, and makes the node refresh the pod's Secrets."""
        namespace.kubectl("annotate", "pods", "--all", "--overwrite", f"nudged={time.time()}")

    def rotate():
        earlier, aged = held()["password"], json.dumps({"data": {"issued": b64encode(b"0").decode()}})
        namespace.kubectl("patch", "secret", *names(namespace.find("secrets", selector)), "--patch", aged)
        nudge()
        eventually(lambda: held()["previous"] == earlier)

    selector = "app.kubernetes.io/component=credentials"
    before, first, agent = processes(namespace), held(), min(names(namespace.pods("live", "agent")))
    rotate()
    rotate()
    nudge()
    eventually(
        lambda: namespace.kubectl("exec", agent, "--", "cat", "/credentials/password") == held()["password"]
    )
    assert "WRONGPASS" in as_admin(namespace, f"auth {first['username']} {first['password']}")
    assert int(as_admin(namespace, f"client kill user {first['username']}")) > 0
    namespace.kubectl("exec", agent, "--", "touch", "/tmp/one")
    namespace.await_status("live", lambda status: status["tasks"]["complete"] == 5)
    assert processes(namespace) == before


def test_a_blackboard_that_lost_its_data_is_rebuilt(namespace):
    as_admin(namespace, "flushall")
    time.sleep(4)  # Until the status is from after the loss.
    tasks = await_full_swarm(namespace, CEILING + 1)["tasks"]
    assert (tasks["total"], tasks["complete"]) == (TASKS, 5)


def test_a_dead_agents_tasks_are_freed_long_before_its_lease_ends(namespace):
    victim = min(names(namespace.pods("live", "agent")))
    watch = ["exec", only(namespace, "monitor"), "--", "python", "-c", AWAIT_EVICTION, victim]
    command = [*namespace.cluster.prefix, "kubectl", "--namespace", namespace.name, *watch]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        assert watcher.stdout.readline()
        killed_at = namespace.kill(victim)
        waited = float(watcher.stdout.readline()) - killed_at
    print(f"claimable {waited:.1f} s after the kill")
    assert waited < 10, "its lease alone would last for ten seconds or more"
    time.sleep(4)
    await_full_swarm(namespace, CEILING + 1)


def test_suspending_lets_the_tasks_in_flight_finish_and_leaves_no_pod(namespace):
    agents = names(namespace.pods("live", "agent"))
    namespace.edit("live", suspend=True)
    eventually(lambda: all("deletionTimestamp" in pod["metadata"] for pod in namespace.pods("live", "agent")))
    namespace.await_status("live", lambda status: status["reason"] == "Suspending")
    for agent in agents:
        namespace.kubectl("exec", agent, "--", "sh", "-c", "(sleep 0.5; touch /tmp/go) >/dev/null 2>&1 &")
    status = namespace.await_status("live", lambda status: status["reason"] == "Suspended")
    assert (status["phase"], status["tasks"]["complete"]) == ("Suspended", 5 + len(agents) * CONCURRENCY)
    assert not namespace.find("pods")


def test_it_goes_on_when_resumed(namespace):
    namespace.edit("live", suspend=False, agents={"max": 1})
    await_full_swarm(namespace, 1)
    namespace.kubectl("exec", only(namespace, "agent"), "--", "touch", "/tmp/go")
    status = namespace.finish("live")
    assert status["phase"] == "Succeeded", json.dumps(status)
    records = namespace.results("live")
    assert sorted(record["result"][0] for record in records) == list(range(TASKS))
    # Only the killed agent's tasks were tried twice.
    assert sum(record["attempts"] > 1 for record in records) == CONCURRENCY


def test_with_the_policy_delete_nothing_is_left(namespace):
    assert "persistentvolumeclaims/live-output" in namespace.belongings("live")
    namespace.kubectl("delete", "swarmrun", "live")
    eventually(lambda: not namespace.belongings("live"))
