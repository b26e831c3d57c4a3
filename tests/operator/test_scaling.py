"""How many agents there are, which are dead, and what holds them back."""

import json
from pathlib import Path

import pytest

from swarmrun.blackboard.messages import Registration
from swarmrun.spec import Phase, Status
from swarmrun.spec.status import Pool
from tests.operator.world import WORKER, World, pod

CRASHED = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "sk-last-words"}}
BACKING_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}


@pytest.mark.parametrize(("backlog", "replicas"), [(1, 1), (25, 3), (10_000, 4)])
def test_agents_follow_the_backlog_up_to_the_ceiling(world, backlog, replicas):
    assert world.report(unclaimed=backlog).pools == {"": replicas}


def test_a_steady_swarm_shrinks_with_the_backlog_and_has_time_to_drain(running):
    running.see(pods=[pod(name) for name in "abcd"]).report(agents=4, complete=135, in_progress=15)
    assert running.pools == {"": 4}
    assert running.see(after=31).pools == {"": 2}
    assert (
        running.pod("agent")["terminationGracePeriodSeconds"] > running.config("agent").drain_seconds == 300
    )


@pytest.mark.parametrize("strategy", ["balanced", "specialized"])
def test_agents_do_not_grow_under_a_rate_limit_nor_while_the_monitor_restarts(strategy):
    world, pools = World(strategy=strategy).settle(), [Pool(worker="ask", backlog=999, agents=2)]
    world.report(reason="RateLimited", agents=2, unclaimed=999, pools=pools)
    assert sum(world.pools.values()) == sum(world.report(Phase.PENDING).pools.values()) == 2
    assert sum(world.report(agents=2, unclaimed=999, pools=pools).pools.values()) == 4


@pytest.mark.parametrize("strategy", ["balanced", "specialized"])
@pytest.mark.parametrize("reported", [None, Status(observed_generation=1)], ids=["no redis", "new monitor"])
def test_agents_that_are_starting_again_keep_their_pods_while_nothing_is_heard(strategy, reported):
    world, pools = World(strategy=strategy).settle(), [Pool(worker="ask", backlog=999, agents=2)]
    assert sum(world.report(agents=2, unclaimed=999, pools=pools).pools.values()) == 4
    assert sum(world.see(reported=reported).pools.values()) == 4
    assert sum(world.edit(agents={"max": 1}).pools.values()) == 1


def test_a_pool_grows_only_once_another_pools_pods_are_gone():
    world = World(
        strategy="specialized", workers=[WORKER | {"name": name} for name in ("A_1", "b.2")]
    ).settle()
    world.report(unclaimed=200, pools=[Pool(worker="A_1", backlog=100), Pool(worker="b.2", backlog=100)])
    assert world.pools == {"A_1": 2, "b.2": 2}
    assert all(
        each["metadata"]["name"].replace("-", "").isalnum() for each in world.parts("Deployment", "agent")
    )
    staying = [pod(name, pool="b.2") for name in "ab"]
    world.see(pods=[*staying, *(pod(name, pool="A_1", deletionTimestamp="now") for name in "cd")])
    assert world.report(unclaimed=100, pools=[Pool(worker="b.2", backlog=100)]).pools == {"b.2": 2}
    assert world.see(pods=staying).pools == {"b.2": 4}


def test_a_dismissed_agents_pod_goes_first(running):
    pods = [
        pod("stays"),
        pod("told"),
        pod("left", last_state={"terminated": {"exitCode": 0}}),
        pod("died", CRASHED),
    ]
    assert running.see(pods=pods, dismissed=["told"]).plan.delete_first == ["told", "left"]


def test_only_agents_whose_process_is_gone_are_evicted(running):
    pods = [
        pod("working"),
        pod("draining", deletionTimestamp="soon"),
        pod("starting", {"waiting": {"reason": "ContainerCreating"}}),
        pod("restarted", last_state=CRASHED),
        pod("exited", {"terminated": {"exitCode": 137, "finishedAt": "1970-01-01T00:01:00Z"}}),
        pod("rejoined", {"terminated": {"exitCode": 137, "finishedAt": "1970-01-01T00:01:00Z"}}),
        pod("looping", BACKING_OFF, CRASHED),
    ]
    names = [*(each["metadata"]["name"] for each in pods), "deleted"]
    registrations = [Registration(name, joined_at=61_000 if name == "rejoined" else 59_000) for name in names]
    dead = running.see(pods=pods, registrations=registrations).plan.dead_agents
    assert [each.name for each in dead] == ["exited", "looping", "deleted"]


def test_a_crash_loop_is_one_event_quotes_no_log_and_clears(running):
    running.events.clear()
    assert running.see(pods=[pod("a", BACKING_OFF, CRASHED, restarts=1)]).holding.keys() == {"Ready"}
    for restarts, state in enumerate((BACKING_OFF, None, CRASHED), start=2):
        status = running.see(pods=[pod("a", state, CRASHED, restarts)]).status
        assert "OOMKilled" in running.holding["Blocked"].message and "sk-" not in status.model_dump_json()
    assert running.see(pods=[pod("a", None, CRASHED, 5)], after=21).status.reason == "Working"
    assert [each.reason for each in running.events] == ["CrashLoop", "Unblocked"]


async def test_argo_cds_health_check(world, board):
    """Redis stands in for Argo CD: both run Lua 5.1."""
    check = (Path(__file__).parents[2] / "helm/swarmrun/files/argocd-health.lua").read_text()
    script = f"local obj = cjson.decode(ARGV[1]) return (function()\n{check}\nend)().status"
    for change, health in (
        (lambda: None, "Progressing"),
        (lambda: world.report(unclaimed=1), "Healthy"),
        (lambda: world.see(refusal="exceeded quota"), "Degraded"),
        (lambda: world.see(refusal=None).edit(budget={"tokens": 5}), "Progressing"),
        (lambda: world.edit(suspend=True), "Suspended"),
        (lambda: world.edit(suspend=False).report(Phase.FAILED), "Degraded"),
        (lambda: world.edit(limit=9).report(Phase.PARTIAL, complete=5, failed=4), "Healthy"),
        (lambda: world.edit(limit=20).report(Phase.PARTIAL, complete=5, failed=15), "Degraded"),
    ):
        change()
        found = {"metadata": {"generation": world.generation}, "status": world.status.as_json()}
        assert await board.redis.eval(script, 0, json.dumps(found)) == health.encode()
