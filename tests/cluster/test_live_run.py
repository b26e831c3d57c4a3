"""A run that lasts until the tests let it end. The tests follow its life."""

import json
import time
from base64 import b64decode, b64encode

import pytest

from swarmrun.launch.cluster.pod_state import is_ready
from swarmrun_operator.reconcile.reconciler import REFRESH_SECONDS, STATUS_INTERVAL_SECONDS
from tests.cluster.driver import core_object, eventually, holding, names, swarm_run, usable

pytestmark = pytest.mark.whole_cluster
# The first tasks end at once. The others wait for a file in their agent's pod, which lets one task through
# if it is called `one`. The log tells the tests what the agent is doing now, which the status does not.
HANDLERS = """
import asyncio, contextlib, os, pathlib, signal

stop = signal.signal(signal.SIGTERM, lambda *given: (stop(*given), os.write(1, b"told to stop\\n")))

async def wait(task, ctx):
    print("task began")
    try:
        while task.payload["n"] >= 4 and not os.path.exists("/tmp/go"):
            with contextlib.suppress(FileNotFoundError):
                os.remove("/tmp/one")
                break
            await asyncio.sleep(0.1)
    finally:
        print("task ended")
    return [task.payload["n"], os.environ["GREETING"], pathlib.Path("/notes/note").read_text()]
"""
AWAIT_EVICTION = """
import asyncio, sys
from swarmrun.blackboard import Blackboard

async def main():
    async with Blackboard.from_environment("live") as board:
        async def sessions():
            return [each.session for each in await board.registrations() if each.name == sys.argv[1]]
        first = await sessions()
        print(end="watching")
        while await sessions() == first:
            await asyncio.sleep(0.02)
    print(end="evicted")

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
        pods = namespace.pods("live", "agent")
        assert len(pods) <= agents
        # A pod's status lags, and until it has caught up the pod takes no commands.
        joined = status["agents"] == sum(map(is_ready, pods)) == agents
        return joined and status["tasks"]["inProgress"] == agents * CONCURRENCY

    return namespace.await_status("live", lambda status: is_full(status) and "Ready" in holding(status))


def only(namespace, component):
    (name,) = names(namespace.pods("live", component))
    return name


def as_admin(namespace, command):
    words = f"REDISCLI_AUTH=$(cat /secret/password) redis-cli {command}"
    return namespace.shell(only(namespace, "redis"), words)


def logged(namespace, words):
    """By agent, how often its present process has said this."""
    return {pod: namespace.log(pod).count(words) for pod in names(namespace.pods("live", "agent"))}


def await_busy_agents(namespace):
    def are_busy():
        began, ended = logged(namespace, "task began"), logged(namespace, "task ended")
        return all(began[pod] - ended[pod] == CONCURRENCY for pod in began)

    eventually(are_busy)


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
    # A reader's pod would be gone by now, but its Events would not.
    subjects = " ".join(event["involvedObject"]["name"] for event in namespace.find("events"))
    assert "live-monitor-" in subjects and "live-reader-" not in subjects


@pytest.mark.slow
def test_the_operator_writes_nothing_while_nothing_changes(namespace):
    cluster = namespace.cluster

    def is_quiet_for_a_whole_cycle():
        """The operator reads everything again once in a cycle, and may hold a new status back after that."""
        writes, refreshes = cluster.writes(), cluster.requests("LIST", kinds=["networkpolicies"])
        assert writes, "the API server's metrics no longer count writes in the form that the driver reads"
        end = time.monotonic() + REFRESH_SECONDS + STATUS_INTERVAL_SECONDS
        while time.monotonic() < end:
            cluster.await_operator_steps(2)
            if cluster.writes() != writes:
                return False
        return cluster.requests("LIST", kinds=["networkpolicies"]) > refreshes

    # The run's rate lapses a while after its last task, and earlier tests' objects may still be going.
    eventually(is_quiet_for_a_whole_cycle)


def test_the_api_server_refuses_an_edit_that_would_mix_answers(namespace):
    with pytest.raises(AssertionError, match=r"spec\.workers\.handler cannot change.*raise spec\.revision"):
        namespace.edit("live", workers=[WORKER | {"handler": "handlers:other"}])


def test_an_edit_that_only_the_operator_can_refuse_disturbs_no_pod_even_after_its_restart(namespace):
    before = namespace.processes("live")
    namespace.edit("live", workers=[WORKER | {"outputSchema": {"type": "string"}}])
    status = namespace.await_status("live", lambda status: "Stalled" in holding(status))
    assert "spec.workers.outputSchema cannot change" in holding(status)["Stalled"]["message"]
    assert (status["phase"], status["observedGeneration"]) == ("Running", 2)

    eventually(lambda: "EditRefused" in namespace.events("live"))

    children = set(namespace.belongings("live"))
    namespace.cluster.restart_operator(grace_seconds=0)
    namespace.cluster.operator_pod()
    namespace.delete("networkpolicies")
    namespace.delete("serviceaccounts", selector="swarmrun.dev/run=live")
    eventually(lambda: set(namespace.belongings("live")) == children)
    assert namespace.processes("live") == before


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

    def nudge(resource):
        for name in names(namespace.find(resource, "swarmrun.dev/run=live")):
            namespace.patch(resource, name, {"metadata": {"annotations": {"nudged": str(time.time())}}})

    def rotate():
        earlier, (secret,) = held()["password"], names(namespace.find("secrets", selector))
        namespace.patch("secrets", secret, {"data": {"issued": b64encode(b"0").decode()}})
        nudge("serviceaccounts")  # The operator mends it, and then looks at everything.
        eventually(lambda: held()["previous"] == earlier)

    def have_arrived():
        nudge("pods")  # The node then refreshes their Secrets.
        return {namespace.shell(pod, "cat /credentials/password") for pod in clients} == {held()["password"]}

    selector, agents = "app.kubernetes.io/component=credentials", names(namespace.pods("live", "agent"))
    before, first, clients = namespace.processes("live"), held(), {*agents, only(namespace, "monitor")}
    rotate()
    rotate()
    eventually(have_arrived)
    assert "WRONGPASS" in as_admin(namespace, f"auth {first['username']} {first['password']}")
    assert int(as_admin(namespace, f"client kill user {first['username']}")) > 0
    namespace.shell(min(agents), "touch /tmp/one")
    namespace.await_status("live", lambda status: status["tasks"]["complete"] == 5)
    assert namespace.processes("live") == before


def test_a_blackboard_that_lost_its_data_is_rebuilt(namespace):
    await_busy_agents(namespace)
    before = logged(namespace, "task began")
    assert as_admin(namespace, "flushall").strip() == "OK"
    eventually(lambda: all(count > before[pod] for pod, count in logged(namespace, "task began").items()))
    await_busy_agents(namespace)
    tasks = await_full_swarm(namespace, CEILING + 1)["tasks"]
    assert (tasks["total"], tasks["complete"]) == (TASKS, 5)


def test_a_dead_agents_tasks_are_freed_long_before_its_lease_ends(namespace):
    victim = min(names(namespace.pods("live", "agent")))
    watcher = namespace.stream(only(namespace, "monitor"), "python", "-c", AWAIT_EVICTION, victim)
    assert next(watcher) == "watching"
    namespace.kill(victim)
    killed_at = time.monotonic()
    assert next(watcher) == "evicted"
    waited = time.monotonic() - killed_at
    print(f"claimable {waited:.1f} s after the kill")
    assert waited < 10, "its lease alone would last for ten seconds or more"
    eventually(lambda: namespace.processes("live")[victim] == 1)
    await_busy_agents(namespace)


def test_suspending_lets_the_tasks_in_flight_finish_and_leaves_no_pod(namespace):
    agents = names(namespace.pods("live", "agent"))
    namespace.edit("live", suspend=True)
    eventually(lambda: logged(namespace, "told to stop") == dict.fromkeys(agents, 1))
    namespace.await_status("live", lambda status: status["reason"] == "Suspending")
    for agent in agents:
        namespace.shell(agent, "touch /tmp/go")
    status = namespace.await_status("live", lambda status: status["reason"] == "Suspended")
    assert (status["phase"], status["tasks"]["complete"]) == ("Suspended", 5 + len(agents) * CONCURRENCY)
    assert not namespace.find("pods")


def test_it_goes_on_when_resumed(namespace):
    namespace.edit("live", suspend=False, agents={"max": 1})
    await_full_swarm(namespace, 1)
    namespace.shell(only(namespace, "agent"), "touch /tmp/go")
    status = namespace.finish("live")
    assert status["phase"] == "Succeeded", json.dumps(status)
    records = namespace.results("live")
    assert sorted(record["result"][0] for record in records) == list(range(TASKS))
    # Only the killed agent's tasks were tried twice.
    assert sum(record["attempts"] > 1 for record in records) == CONCURRENCY


def test_with_the_policy_delete_nothing_is_left(namespace):
    assert "persistentvolumeclaims/live-output" in namespace.belongings("live")
    namespace.delete("swarmruns", "live")
    eventually(lambda: not namespace.belongings("live"))
