"""One run with every kind of input, from `kubectl apply` to its deletion. The tests follow its life."""

import json
import subprocess
import sys
import time

import pytest

from swarmrun.launch.cluster.pods import claim_mount, restricted_pod
from tests.cluster.driver import core_object, eventually, holding, names, swarm_run, usable

HANDLERS = """
import os

def measure(task, ctx):
    return {"length": len(task.payload["text"]), "keys": [v for v in os.environ.values() if "sk-test" in v]}
"""
# Far more than any buffer between the volume and the user holds.
LONG_ROWS, LONG_TEXT = 300, "é" * 20_000
FILL_VOLUME = f"""
import json
with open("/volume/long.jsonl", "w") as file:
    for n in range({LONG_ROWS}):
        print(json.dumps({{"id": f"long-{{n}}", "text": "é" * {len(LONG_TEXT)}}}), file=file)
"""
TASK_IDS = {"inline", *(f"review-{n}" for n in range(20)), *(f"long-{n}" for n in range(LONG_ROWS))}


def fill_volume(namespace):
    request = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "100Mi"}}}
    container = {
        "name": "fill",
        "image": namespace.cluster.agent_image,
        "command": ["python", "-c", FILL_VOLUME],
    }
    pod = restricted_pod(container, [claim_mount("volume", "/volume", "corpus")], grace_seconds=0)
    namespace.apply(
        core_object("PersistentVolumeClaim", "corpus", spec=request),
        core_object("Pod", "fill", spec=pod | {"restartPolicy": "Never"}),
    )


@pytest.fixture(scope="module")
def manifest(namespace):
    fill_volume(namespace)
    url = namespace.serve_model()
    eventually(lambda: namespace.api.read(namespace.path("pods", "fill"))["status"]["phase"] == "Succeeded")
    rows = "".join(f"review-{n},{'bad' if n % 4 == 0 else 'good'} kettle {n}\n" for n in range(20))
    namespace.apply(
        core_object("ConfigMap", "rows", data={"reviews.csv": "id,text\n" + rows}),
        core_object("ConfigMap", "code", data={"handlers.py": HANDLERS}),
        usable(core_object("Secret", "llm", stringData={"api-key": "sk-test"})),
    )
    schema = {"type": "object", "properties": {"sentiment": {"type": "string"}}, "required": ["sentiment"]}
    key = {"name": "llm", "key": "api-key"}
    return swarm_run(
        "reviews",
        inputs=[
            {"items": [{"id": "inline", "text": "Boils fast."}], "idField": "id"},
            {"uri": "*.csv", "configMapRef": {"name": "rows"}, "idField": "id"},
            {"uri": "long.jsonl", "volumeClaimRef": {"name": "corpus"}, "idField": "id", "worker": "measure"},
        ],
        models=[{"name": "small", "model": "scripted", "baseURL": url, "apiKeySecretRef": key}],
        workers=[
            {"name": "classify", "prompt": "{{ text }}", "outputSchema": schema, "maxOutputTokens": 50},
            {"name": "measure", "handler": "handlers:measure", "configMapRef": {"name": "code"}},
        ],
        agents={"max": 2},
        budget={"tokens": 1_000_000},
        synthesis={"instructions": "Summarise the complaints.", "fields": ["id"]},
    )


@pytest.fixture(scope="module")
def finished(namespace, manifest):
    namespace.kubectl("apply", "-f", "-", input=json.dumps(manifest))
    namespace.kubectl("wait", "--for=condition=Finished", "--timeout=240s", "swarmrun/reviews")
    return namespace.status("reviews")


def test_the_status_holds_the_counts_the_synthesis_and_the_audit(namespace, finished):
    assert finished["phase"] == "Succeeded", finished["message"]
    total = len(TASK_IDS)
    assert finished["tasks"] == {
        "total": total,
        "complete": total,
        "failed": 0,
        "unclaimed": 0,
        "inProgress": 0,
    }
    assert finished["usage"]["tokens"] == namespace.ledger()["tokens"]
    assert finished["synthesis"]["text"].startswith("A summary of")
    assert len(finished["audit"]["digest"].removeprefix("sha256:")) == 64
    assert finished["observedGeneration"] == 1
    assert holding(finished).keys() == {"Finished", "Ready"}
    assert "sk-test" not in json.dumps([finished, namespace.find("events")])
    assert namespace.kubectl("get", "swarm").splitlines()[1].split()[:2] == ["reviews", "Succeeded"]


def test_the_operator_leaves_no_mark_on_the_metadata(namespace, finished):
    metadata = namespace.run("reviews")["metadata"]
    assert "finalizers" not in metadata
    assert list(metadata["annotations"]) == ["kubectl.kubernetes.io/last-applied-configuration"]


def test_applying_it_again_changes_nothing(namespace, manifest, finished):
    before = namespace.run("reviews")
    namespace.kubectl("apply", "-f", "-", input=json.dumps(manifest))
    assert namespace.run("reviews") == before


def test_a_finished_run_holds_only_its_output(namespace, finished):
    namespace.await_only_output("reviews")


@pytest.mark.slow
def test_results_of_a_finished_run_reach_a_slow_reader_whole(namespace, finished):
    with subprocess.Popen(
        namespace.swarmrun_command("results", "reviews"), stdout=subprocess.PIPE
    ) as command:
        lines = []
        for line in command.stdout:
            lines.append(line)
            time.sleep(0.005)
    assert command.returncode == 0
    records = {record["taskId"]: record for record in map(json.loads, lines)}
    assert len(lines) == len(records) and set(records) == TASK_IDS
    assert records["inline"]["result"] == {"sentiment": "positive"}
    assert records["review-4"]["result"] == {"sentiment": "negative"}
    assert records["long-7"]["payload"]["text"] == LONG_TEXT
    assert records["long-7"]["result"] == {"length": len(LONG_TEXT), "keys": ["sk-test"]}
    namespace.await_only_output("reviews")


def test_the_reader_goes_away_when_the_command_is_killed(namespace, finished):
    with subprocess.Popen(
        namespace.swarmrun_command("results", "reviews"), stdout=subprocess.PIPE
    ) as command:
        assert command.stdout.readline()
        assert namespace.pods("reviews", "reader")
        command.kill()
    namespace.await_only_output("reviews")


def test_results_that_are_cut_off_are_not_taken_for_whole(namespace, finished):
    words = namespace.swarmrun_command("results", "reviews")
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        assert command.stdout.readline()
        namespace.kill(*names(namespace.pods("reviews", "reader")))
        rest, errors = command.communicate()
    assert rest.count(b"\n") < len(TASK_IDS) - 1
    assert command.returncode and b"the output is incomplete" in errors
    namespace.await_only_output("reviews")


def test_status_of_a_finished_run(namespace, finished):
    shown = namespace.swarmrun("status", "reviews", "--json")
    assert json.loads(shown.stdout) == finished


def test_a_command_runs_in_the_contexts_namespace_and_its_failure_comes_through(
    namespace, finished, tmp_path
):
    settings = namespace.cluster.kubeconfig()
    settings["contexts"][0]["context"]["namespace"] = namespace.name
    (tmp_path / "config").write_text(json.dumps(settings))
    program = (
        "import sys; from swarmrun.launch.cluster import ClusterRun;"
        "sys.exit(ClusterRun('reviews').run_command('results', ['--nonesuch'], sys.stdout.buffer))"
    )
    command = [
        *namespace.cluster.prefix,
        "env",
        f"KUBECONFIG={tmp_path}/config",
        sys.executable,
        "-c",
        program,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "No such option" in done.stderr


def test_an_unknown_name_is_an_error_without_a_traceback(namespace):
    shown = namespace.swarmrun("results", "nonesuch")
    assert shown.returncode != 0 and "Traceback" not in shown.stderr
    assert "no run named nonesuch" in " ".join(shown.stderr.split())


def test_the_output_outlives_the_run_and_can_still_be_read(namespace, finished):
    namespace.delete("swarmruns", "reviews")
    shown = namespace.swarmrun("status", "reviews", "--json")
    assert json.loads(shown.stdout)["audit"] == finished["audit"]
    namespace.await_only_output("reviews")


def test_another_run_of_the_same_name_neither_overwrites_nor_deletes_the_output(
    namespace, manifest, finished
):
    namespace.delete("swarmruns")
    calls = namespace.ledger()["calls"]
    other = {"inputs": [{"items": [{"text": "Something else."}]}], "output": {"deletionPolicy": "Delete"}}
    namespace.apply(manifest | {"spec": manifest["spec"] | other})
    assert namespace.finish("reviews")["phase"] == "Failed"
    namespace.delete("swarmruns", "reviews")
    namespace.await_only_output("reviews")

    namespace.apply(manifest)
    again = namespace.finish("reviews")
    assert (again["phase"], again["tasks"]) == ("Succeeded", finished["tasks"])
    assert namespace.ledger()["calls"] == calls
