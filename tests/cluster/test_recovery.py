"""Processes die mid-run. The model server's own ledger says what was paid for."""

import json
import time

import pytest

from swarmrun.common.times import epoch_seconds
from tests.cluster.driver import (
    core_object,
    eventually,
    holding,
    names,
    swarm_run,
)

pytestmark = pytest.mark.whole_cluster
TASKS, AGENTS, CONCURRENCY = 5000, 4, 10
# The model is this slow until the faults are in, however long the machine takes to deal them.
SLOW = 2
WORKER = {"name": "ask", "prompt": "{{ text }}", "maxOutputTokens": 20}


@pytest.fixture(scope="module")
def models(namespace):
    return [{"name": "small", "model": "scripted", "baseURL": namespace.serve_model(SLOW)}]


def calls(namespace, word):
    """For each task that has this word, how often the model answered it."""
    return [count for text, count in namespace.ledger()["answered"].items() if word in text]


def test_half_the_agents_then_redis_the_monitor_and_the_operator_are_killed(namespace, models):
    def progress():
        done = len(calls(namespace, "row"))
        eventually(lambda: len(calls(namespace, "row")) > done + CONCURRENCY)

    rows = "id,text\n" + "".join(f"{n},row {n}\n" for n in range(TASKS))
    run = swarm_run(
        "chaos",
        inputs=[{"uri": "rows.csv", "configMapRef": {"name": "rows"}, "idField": "id"}],
        models=models,
        workers=[WORKER],
        agents={"max": AGENTS, "concurrency": CONCURRENCY},
        budget={"tokens": 10**7},
    )
    namespace.apply(core_object("ConfigMap", "rows", data={"rows.csv": rows}), run)
    namespace.await_status("chaos", lambda status: status["agents"] == AGENTS and status["tasks"]["complete"])
    victims = sorted(names(namespace.pods("chaos", "agent")))[: AGENTS // 2]
    for pod in (
        *victims,
        *names(namespace.pods("chaos", "redis")),
        *names(namespace.pods("chaos", "monitor")),
    ):
        namespace.kill(pod)
        progress()
    namespace.cluster.restart_operator(grace_seconds=0)
    assert len(calls(namespace, "row")) < TASKS, "the run ended before the last kill"
    eventually(lambda: sum(namespace.processes("chaos").values()) >= len(victims) + 2)
    namespace.set_latency(0)

    status = namespace.finish("chaos", seconds=240)
    assert (status["phase"], status["tasks"]["complete"]) == ("Succeeded", TASKS)
    assert sorted(int(record["taskId"]) for record in namespace.results("chaos")) == list(range(TASKS))
    repeated = sum(calls(namespace, "row")) - TASKS
    print(f"{repeated} tasks were repeated")
    assert repeated <= len(victims) * CONCURRENCY
    assert status["usage"]["tokens"] >= namespace.ledger()["tokens"]


def test_with_the_operator_down_a_run_ends_within_its_budget(namespace, models):
    spent = namespace.ledger()["tokens"]
    run = swarm_run(
        "alone",
        inputs=[{"items": [{"text": f"item {n}"} for n in range(40)]}],
        models=models,
        workers=[WORKER],
        agents={"max": 1, "concurrency": 1},
        budget={"tokens": 2000},
        ttlSecondsAfterFinished=3600,
    )
    namespace.set_latency(SLOW)
    namespace.apply(run)
    eventually(lambda: all(namespace.pods("alone", each) for each in ("agent", "monitor", "redis")))
    with namespace.cluster.operator_away():
        namespace.set_latency(0)
        eventually(lambda: calls(namespace, "item"))
        (monitor,) = names(namespace.pods("alone", "monitor"))
        eventually(lambda: '"Partial"' in namespace.shell(monitor, "cat /data/output/summary.json"))
        assert "Finished" not in holding(namespace.status("alone"))
    status = namespace.finish("alone")
    assert (status["phase"], status["reason"]) == ("Partial", "BudgetExhausted")
    assert 0 < namespace.ledger()["tokens"] - spent == status["usage"]["tokens"] <= 2000


def test_a_raised_budget_continues_it(namespace):
    namespace.edit("alone", budget={"tokens": 100_000}, agents={"concurrency": 20})
    status = namespace.finish("alone")
    assert (status["phase"], status["tasks"]["complete"]) == ("Succeeded", 40)
    assert calls(namespace, "item") == [1] * 40


def test_after_a_time_only_the_object_and_its_output_are_left(namespace):
    eventually(lambda: not namespace.find("pods", "swarmrun.dev/run=alone"))
    assert len(namespace.find("persistentvolumeclaims", "swarmrun.dev/run=alone")) == 2
    age = time.time() - epoch_seconds(namespace.status("alone")["finishedAt"])
    namespace.edit("alone", ttlSecondsAfterFinished=int(age) + 3)
    namespace.await_only_output("alone")
    assert namespace.status("alone")["phase"] == "Succeeded"


def test_a_new_revision_starts_afresh_and_keeps_the_earlier_output(namespace):
    edited, first = [WORKER | {"prompt": "Once more: {{ text }}"}], namespace.status("alone")
    with pytest.raises(AssertionError, match=r"spec\.workers\.prompt cannot change"):
        namespace.edit("alone", workers=edited)
    namespace.edit("alone", workers=edited, revision=2)
    status = namespace.finish("alone")
    assert (status["phase"], status["usage"]["calls"], status["accepted"]["revision"]) == ("Succeeded", 40, 2)
    assert calls(namespace, "Once more") == [1] * 40
    assert status["audit"]["digest"] in namespace.swarmrun("audit", "alone").stdout
    assert json.loads(namespace.swarmrun("status", "alone@1", "--json").stdout)["audit"] == first["audit"]
    with pytest.raises(AssertionError, match="cannot go down"):
        namespace.edit("alone", revision=1)
