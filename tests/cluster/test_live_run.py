"""A run that lasts until the tests let it end. The tests follow its life."""

import json
import time

import pytest

from tests.cluster.driver import SYSTEM, core_object, eventually, swarm_run

# The first tasks end at once. The others wait for a file in their agent's pod.
HANDLERS = """
import asyncio, os, pathlib

pathlib.Path("/tmp/pid").write_text(str(os.getpid()))

async def wait(task, ctx):
    while task.payload["n"] >= 4 and not os.path.exists("/tmp/go"):
        await asyncio.sleep(0.1)
    return task.payload["n"]
"""
AWAIT_EVICTION = """
import asyncio, sys, time
from swarmrun.blackboard import Blackboard

async def main():
    began = time.monotonic()
    async with Blackboard.from_environment("live") as board:
        while time.monotonic() < began + 30 and sys.argv[1] in [seat.name for seat in await board.seats()]:
            await asyncio.sleep(0.05)
    print(time.monotonic() - began)

asyncio.run(main())
"""
TASKS, CEILING, CONCURRENCY = 40, 2, 3


def names(pods):
    return {pod["metadata"]["name"] for pod in pods}


def await_full_swarm(namespace, agents):
    def is_full():
        assert len(namespace.pods("live", "agent")) <= agents
        status = namespace.status("live")
        return status["agents"] == agents and status["tasks"]["inProgress"] == agents * CONCURRENCY

    eventually(is_full)


@pytest.fixture(scope="module", autouse=True)
def live(namespace):
    run = swarm_run(
        "live",
        inputs=[{"items": [{"n": n} for n in range(TASKS)]}],
        workers=[{"name": "wait", "handler": "handlers:wait", "configMapRef": {"name": "code"}}],
        agents={"max": CEILING, "concurrency": CONCURRENCY},
        output={"deletionPolicy": "Delete"},
    )
    namespace.apply(core_object("ConfigMap", "code", data={"handlers.py": HANDLERS}), run)


def test_agents_grow_to_the_ceiling_and_progress_shows(namespace):
    await_full_swarm(namespace, CEILING)
    status = eventually(lambda: (found := namespace.status("live"))["tasks"]["complete"] == 4 and found)
    assert (status["phase"], status["tasks"]["total"]) == ("Running", TASKS)
    assert [(each["type"], each["status"]) for each in status["conditions"]] == [("Finished", "False")]


def test_results_so_far_come_from_the_monitor(namespace):
    # The monitor counts a record a little before it commits it.
    eventually(lambda: sorted(record["result"] for record in namespace.results("live")) == [0, 1, 2, 3])
    assert not namespace.pods("live", "reader")


def test_redis_wants_its_password(namespace):
    (redis,) = names(namespace.pods("live", "redis"))
    (monitor,) = names(namespace.pods("live", "monitor"))
    host = redis.removesuffix("-0")
    ping = f"import redis; redis.Redis('{host}', protocol=2).ping()"
    with pytest.raises(AssertionError, match="AuthenticationError"):
        namespace.kubectl("exec", monitor, "--", "python", "-c", ping)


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


def test_a_restarted_operator_disturbs_no_pod_and_restores_what_is_missing(namespace):
    pods = names(namespace.find("pods"))
    operator = "--selector=app.kubernetes.io/component=operator"
    namespace.cluster.kubectl("delete", "pods", "--namespace", SYSTEM, operator)
    namespace.kubectl("delete", "configmaps", "--selector=swarmrun.dev/run=live")
    eventually(lambda: len(namespace.find("configmaps", "swarmrun.dev/run=live")) == 2)
    assert names(namespace.find("pods")) == pods


def test_a_raised_ceiling_reaches_the_monitor_and_restarts_no_agent(namespace):
    agents, monitor = names(namespace.pods("live", "agent")), names(namespace.pods("live", "monitor"))
    namespace.edit("live", agents={"max": CEILING + 1})
    await_full_swarm(namespace, CEILING + 1)
    assert namespace.status("live")["observedGeneration"] == 2
    assert names(namespace.pods("live", "agent")) > agents
    assert names(namespace.pods("live", "monitor")) != monitor


def test_a_killed_agents_tasks_are_done_by_the_others(namespace):
    victim, *survivors = names(namespace.pods("live", "agent"))
    # Frozen, it can neither drain nor hand anything back before it is killed.
    namespace.kubectl("exec", victim, "--", "sh", "-c", "kill -STOP $(cat /tmp/pid)")
    (monitor,) = names(namespace.pods("live", "monitor"))
    namespace.kubectl("delete", "pod", victim, "--grace-period=1", "--wait=false")
    # Its lease alone would last for at least ten seconds after the freeze.
    waited = float(namespace.kubectl("exec", monitor, "--", "python", "-c", AWAIT_EVICTION, victim))
    assert waited < 5

    def replacement():
        running = [pod for pod in namespace.pods("live", "agent") if pod["status"]["phase"] == "Running"]
        return names(running) - {victim, *survivors}

    for agent in [*eventually(replacement), *survivors]:
        namespace.kubectl("exec", agent, "--", "touch", "/tmp/go")
    status = namespace.finish("live")
    assert status["phase"] == "Succeeded", json.dumps(status)
    records = namespace.results("live")
    assert sorted(record["result"] for record in records) == list(range(TASKS))
    assert sum(record["attempts"] == 2 for record in records) == CONCURRENCY


def test_with_the_policy_delete_nothing_is_left(namespace):
    assert "persistentvolumeclaims/live-output" in namespace.belongings("live")
    namespace.kubectl("delete", "swarmrun", "live")
    eventually(lambda: not namespace.belongings("live"))
