"""A platform team's model, quota and schedule, from their creation to the chargeback."""

import json

import pytest

from swarmrun.launch.cluster.paths import path
from tests.cluster.driver import OPERATOR, SYSTEM, Namespace, eventually, holding, names, swarm_run
from tests.cluster.rights import Account, binding
from tests.cluster.sharing import PRICE, calls, edit, job, leader, platform_object, read

pytestmark = pytest.mark.whole_cluster
CAP_TOKENS, ROWS = 3000, 80


@pytest.fixture(scope="module")
def model(namespace):
    """The name of a SwarmModel, which is also that of the namespace where its server is."""
    spec = {
        "model": "scripted",
        "baseURL": namespace.serve_model(),
        "price": PRICE,
        "requestsPerMinute": 6000,
    }
    namespace.apply(platform_object("SwarmModel", namespace.name, namespaces=[f"{namespace.name}*"], **spec))
    return namespace.name


@pytest.fixture(scope="module", autouse=True)
def nightly(namespace, model):
    """A schedule in a namespace of its own. Its minutes pass while the other tests run."""
    other = Namespace(namespace.cluster, f"{namespace.name}-cron").create()
    template = {"spec": job("nightly", 3, model)}
    schedule = {"schedule": "* * * * *", "successfulRunsHistoryLimit": 1, "template": template}
    other.apply(platform_object("CronSwarmRun", "nightly", **schedule))
    yield other
    other.discard()


def test_the_api_server_refuses_mistakes(namespace, model):
    cheaper = job("x", 1, model)
    cheaper["models"][0]["price"] = PRICE
    for wrong, words in (
        (swarm_run("wrong", **cheaper), "beside modelRef, give only name and fallback"),
        (swarm_run("wrong", **job("x", 1, model, models=[{"name": "small"}])), "give model or modelRef"),
        (platform_object("SwarmQuota", "wrong", period="Day"), "give at least one of"),
        (platform_object("SwarmModel", "wrong", model="m"), "namespaces: Required"),
    ):
        with pytest.raises(AssertionError, match=words):
            namespace.apply(wrong)
    with pytest.raises(AssertionError, match="provider and model cannot change"):
        edit(namespace, "SwarmModel", model, model="another")


def test_a_mistake_in_a_template_shows_before_its_time(namespace, model):
    template = {"spec": job("x", 1, model, bugdet={"usd": 1})}
    namespace.apply(platform_object("CronSwarmRun", "yearly", schedule="@yearly", template=template))
    stalled = eventually(lambda: holding(read(namespace, "CronSwarmRun", "yearly")["status"]).get("Stalled"))
    assert 'unknown field "spec.bugdet"' in stalled["message"]
    namespace.api.request("DELETE", path("CronSwarmRun", namespace.name, "yearly").lstrip("/"))


def test_a_run_waits_at_the_cap_and_the_next_waits_in_the_queue(namespace, model, tmp_path):
    namespace.apply(
        platform_object("SwarmQuota", "team", usd=CAP_TOKENS / 10**6, maxActiveRuns=1),
        binding("swarmrun-editor", Account(namespace, "editor").user),
    )
    (manifest := tmp_path / "run.yaml").write_text(
        json.dumps(swarm_run("first", **job("first", ROWS, model)))
    )
    assert namespace.swarmrun("submit", manifest).returncode == 0
    namespace.await_status("first", lambda status: "accepted" in status)
    namespace.apply(swarm_run("second", **job("second", 2, model)))

    status = namespace.await_status("first", lambda status: status["reason"] == "QuotaExhausted")
    assert "the SwarmQuota team has $" in holding(status)["Blocked"]["message"]
    eventually(lambda: spent(namespace)["tokens"] > 0.8 * CAP_TOKENS)
    assert spent(namespace)["tokens"] <= CAP_TOKENS
    assert 0 < len(calls(namespace, "first")) < ROWS
    assert namespace.status("second")["accepted"]["queued"] and not namespace.belongings("second")


def spent(namespace):
    return read(namespace, "SwarmQuota", "team")["status"]["spent"]


def test_an_editor_of_runs_cannot_touch_the_quota(namespace):
    editor = Account(namespace, "editor")
    eventually(lambda: editor.may("get", "swarmquotas", namespace.name))
    assert not any(editor.may(verb, "swarmquotas", namespace.name) for verb in ("patch", "update", "delete"))


def test_a_standby_takes_over_and_a_raised_quota_lets_both_finish(namespace, model):
    cluster, system = namespace.cluster, Namespace(namespace.cluster, SYSTEM)
    first = leader(cluster)
    cluster.scale_operator(2)
    try:
        (standby,) = eventually(lambda: names(system.find("pods", OPERATOR)) - {first})
        eventually(lambda: system.find("deployments", OPERATOR)[0]["status"].get("readyReplicas") == 2)
        assert leader(cluster) == first
        # This makes the leader the pod that Kubernetes removes.
        cheapest = {"controller.kubernetes.io/pod-deletion-cost": "-1"}
        system.patch("pods", first, {"metadata": {"annotations": cheapest}})
    finally:
        cluster.scale_operator(1)
    eventually(lambda: leader(cluster) == standby)

    edit(namespace, "SwarmQuota", "team", usd=1)
    statuses = {run: namespace.finish(run) for run in ("first", "second")}
    assert {each["phase"] for each in statuses.values()} == {"Succeeded"}
    assert calls(namespace, "first") == [1] * ROWS
    charged = {(each["run"], each["model"]): each["tokens"] for each in spent(namespace)["charges"]}
    assert charged == {(run, model): each["usage"]["tokens"] for run, each in statuses.items()}
    series = f'quota_namespace="{namespace.name}",run="second"}} {float(charged["second", model])}'
    metrics = f"api/v1/namespaces/{SYSTEM}/pods/{standby}:9090/proxy/metrics"
    eventually(lambda: series in cluster.api.text("GET", metrics))


@pytest.mark.slow
def test_a_scheduled_run_pays_for_no_old_row_and_its_predecessor_is_removed(namespace, nightly):
    def reusing_run():
        runs = read(nightly, "SwarmRun")["items"]
        return next((each for each in runs if each["status"]["tasks"].get("reused") == 3), None)

    source = eventually(reusing_run, timeout=300)["spec"]["reuse"]["volumeClaimRef"]["name"]
    edit(nightly, "CronSwarmRun", "nightly", suspend=True)
    assert calls(namespace, "nightly") == [1, 1, 1]
    eventually(lambda: source not in names(nightly.find("persistentvolumeclaims")))
    eventually(lambda: source.removesuffix("-output") not in names(nightly.find("swarmruns")))
