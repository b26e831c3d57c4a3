"""Larger trials of the shared platform that print what they measure. They take minutes, so are opt-in:

SWARMRUN_TRIALS=1 make test-cluster ARGS="-s -k platform_trials"
"""

import os
import subprocess
import sys
import time
import uuid

import pytest

from swarmrun.launch.cluster.pod_state import is_ready
from swarmrun.launch.cluster.pods import restricted_pod
from swarmrun.spec import Status
from tests.cluster import installation
from tests.cluster.driver import (
    OPERATOR,
    SYSTEM,
    Namespace,
    core_object,
    eventually,
    names,
    swarm_run,
    usable,
)
from tests.cluster.hosts import BARE_CLUSTER, ROOT, Bare, call, succeeds
from tests.cluster.sharing import PRICE, calls, job, leader, platform_object, read
from tests.docs.pages import blocks, commands, parsed

FIRST_RELEASE = "18d7766"
pytestmark = [
    pytest.mark.whole_cluster,
    pytest.mark.skipif(os.environ.get("SWARMRUN_TRIALS") != "1", reason="set SWARMRUN_TRIALS=1"),
    pytest.mark.timeout(3600, func_only=True),
]


@pytest.fixture
def team(namespace):
    """Makes a namespace that may use the SwarmModels of `model`."""
    made = []
    yield (
        lambda: made.append(Namespace(namespace.cluster, f"team-{uuid.uuid4().hex[:8]}").create()) or made[-1]
    )
    for each in made:
        each.discard()
    # Runs that are still at work would add to the next trial's bill.
    eventually(lambda: not any(each.find("pods") for each in made))


@pytest.fixture(scope="module")
def address(namespace):
    return namespace.serve_model(latency=0.2)


@pytest.fixture
def model(namespace, address):
    def define(**limits):
        name, spec = (
            f"model-{uuid.uuid4().hex[:8]}",
            {"model": "scripted", "baseURL": address, "price": PRICE},
        )
        namespace.apply(platform_object("SwarmModel", name, namespaces=["team-*"], **spec, **limits))
        return name

    return define


def statuses(namespace):
    return [each["status"] for each in namespace.find("swarmruns")]


def test_five_runs_in_two_namespaces_share_one_limit(namespace, team, model):
    shared, many, few = model(requestsPerMinute=600), team(), team()
    runs = dict.fromkeys(("many-a", "many-b", "many-c"), many) | dict.fromkeys(("few-a", "few-b"), few)
    for name, where in runs.items():
        where.apply(swarm_run(name, **job(name, 2000, shared)))

    def sent():
        prompts = namespace.ledger()["answered"]
        return time.monotonic(), {name: sum(f"{name} " in each for each in prompts) for name in runs}

    eventually(lambda: min(sent()[1].values()) > 20, timeout=600)
    start, before = sent()
    time.sleep(60)
    end, after = sent()
    rates = {name: 60 * (after[name] - before[name]) / (end - start) for name in runs}
    total, of_few = sum(rates.values()), rates["few-a"] + rates["few-b"]
    print(f"{total:.0f} calls a minute, of 600; by run {rates}")
    assert 540 <= total <= 600 and of_few == pytest.approx(total / 2, rel=0.1)


def test_twenty_runs_keep_to_one_quota_through_faults(namespace, team, model):
    where, shared, cap, cluster = team(), model(), 85_000, namespace.cluster
    where.apply(platform_object("SwarmQuota", "team", usd=cap / 10**6, maxActiveRuns=4))
    before, slow = namespace.ledger()["tokens"], {"max": 1, "concurrency": 2}
    runs = [swarm_run(f"capped-{n:02}", **job(f"capped-{n:02}", 80, shared, agents=slow)) for n in range(20)]
    del runs[0]["spec"]["redis"]
    for run in runs[:2]:  # These two are still at work when the faults come.
        run["spec"]["inputs"] = job(run["metadata"]["name"], 300, shared)["inputs"]
    where.apply(*runs)

    eventually(lambda: calls(namespace, "capped-00"), timeout=600)
    where.kill(*names(where.pods("capped-00", "redis")))
    eventually(lambda: calls(namespace, "capped-01"), timeout=600)
    where.delete("swarmruns", "capped-01")
    where.apply(runs[1])
    cluster.restart_operator(grace_seconds=0)

    def is_over():
        reasons = {each["reason"] for each in statuses(where) if each["phase"] != "Succeeded"}
        return reasons <= {"QuotaExhausted", "Queued"} and "QuotaExhausted" in reasons

    eventually(is_over, timeout=2400)
    bill, spent = namespace.ledger()["tokens"] - before, read(where, "SwarmQuota", "team")["status"]["spent"]
    print(f"billed {bill} of {cap}; the ledger has {spent['tokens']}, {spent['estimatedTokens']} estimated")
    assert 0.9 * cap <= bill <= cap


@pytest.mark.parametrize(
    ("limit", "count"),
    [
        (core_object("ResourceQuota", "few", spec={"hard": {"pods": "6"}}), 10),
        (platform_object("SwarmQuota", "few", maxActiveRuns=3), 50),
    ],
    ids=["ten", "fifty"],
)
def test_queued_runs_all_finish_three_at_a_time(team, model, limit, count):
    where, shared, at_once = team(), model(), set()
    where.apply(limit, *(swarm_run(f"queued-{n:02}", **job("queued", 1, shared)) for n in range(count)))

    def have_finished():
        found = statuses(where)
        admitted = (each for each in found if "accepted" in each and not each["accepted"].get("queued"))
        at_once.add(sum("finishedAt" not in each for each in admitted))
        time.sleep(2)
        return all("finishedAt" in each for each in found) and found

    assert [each["phase"] for each in eventually(have_finished, timeout=3000)] == ["Succeeded"] * count
    assert max(at_once) == 3


def test_a_small_run_passes_one_whose_room_other_pods_hold(team, model):
    where, shared = team(), model()
    idle = {"name": "idle", "image": where.cluster.agent_image, "command": ["sleep", "600"]}
    others = (core_object("Pod", f"other-{n}", spec=restricted_pod(idle, [], grace_seconds=0)) for n in "ab")
    where.apply(*others, core_object("ResourceQuota", "few", spec={"hard": {"pods": "4"}}))
    eventually(lambda: where.find("resourcequotas")[0]["status"].get("used") == {"pods": "2"})
    large = swarm_run("large", **job("large", 1, shared, redis=None, priority=1))
    where.apply(large, swarm_run("small", **job("small", 1, shared)))
    assert where.finish("small")["phase"] == "Succeeded" and where.status("large")["reason"] == "Queued"
    where.delete("pods", "other-a")
    assert where.finish("large")["phase"] == "Succeeded"


def test_a_run_that_is_resumed_while_it_drains_keeps_to_the_quota(namespace, team, model):
    where, cap, before = team(), 6000, namespace.ledger()["tokens"]
    where.apply(platform_object("SwarmQuota", "team", tokens=cap))
    where.apply(swarm_run("paused", **job("paused", 300, model(), agents={"max": 1, "concurrency": 1})))
    eventually(lambda: calls(namespace, "paused"))
    where.edit("paused", suspend=True)
    eventually(lambda: where.status("paused")["observedGeneration"] == 2)
    where.edit("paused", suspend=False)
    where.await_status("paused", lambda status: status["reason"] == "QuotaExhausted")
    assert 0.8 * cap < namespace.ledger()["tokens"] - before <= cap


def test_an_output_in_a_bucket_needs_no_volume(team, model):
    where = team()
    host = where.cluster.host
    store, curl = f"http://{host.address}:18001", (*host.prefix, "curl", "-sf", "--noproxy", "*")
    keys = {"AWS_ENDPOINT_URL": store, "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "test-secret"}
    output = {"uri": "s3://outputs/run", "credentialsSecretRef": {"name": "store"}}
    with subprocess.Popen(
        [*host.prefix, sys.executable, "-m", "moto.server", "-H", host.address, "-p18001"]
    ) as s3:
        try:
            eventually(lambda: succeeds(*curl, "-X", "PUT", f"{store}/outputs"))
            where.apply(
                usable(core_object("Secret", "store", stringData=keys | {"AWS_REGION": "us-east-1"})),
                swarm_run("stored", **job("stored", 3, model(), output=output)),
            )
            assert where.finish("stored")["tasks"]["complete"] == 3
            assert "run/summary.json" in call(*curl, f"{store}/outputs")
            assert not where.find("persistentvolumeclaims")
        finally:
            s3.terminate()


def test_the_guide_leads_from_the_install_to_a_chargeback(namespace, team, address):
    values, model, quota, run, *_ = map(parsed, blocks("docs/platform.md", "yaml"))
    cluster, where, before = namespace.cluster, team(), namespace.ledger()["tokens"]
    model["spec"]["baseURL"] = address
    try:
        installation.upgrade(cluster, **values)
        key = usable(core_object("Secret", "llm", stringData={"API_KEY": "the-teams-key"}))
        own = [{"name": "small", "model": "scripted", "baseURL": address, "price": PRICE}]
        where.apply(model, quota, key, run, swarm_run("own", **run["spec"] | {"models": own}))
        assert where.finish("reviews")["phase"] == "Succeeded"
        assert where.finish("own")["reason"] == "NotAllowed"
    finally:
        installation.upgrade(cluster)
    *_, charge_back = commands("".join(blocks("docs/platform.md", "sh")), "kubectl")
    charges = eventually(lambda: where.kubectl(*charge_back).strip())
    print(charges)
    assert charges.startswith("reviews,efficient,")
    billed = namespace.ledger()["tokens"] - before
    eventually(lambda: read(where, "SwarmQuota", "monthly")["status"]["spent"]["tokens"] == billed)


def test_the_standby_takes_over_from_a_leader_that_is_cut_off(namespace):
    """Under another identity the Lease is not the leader's to renew or release, as if its node had died."""
    cluster, system = namespace.cluster, Namespace(namespace.cluster, SYSTEM)
    cluster.scale_operator(2)
    try:
        eventually(lambda: len(list(filter(is_ready, system.find("pods", OPERATOR)))) == 2)
        system.kubectl(
            "patch", "lease", "swarmrun-operator", "--type=merge", '-p={"spec": {"holderIdentity": "dead"}}'
        )
        start = time.monotonic()
        eventually(lambda: leader(cluster) != "dead")
        print(f"taken over after {(seconds := time.monotonic() - start):.1f} s")
        assert 12 < seconds < 20
        eventually(
            lambda: any(
                pod["status"]["containerStatuses"][0]["restartCount"] for pod in system.find("pods", OPERATOR)
            )
        )
    finally:
        cluster.scale_operator(1)


def test_an_upgrade_from_the_first_release_leaves_its_runs_whole(namespace, team, address, tmp_path):
    cluster, where = namespace.cluster, team()
    source = subprocess.run(
        ["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True, check=True
    ).stdout
    subprocess.run(["tar", "x", "-C", tmp_path], input=source, check=True)
    images = {}
    for part, dockerfile in (("operator", "Dockerfile"), ("agent", "agent_image/Dockerfile")):
        cluster.host.load(image := cluster.host.build(tmp_path / dockerfile, f"first-{part}", tmp_path))
        images[part] = installation.image_values(image)
    models = [{"name": "small", "model": "scripted", "baseURL": address, "price": PRICE}]
    try:
        installation.upgrade(cluster, tmp_path / "helm/swarmrun", **images)
        for name, word in (("ended", "old"), ("working", "held")):
            where.apply(swarm_run(name, **job(word, 5, None, models=models, redis=None)))
        ended = where.finish("ended")
        eventually(lambda: namespace.tell_model(count="held")["held"] == 5)
    finally:
        installation.upgrade(cluster)
    cluster.await_operator_steps(10)
    namespace.tell_model(release="held")
    assert where.finish("working")["phase"] == "Succeeded"
    # The API server fills in the defaults of fields that are new.
    assert Status.model_validate(where.status("ended")) == Status.model_validate(ended)
    assert calls(namespace, "held") == [1] * 5
    assert len(where.results("working")) == len(where.results("ended")) == 5


def test_draining_either_node_repeats_no_call(namespace, team, model):
    """The second node stays, cordoned, until the cluster is taken down."""
    cluster, where, kubectl = namespace.cluster, team(), namespace.cluster.kubectl
    if not isinstance(cluster.host, Bare):
        pytest.skip("only the bare cluster can add a node")
    call(BARE_CLUSTER, "add-node")
    eventually(lambda: "node-2" in names(cluster.api.read("api/v1/nodes")["items"]))
    kubectl("uncordon", "node-2")

    def prefer(node):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        preferred = [{"weight": 100, "preference": term}]
        return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}

    def nodes_of(*components):
        return {pod["spec"].get("nodeName") for each in components for pod in where.pods("drained", each)}

    def drain(node):
        kubectl("drain", node, "--delete-emptydir-data", "--pod-selector=swarmrun.dev/run=drained")
        done = len(calls(namespace, "drained"))
        eventually(lambda: done < len(calls(namespace, "drained")) < rows, timeout=300)

    kubectl("wait", "--for=condition=Ready", "--timeout=3m", "node/node-2")
    rows, pods = 2500, prefer("node") | {"agentPlacement": prefer("node-2")}
    spec = job("drained", rows, model(), redis=None, pods=pods, agents={"max": 1, "concurrency": 4})
    try:
        where.apply(swarm_run("drained", **spec))
        eventually(lambda: calls(namespace, "drained"), timeout=600)
        assert (nodes_of("agent"), nodes_of("monitor", "redis")) == ({"node-2"}, {"node"})
        drain("node-2")
        kubectl("uncordon", "node-2")
        drain("node")
        assert nodes_of("agent", "monitor", "redis") == {"node-2"}
        assert where.finish("drained", seconds=600)["phase"] == "Succeeded"
    finally:
        kubectl("uncordon", "node")
        kubectl("cordon", "node-2")
    assert calls(namespace, "drained") == [1] * rows
