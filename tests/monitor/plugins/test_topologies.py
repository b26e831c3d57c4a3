"""Each topology and strategy does the same job: an objective that the queen breaks into tasks."""

import json
import re
from collections import defaultdict

import pytest

from swarmrun.launch.pools import divided_ceiling
from swarmrun.spec import Phase, Spec, Status
from swarmrun.spec.status import Pool, TaskCounts
from swarmrun_agent.monitor.plugins.topology import Adaptation
from tests.support.waiting import wait_for

TASKS = 120


@pytest.fixture
def job(swarm, model):
    def script(call):
        if call.system.startswith("You lead"):
            tasks = [
                {"worker": "ab"[n % 2], "area": f"area {n % 12}", "task": f"part {n}"} for n in range(TASKS)
            ]
            return json.dumps({"tasks": tasks})
        if call.system.startswith("You review"):
            return json.dumps({"feedback": "Off topic.", "score": int("drifting" not in call.user)})
        if call.system.startswith("You write"):
            return f"A report on {call.user.count('=>')} results."
        drifts = int(re.search(r"\d+", call.user)[0]) % 3 == 0 and "Off topic." not in call.user
        return "drifting" if drifts else "on topic"

    model.script, model.latency = script, 0.1
    del swarm.spec["inputs"]
    swarm.spec |= {
        "objective": "Survey kettles.",
        "queen": {"maxTasks": TASKS},
        "workers": [{"name": name, "prompt": "{{ task }}", "maxOutputTokens": 20} for name in "ab"],
        "agents": {"min": 2, "max": 2, "concurrency": 8},
    }
    return swarm


def of_type(swarm, kind):
    return [event for event in swarm.events() if event["type"] == kind]


def assignments(swarm):
    return [event for event in of_type(swarm, "task:assigned") if not event["keys"][0].startswith("@")]


def assert_done(swarm):
    assert sorted(each["payload"]["task"] for each in swarm.records().values()) == sorted(
        f"part {n}" for n in range(TASKS)
    )
    assert swarm.summary["synthesis"]["text"] == f"A report on {TASKS} results."


@pytest.mark.parametrize("strategy", ["balanced", "specialized", "adaptive"])
def test_in_a_mesh_agents_pick_their_own_work_as_the_strategy_allows(job, strategy):
    job.spec["strategy"] = strategy
    job.spec["agents"]["concurrency"] = 4
    assert job.run() == 0
    assert_done(job)
    assert not any("by" in event for event in assignments(job))
    types = defaultdict(set)
    for record in job.records().values():
        types[record["claimedBy"]].add(record["taskType"])
    assert max(map(len, types.values())) == (2 if strategy == "balanced" else 1)


def test_the_queen_assigns_checks_and_sends_back_and_killing_her_loses_nothing(job, model):
    job.spec["topology"] = "hierarchical"
    job.start()
    wait_for(lambda: job.summary["tasks"]["complete"] > 10)
    first = job.summary["swarm"]["queen"]
    (queen,) = (each for each in job.children("agent") if each.name() == first)
    queen.kill()
    assert job.wait() == 0
    assert_done(job)
    queens = [event["agent"] for event in of_type(job, "queen:elected")]
    assert queens[0] == first != queens[1]
    assert {event["by"] for event in assignments(job)} <= set(queens)
    assert any(event["by"] != event["agent"] for event in assignments(job))
    assert set(job.results().values()) == {"on topic"}
    assert {each["review"]["by"] for each in job.records().values() if "review" in each} <= set(queens)
    assert (job.summary["swarm"]["reviewed"], job.summary["swarm"]["corrected"]) == (TASKS, TASKS // 3)


def test_the_queen_gives_areas_to_groups_which_are_meshes_inside(job):
    job.spec["topology"] = "hierarchical-mesh"
    assert job.run() == 0
    assert_done(job)
    given = {(event["group"], area) for event in of_type(job, "area:assigned") for area in event["areas"]}
    assert {group for group, _ in given} == {"1", "2"}
    areas = {f"{each['taskType']}:{task}": each["stigmergy"]["area"] for task, each in job.records().items()}
    for event in assignments(job):
        assert "by" not in event
        assert {(event["group"], areas[key]) for key in event["keys"]} <= given


def test_the_adaptive_topology_switches_on_drift_and_says_why(job):
    job.spec |= {"topology": "adaptive", "referee": {"instructions": "Check.", "sample": 0.5}}
    assert job.run() == 0
    assert_done(job)
    switch = of_type(job, "topology:changed")[0]
    assert switch["topology"].startswith("hierarchical")
    assert re.match(r"\d+% of recent results drifted", switch["reason"])
    assert any("by" in event or "group" in event for event in assignments(job))


def test_adaptation_has_hysteresis():
    adaptation = Adaptation()
    for now, drift, load, topology in [
        (0, None, 0, "mesh"),
        (1, 0.15, 0, "mesh"),
        (2, 0.25, 0, "hierarchical"),
        (3, 0.0, 0, "hierarchical"),
        (5, 0.15, 3, "hierarchical"),
        (6, 0.25, 5, "hierarchical-mesh"),
        (9, 0.25, 3, "hierarchical-mesh"),
        (10, 0.25, 0.1, "hierarchical"),
        (13, 0.04, 0, "mesh"),
    ]:
        adaptation.update(now, drift, load)
        assert adaptation.topology == topology


@pytest.mark.parametrize(
    ("strategy", "ceiling", "wanted"),
    [
        ("balanced", 8, {"": 8}),
        ("specialized", 8, {"a": 4, "b": 3, "c": 1}),
        ("adaptive", 8, {"a": 6, "b": 1, "c": 1}),
        ("adaptive", 2, {"a": 1, "b": 1}),
    ],
)
def test_the_ceiling_is_shared_among_pools(strategy, ceiling, wanted):
    workers = [{"name": name, "handler": "a:b"} for name in "abc"]
    spec = Spec.model_validate(
        {"open": True, "workers": workers, "strategy": strategy, "agents": {"max": ceiling}}
    )
    pools = [Pool(worker="a", backlog=9000), Pool(worker="b", backlog=1000), Pool(worker="c", backlog=3)]
    status = Status(phase=Phase.RUNNING, tasks=TaskCounts(unclaimed=10_003), pools=pools)
    assert divided_ceiling(spec, status) == wanted


@pytest.mark.parametrize(("backlog", "wanted"), [(0, {"a": 2}), (1, {"a": 1, "b": 1})])
def test_agents_that_the_client_keeps_lend_one_to_a_worker_that_has_none(backlog, wanted):
    workers = [{"name": name, "handler": "a:b"} for name in "ab"]
    spec = Spec.model_validate(
        {"open": True, "workers": workers, "strategy": "specialized", "agents": {"max": 2}}
    )
    pools = [Pool(worker="a", agents=2, requested=2), Pool(worker="b", backlog=backlog)]
    status = Status(phase=Phase.RUNNING, tasks=TaskCounts(unclaimed=backlog), pools=pools)
    assert divided_ceiling(spec, status) == wanted
