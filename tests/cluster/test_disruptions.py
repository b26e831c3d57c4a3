"""What others do to a live run: they drain its node, rotate its key, delete its things or set limits."""

import time

import pytest

from tests.cluster import installation
from tests.cluster.driver import Namespace, core_object, eventually, holding, names, swarm_run, usable

pytestmark = pytest.mark.whole_cluster
WORKER = {"name": "ask", "prompt": "{{ text }}", "maxOutputTokens": 20}
PRICE = {"inputPerMillion": 1, "outputPerMillion": 1}
ROWS = 8


@pytest.fixture(scope="module")
def model(namespace):
    return {"name": "small", "model": "scripted", "baseURL": namespace.serve_model()}


def job(name, model, **spec):
    """Its rows have its name in them. Those with the word `held` are answered only once the test says so."""
    defaults = {
        "inputs": [{"items": [{"text": f"{name} row {n}"} for n in range(ROWS)]}],
        "models": [model | {"price": PRICE}],
        "workers": [WORKER],
        "agents": {"max": 1, "concurrency": ROWS},
        "budget": {"usd": 1000},
    }
    return swarm_run(name, **defaults | spec)


def calls(namespace, run):
    return [count for text, count in namespace.ledger()["answered"].items() if f"{run} row" in text]


def await_held_calls(namespace, run):
    eventually(lambda: namespace.tell_model(count=f"{run} row")["held"] == ROWS)


def finish_unpriced_run(namespace, model):
    namespace.apply(job("unpriced", model, models=[model], budget={"tokens": 10**6}))
    return namespace.finish("unpriced")


def evict(namespace, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    namespace.api.request("POST", namespace.path("pods", pod) + "/eviction", eviction)


def test_an_agent_that_is_evicted_with_its_redis_pays_for_nothing_twice(namespace, model):
    namespace.apply(job("held-drain", model, models=[model], budget={"tokens": 10**6}))  # It has no price.
    await_held_calls(namespace, "held-drain")
    (agent,), (redis,) = (names(namespace.pods("held-drain", each)) for each in ("agent", "redis"))
    with namespace.cluster.cordoned():
        evict(namespace, agent)
        evict(namespace, redis)
        eventually(
            lambda: [pod for pod in namespace.pods("held-drain", "redis") if "nodeName" not in pod["spec"]]
        )
        namespace.tell_model(release="held-drain row")
        time.sleep(7)  # Longer than an agent with nothing to lose waits for Redis.
    status = namespace.finish("held-drain")
    assert (status["phase"], status["usage"]["estimatedTokens"]) == ("Succeeded", 0)
    assert calls(namespace, "held-drain") == [1] * ROWS


@pytest.mark.slow
def test_results_are_read_under_a_quota_that_demands_limits(namespace, model):
    finish_unpriced_run(namespace, model)
    namespace.await_only_output("unpriced")
    quota = {"hard": {"limits.cpu": "4", "limits.memory": "4Gi"}}
    namespace.apply(core_object("ResourceQuota", "limits", spec=quota))
    try:
        eventually(lambda: namespace.find("resourcequotas")[0]["status"])  # Until then it does not hold.
        assert len(namespace.results("unpriced")) == ROWS
    finally:
        namespace.delete("resourcequotas", "limits")


def test_a_deleted_run_goes_quickly_and_applied_again_has_lost_little_of_its_budget(namespace, model):
    namespace.apply(run := job("held-again", model))
    await_held_calls(namespace, "held-again")
    namespace.delete("swarmruns", "held-again")
    eventually(lambda: not namespace.belongings("held-again", ["pods"]), timeout=90)  # Its grace is 305 s.
    namespace.tell_model(release="held-again row")
    namespace.apply(run)
    usage = namespace.finish("held-again")["usage"]
    assert usage["calls"] >= ROWS and 0 < usage["estimatedUsd"] < usage["usd"] < 0.05
    confirmed = (usage["tokens"] - usage["estimatedTokens"]) / 10**6
    assert usage["usd"] - usage["estimatedUsd"] == pytest.approx(confirmed)
    assert usage["usd"] >= 2 * confirmed  # The model has billed each row twice.


def test_a_run_takes_up_a_rotated_key(namespace, model):
    def key(value):
        return usable(core_object("Secret", "llm", stringData={"key": value}))

    keyed = model | {"apiKeySecretRef": {"name": "llm", "key": "key"}}
    namespace.apply(key("first"), job("held-key", keyed, agents={"max": 1, "concurrency": 1}))
    eventually(lambda: namespace.tell_model(count="held-key row")["held"])
    namespace.tell_model(revoke="first", release="held-key row")
    namespace.await_status("held-key", lambda status: status["reason"] == "Unauthorized")
    namespace.apply(key("second"))
    (agent,) = names(namespace.pods("held-key", "agent"))
    namespace.patch("pods", agent, {"metadata": {"annotations": {"nudged": "yes"}}})  # Or it takes a minute.
    assert namespace.finish("held-key")["phase"] == "Succeeded"
    assert calls(namespace, "held-key") == [1] * ROWS


def test_a_run_whose_output_is_deleted_fails_and_says_so(namespace, model):
    namespace.apply(job("held-lost", model))
    namespace.await_status("held-lost", lambda status: status["tasks"]["inProgress"])
    namespace.delete("persistentvolumeclaims", "held-lost-output")
    namespace.tell_model(release="held-lost row")
    status = namespace.finish("held-lost")
    assert (status["phase"], status["reason"]) == ("Failed", "OutputDeleted")


def test_a_namespace_is_emptied_quickly_while_calls_are_in_flight(namespace, model):
    doomed = Namespace(namespace.cluster, f"{namespace.name}-doomed").create()
    try:
        doomed.apply(job("held-doomed", model))
        await_held_calls(namespace, "held-doomed")
    finally:
        doomed.discard()
    eventually(lambda: not doomed.find("pods"), timeout=90)  # The agent's grace is 305 s.


@pytest.mark.slow
def test_a_cap_in_dollars_stalls_no_finished_run_and_lifting_it_continues_a_stopped_one(namespace, model):
    cluster = namespace.cluster
    finished = finish_unpriced_run(namespace, model)
    try:
        installation.upgrade(cluster, limits={"maxUSD": 0.0006})
        namespace.apply(job("capped", model, agents={"max": 1, "concurrency": 1}))
        assert namespace.finish("capped")["reason"] == "BudgetExhausted"
        assert holding(namespace.status("unpriced")) == holding(finished)
    finally:
        installation.upgrade(cluster)
    namespace.await_status("capped", lambda status: status["phase"] == "Succeeded")
    assert calls(namespace, "capped") == [1] * ROWS
