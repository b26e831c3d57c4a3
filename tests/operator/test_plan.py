"""The operator's decisions, on plain data."""

import json
from dataclasses import replace

import pytest

from swarmrun.launch import RunConfig
from swarmrun.spec import Phase, Status
from swarmrun.spec.status import TaskCounts, timestamp
from swarmrun_operator.observed import Images, Observed, Run
from swarmrun_operator.plan import plan

IMAGES = Images("agent:1", "redis:1")
START = 1_800_000_000
PASSWORD = "a-long-password"
MODEL = {"name": "small", "model": "scripted", "baseURL": "http://127.0.0.1:1/v1"}
SPEC = {
    "inputs": [{"items": [{"text": "a"}]}],
    "models": [MODEL],
    "workers": [{"name": "ask", "prompt": "{{ text }}"}],
    "budget": {"tokens": 1000},
    "agents": {"max": 4, "concurrency": 10},
}
DELETE = {"deletionPolicy": "Delete"}


def make_run(uid="11111-a", generation=1, **changes):
    metadata = {"name": "reviews", "namespace": "team", "uid": uid, "generation": generation}
    return Run(
        {
            "apiVersion": "swarmrun.dev/v1alpha1",
            "kind": "SwarmRun",
            "metadata": metadata,
            "spec": SPEC | changes,
        }
    )


def decide(run=None, after=0, **seen):
    observed = Observed(now=START + after, watching_since=START, stored=Status(), password=PASSWORD)
    return plan(run or make_run(), replace(observed, **seen), IMAGES)


def report(phase=Phase.RUNNING, generation=1, agents=0, **tasks):
    counts = TaskCounts(total=sum(tasks.values()), **tasks)
    status = Status(
        phase=phase, reason="Reported", observed_generation=generation, tasks=counts, agents=agents
    )
    return status.with_conditions(None, timestamp(START * 1000))


def part(decided, kind, component):
    (found,) = (
        each
        for each in decided.objects
        if (each["kind"], each["metadata"]["labels"]["app.kubernetes.io/component"]) == (kind, component)
    )
    return found


def output_of(decided):
    return part(decided, "PersistentVolumeClaim", "output")


def pod_of(decided, component):
    kind = "StatefulSet" if component == "redis" else "Deployment"
    return part(decided, kind, component)["spec"]["template"]["spec"]


def config_of(decided, component):
    return RunConfig.model_validate_json(part(decided, "ConfigMap", component)["data"]["run.json"])


def agent_pod(name, state, last_state=None, **metadata):
    container = {"state": state, "lastState": last_state or {}, "ready": "running" in state}
    labels = {"app.kubernetes.io/component": "agent"}
    return {
        "metadata": {"name": name, "labels": labels, **metadata},
        "status": {"containerStatuses": [container]},
    }


@pytest.fixture
def started():
    """What is observed once the first plan has been carried out."""
    first = decide()
    claim = output_of(first)
    return {"output_claim": claim, "children": [each for each in first.objects if each is not claim]}


# The objects


@pytest.mark.parametrize("component", ["agent", "monitor", "redis"])
def test_pods_are_confined(component):
    pod = pod_of(decide(), component)
    assert pod["automountServiceAccountToken"] is False
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def test_the_password_is_only_in_the_secret():
    decided = decide()
    assert PASSWORD not in json.dumps([each for each in decided.objects if each["kind"] != "Secret"])
    assert part(decided, "Secret", "redis")["data"].keys() == {"password", "redis.conf"}


def test_all_but_the_output_is_deleted_with_the_run():
    unowned = [each for each in decide().objects if "ownerReferences" not in each["metadata"]]
    assert [each["metadata"]["name"] for each in unowned] == ["reviews-output"]


def test_runs_of_the_same_name_share_only_the_output():
    first, second = ({each["metadata"]["name"] for each in decide(make_run(uid)).objects} for uid in "ab")
    assert first & second == {"reviews-output"}


def test_only_agents_get_keys_and_tiers_do_not_clash():
    tiers = [MODEL | {"name": name, "apiKeySecretRef": {"name": name, "key": "KEY"}} for name in "ab"]
    decided = decide(make_run(models=tiers))
    variables = {each["name"]: each for each in pod_of(decided, "agent")["containers"][0]["env"]}
    for tier, variable in config_of(decided, "agent").key_variables.items():
        assert variables.pop(variable)["valueFrom"]["secretKeyRef"] == {"name": tier, "key": "KEY"}
    assert config_of(decided, "agent").key_variables.keys() == {"a", "b"}
    assert "API_KEY" not in json.dumps(pod_of(decided, "monitor"))


def test_only_the_monitor_mounts_inputs_and_each_source_once():
    inputs = [{"uri": name, "volumeClaimRef": {"name": "corpus"}} for name in ("a.csv", "b.csv")]
    decided = decide(make_run(inputs=inputs))
    claims = [
        each["persistentVolumeClaim"]
        for each in pod_of(decided, "monitor")["volumes"]
        if "persistentVolumeClaim" in each
    ]
    assert claims == [
        {"claimName": "reviews-output", "readOnly": False},
        {"claimName": "corpus", "readOnly": True},
    ]
    mounted = {each["mountPath"] for each in pod_of(decided, "monitor")["containers"][0]["volumeMounts"]}
    homes = config_of(decided, "monitor").input_homes
    assert homes.keys() == {0, 1} and set(map(str, homes.values())) < mounted
    assert "corpus" not in json.dumps(pod_of(decided, "agent"))


def test_agents_have_time_to_drain():
    decided = decide()
    assert (
        pod_of(decided, "agent")["terminationGracePeriodSeconds"] > config_of(decided, "agent").drain_seconds
    )


@pytest.mark.parametrize(("backlog", "replicas"), [(1, 1), (25, 3), (10_000, 4)])
def test_agents_follow_the_backlog_up_to_the_ceiling(backlog, replicas):
    decided = decide(reported=report(unclaimed=backlog))
    assert part(decided, "Deployment", "agent")["spec"]["replicas"] == replicas


@pytest.mark.parametrize(
    ("edit", "restarts_agents"),
    [
        ({"budget": {"tokens": 5000}}, False),
        ({"agents": {"max": 9, "concurrency": 10}}, False),
        ({"termination": {"deadline": "1h"}}, False),
        ({"agents": {"max": 4, "concurrency": 20}}, True),
        ({"models": [MODEL | {"headers": {"X-Team": "a"}}]}, True),
    ],
)
def test_an_edit_restarts_the_monitor_and_only_the_agents_that_use_it(edit, restarts_agents, started):
    before, after = decide(), decide(make_run(generation=2, **edit), **started)
    assert pod_of(after, "monitor") != pod_of(before, "monitor")
    assert config_of(after, "monitor").generation == 2
    assert (pod_of(after, "agent") != pod_of(before, "agent")) == restarts_agents
    assert pod_of(after, "redis") == pod_of(before, "redis")
    assert [each["kind"] for each in after.obsolete] == ["ConfigMap"] * (1 + restarts_agents)


# The output


def test_the_deletion_policy_can_change_even_after_the_end(started):
    ended = report(Phase.SUCCEEDED, complete=1)
    owned = output_of(decide(make_run(generation=2, output=DELETE), stored=ended, **started))
    assert [each["uid"] for each in owned["metadata"]["ownerReferences"]] == ["11111-a"]
    assert "ownerReferences" not in output_of(decide(stored=ended, output_claim=owned))["metadata"]


def test_a_run_never_owns_or_resizes_an_output_that_it_found(started):
    run, retained = make_run("22222-b", output=DELETE | {"size": "1Gi"}), started["output_claim"]
    assert output_of(decide(run, output_claim=retained)) == retained

    users_own = {"metadata": {"name": "reviews-output"}, "spec": retained["spec"]}
    adopted = output_of(decide(run, output_claim=users_own))
    assert "ownerReferences" not in output_of(decide(run, output_claim=adopted))["metadata"]


def test_a_run_waits_until_the_output_of_its_predecessor_has_been_deleted():
    decided = decide(make_run("22222-b"), output_claim=output_of(decide(make_run(output=DELETE))))
    assert decided.objects == []
    assert "still being deleted" in decided.status.message


def test_a_deleted_output_is_not_made_anew():
    assert decide(stored=report(Phase.SUCCEEDED, complete=1)).objects == []


# The status


def test_nothing_is_removed_until_the_ending_is_stored(started):
    ending = report(Phase.SUCCEEDED, complete=1)
    seen = decide(stored=report(unclaimed=1), reported=ending, **started)
    assert seen.status.phase is Phase.SUCCEEDED
    assert [(each.type, each.status) for each in seen.status.conditions] == [("Finished", "True")]
    assert seen.obsolete == []

    stored = decide(stored=seen.status, after=5, **started)
    assert stored.status == seen.status
    assert stored.obsolete == started["children"]
    assert stored.objects == [started["output_claim"]]


@pytest.mark.parametrize(
    "reported",
    [None, report(Phase.PENDING, generation=2), report(Phase.PARTIAL, generation=1, complete=9)],
    ids=["Redis is away", "the monitor has just restarted", "an ending under the old spec"],
)
def test_the_status_and_the_agents_stay_when_there_is_no_news(reported):
    stored = report(agents=4, unclaimed=100, in_progress=40)
    decided = decide(make_run(generation=2), stored=stored, reported=reported, after=9999)
    assert decided.status == stored
    assert part(decided, "Deployment", "agent")["spec"]["replicas"] == 4


@pytest.mark.parametrize(
    ("edit", "path"),
    [
        ({"budget": {"usd": 1}}, "spec.models[0].price"),
        ({"workers": [{"name": "a", "prompt": "{{"}]}, "spec.workers[0]"),
    ],
)
def test_an_invalid_manifest_fails_until_it_is_mended(edit, path):
    failed = decide(make_run(**edit))
    assert (failed.status.phase, failed.status.reason, failed.objects) == (
        Phase.FAILED,
        "InvalidManifest",
        [],
    )
    assert path in failed.status.message
    assert decide(make_run(**edit), stored=failed.status, after=60).status == failed.status
    assert decide(make_run(generation=2), stored=failed.status).status.phase is Phase.PENDING


def test_editing_a_run_that_has_worked_does_not_run_it_again():
    decided = decide(make_run(generation=2), stored=report(Phase.FAILED, failed=1))
    assert (decided.status.phase, decided.status.observed_generation, decided.objects) == (
        Phase.FAILED,
        2,
        [],
    )


def test_a_silent_monitor_fails_the_run_at_the_startup_deadline():
    waiting = decide().status
    assert decide(stored=waiting, after=599).status == waiting
    failed = decide(stored=waiting, after=601, refusal="exceeded quota").status
    assert (failed.phase, failed.reason) == (Phase.FAILED, "StartupDeadlineExceeded")
    assert "exceeded quota" in failed.message


def test_an_operator_that_was_away_looks_before_it_fails_a_run():
    waiting = decide().status
    assert decide(stored=waiting, after=9999, watching_since=START + 9998).status == waiting


def test_agents_that_cannot_start_fail_the_run_at_the_startup_deadline():
    idle = report(unclaimed=5)
    stuck = agent_pod(
        "a", {"waiting": {"reason": "CreateContainerConfigError", "message": 'secret "llm" not found'}}
    )
    assert (
        'secret "llm" not found' in decide(stored=idle, reported=idle, pods=[stuck], after=601).status.message
    )
    assert (
        decide(stored=idle, reported=idle, pods=[agent_pod("a", {"running": {}})], after=601).status == idle
    )


def test_only_agents_whose_process_is_gone_are_evicted():
    crashed = {"terminated": {"exitCode": 137}}
    pods = [
        agent_pod("working", {"running": {}}),
        agent_pod("draining", {"running": {}}, deletionTimestamp="soon"),
        agent_pod("starting", {"waiting": {"reason": "ContainerCreating"}}),
        agent_pod("restarted", {"running": {}}, crashed),
        agent_pod("exited", crashed),
        agent_pod("looping", {"waiting": {"reason": "CrashLoopBackOff"}}, crashed),
    ]
    seats = [*(pod["metadata"]["name"] for pod in pods), "deleted"]
    assert decide(pods=pods, seats=seats).dead_agents == ["exited", "looping", "deleted"]
