"""How soon a run on a cluster has its first result, and what 200 idle runs cost the operator.

    python -m benchmarks.cluster [start] [idle]

It needs a machine on which `pytest tests/cluster` runs, and starts and ends the same cluster.
"""

import re
import sys
import time
import uuid
from statistics import median

from swarmrun.common.times import epoch_seconds
from swarmrun.launch.cluster.pods import claim_mount, restricted_pod
from tests.cluster.driver import SYSTEM, Namespace, core_object, eventually, holding, names, swarm_run
from tests.cluster.hosts import choose_host
from tests.cluster.installation import installed_cluster

ROUNDS = 9
RUNS, OPEN_RUNS, ROWS_A_RUN = 200, 3, 100
# Twice the time in which the operator looks at everything that a working run has.
IDLE_SECONDS = 65
CODE = core_object(
    "ConfigMap", "code", data={"handlers.py": "async def echo(task, ctx): return task.payload"}
)


def echoing(name, rows, **spec):
    worker = {"name": "echo", "handler": "handlers:echo", "configMapRef": {"name": "code"}}
    items = [{"text": f"Row {n} says that the kettle boils fast."} for n in range(rows)]
    return swarm_run(name, inputs=[{"items": items}], workers=[worker], **spec)


def time_job(namespace, name):
    """Seconds until a pod with a new volume has imported the agent."""
    command = ["python", "-c", "import time, swarmrun_agent.agent.lifecycle; print(time.time())"]
    container = {"name": "job", "image": namespace.cluster.agent_image, "command": command}
    mounts = [claim_mount("data", "/data", name)]
    pod = restricted_pod(container, mounts, grace_seconds=0) | {"restartPolicy": "Never"}
    volume = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    job = core_object("Job", name, spec={"template": {"spec": pod}}) | {"apiVersion": "batch/v1"}
    applied_at = time.time()
    namespace.apply(core_object("PersistentVolumeClaim", name, spec=volume), job)
    eventually(lambda: namespace.api.read(namespace.path("jobs", name))["status"].get("succeeded"))
    (pod,) = names(namespace.find("pods", f"job-name={name}"))
    return float(namespace.log(pod)) - applied_at


def time_run(namespace, name):
    """Seconds until the first result is on the blackboard, and until .status says that the run has ended."""
    applied_at = time.time()
    namespace.apply(echoing(name, 10))
    status = namespace.finish(name)
    finished_at = time.time()
    records = namespace.results(name)
    assert (status["phase"], len(records)) == ("Succeeded", 10), status
    namespace.await_only_output(name)
    return min(epoch_seconds(each["completedAt"]) for each in records) - applied_at, finished_at - applied_at


def start(namespace):
    rounds = [(time_job(namespace, f"job-{n}"), *time_run(namespace, f"run-{n}")) for n in range(ROUNDS)]
    job, first, finished = zip(*rounds, strict=True)
    for title, times in (
        ("a plain Job has imported the agent", job),
        ("first result", first),
        ("Finished", finished),
    ):
        print(f"{title}: {median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
    print(f"first result against the Job: {median(first) / median(job):.2f}x")


def operator_usage(cluster):
    """Its CPU seconds, and the most memory that it has held, in MiB."""
    script = "cat /proc/1/status; cut -d' ' -f14,15 /proc/1/stat; getconf CLK_TCK"
    text = Namespace(cluster, SYSTEM).shell(cluster.operator_pod(), script)
    user, system, ticks_a_second = map(int, text.split()[-3:])
    return (user + system) / ticks_a_second, int(re.search(r"VmHWM:\s*(\d+)", text)[1]) / 1024


def idle(namespace):
    cluster, finished = namespace.cluster, len(namespace.find("swarmruns"))
    suspended = RUNS - OPEN_RUNS - finished
    namespace.apply(*(echoing(f"open-{n}", 1, open=True) for n in range(OPEN_RUNS)))
    namespace.apply(*(echoing(f"suspended-{n}", ROWS_A_RUN, suspend=True) for n in range(suspended)))
    for name in names(namespace.find("swarmruns")):
        namespace.await_status(name, lambda status: "Ready" in holding(status))
    for n in range(OPEN_RUNS):
        namespace.await_status(f"open-{n}", lambda status: status["tasks"]["complete"] and status["agents"])
    time.sleep(5)  # For the last status to be written.
    print(f"{RUNS} runs: {finished} finished, {suspended} suspended, {OPEN_RUNS} running with no task")

    (cpu, _), writes, reads = operator_usage(cluster), cluster.writes(), cluster.requests("GET", "LIST")
    time.sleep(IDLE_SECONDS)
    writes, reads = cluster.writes() - writes, cluster.requests("GET", "LIST") - reads
    used, memory = operator_usage(cluster)
    share = (used - cpu) / IDLE_SECONDS
    print(f"idle for {IDLE_SECONDS} s: {writes} writes, {reads} reads, {share:.1%} of a core")
    print(f"the operator's peak memory: {memory:.0f} MiB")

    cluster.restart_operator()
    cluster.operator_pod()
    # It has met every run once its reads have slowed to those of the running ones.
    eventually(lambda: _reads_within(cluster, 5) < 50)
    print(f"after a restart, when it meets all at once: {operator_usage(cluster)[1]:.0f} MiB")


def _reads_within(cluster, seconds):
    before = cluster.requests("GET", "LIST")
    time.sleep(seconds)
    return cluster.requests("GET", "LIST") - before


def main(parts=("start", "idle")):
    with installed_cluster(choose_host()) as cluster:
        namespace = Namespace(cluster, f"bench-{uuid.uuid4().hex[:8]}").create()
        try:
            namespace.apply(CODE)
            for part in parts:
                {"start": start, "idle": idle}[part](namespace)
        finally:
            namespace.discard()


if __name__ == "__main__":
    main(sys.argv[1:] or ("start", "idle"))
