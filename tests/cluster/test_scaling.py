"""The number of agents follows what they can do."""

import pytest

from tests.cluster.driver import core_object, eventually, holding, names, swarm_run

pytestmark = pytest.mark.whole_cluster
HANDLERS = """
import asyncio, os

async def pool(task, ctx):
    await asyncio.sleep(0.5)
    return os.environ["SWARMRUN_AGENT_POOL"]
"""
WORKERS = ("Read_Docs", "write.notes")
LATENCY, ROWS = 2, 600


@pytest.fixture(scope="module")
def prompted(namespace):
    return {
        "models": [{"name": "small", "model": "scripted", "baseURL": namespace.serve_model(LATENCY)}],
        "workers": [{"name": "ask", "prompt": "{{ text }}", "maxOutputTokens": 20}],
        "budget": {"tokens": 10**6},
    }


def rows(word, count):
    return [{"items": [{"text": f"{word} {n}"} for n in range(count)]}]


@pytest.mark.slow
def test_agents_do_not_grow_while_a_rate_limit_holds_the_run_back(namespace, prompted):
    agents = {"max": 1, "concurrency": 2}
    namespace.apply(swarm_run("limited", inputs=rows("limited", 50), agents=agents, **prompted))
    namespace.await_status("limited", lambda status: status["reason"] == "RateLimited")
    namespace.edit("limited", agents={"max": 4})
    namespace.await_status(
        "limited", lambda status: (status["observedGeneration"], status["reason"]) == (2, "RateLimited")
    )
    namespace.cluster.await_operator_steps(3)
    (deployment,) = namespace.find(
        "deployments", "swarmrun.dev/run=limited,app.kubernetes.io/component=agent"
    )
    assert (deployment["spec"]["replicas"], deployment["metadata"]["generation"]) == (1, 1)
    namespace.delete("swarmruns", "limited")
    eventually(lambda: not namespace.pods("limited", "agent"))  # Its calls would count in the next test.


def test_scaling_down_and_a_rollout_keep_the_ceiling_and_repeat_no_call(namespace, prompted):
    agents = {"max": 3, "concurrency": 2}
    namespace.apply(swarm_run("shrinking", inputs=rows("row", ROWS), agents=agents, **prompted))
    namespace.await_status("shrinking", lambda status: status["agents"] == 3)
    first = names(namespace.pods("shrinking", "agent"))
    namespace.edit("shrinking", agents={"max": 2}, pods={"env": [{"name": "NEW", "value": "1"}]})
    eventually(lambda: len(now := names(namespace.pods("shrinking", "agent"))) == 2 and not now & first)
    assert namespace.ledger()["peakInFlight"] <= 3 * 2

    def has_ended(status):
        assert status["agents"] <= 2
        return "Finished" in holding(status)

    namespace.await_status("shrinking", lambda status: status["agents"] == 2)
    namespace.set_latency(0)
    assert namespace.await_status("shrinking", has_ended)["phase"] == "Succeeded"
    assert list(namespace.ledger()["answered"].values()) == [1] * ROWS


def test_specialized_agents_each_have_a_pool(namespace):
    run = swarm_run(
        "pools",
        inputs=[{"items": [{"n": n} for n in range(8)], "worker": name} for name in WORKERS],
        workers=[
            {"name": name, "handler": "handlers:pool", "configMapRef": {"name": "code"}} for name in WORKERS
        ],
        agents={"max": 2, "concurrency": 2},
        strategy="specialized",
    )
    namespace.apply(core_object("ConfigMap", "code", data={"handlers.py": HANDLERS}), run)
    pools = set()

    def has_ended(status):
        pods = namespace.pods("pools", "agent")
        pools.update(pod["metadata"]["labels"]["swarmrun.dev/pool"] for pod in pods)
        assert status["agents"] <= 2
        return "Finished" in holding(status)

    assert namespace.await_status("pools", has_ended)["phase"] == "Succeeded"
    assert pools == set(WORKERS)
    records = namespace.results("pools")
    assert len(records) == 16 and all(record["result"] == record["taskType"] for record in records)
