"""`submit` and `watch` say what they wait for, and go on when it comes."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from tests.cluster.driver import core_object, swarm_run, usable
from tests.cluster.reviewer import REVIEWER, reviewers_command
from tests.cluster.rights import binding

pytestmark = [pytest.mark.whole_cluster, pytest.mark.slow]


@contextmanager
def running(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def says(process, words):
    return any(words in line for line in process.stdout)


def test_submit_names_each_thing_that_holds_its_upload_back(namespace, tmp_path):
    namespace.apply(binding("swarmrun-approver", REVIEWER))  # It takes a moment to come into force.
    (tmp_path / "rows.csv").write_text("text\none\n")
    (tmp_path / "mine.py").write_text("def work(task, ctx): return 1")
    run = swarm_run(
        "held",
        inputs=[{"uri": "rows.csv"}],
        workers=[{"name": "work", "handler": "mine:work"}],
        pods={"serviceAccountName": "late"},
        approval={"required": True},
    )
    (manifest := tmp_path / "run.yaml").write_text(json.dumps(run))
    cluster = namespace.cluster
    with cluster.operator_away(), running(namespace.swarmrun_command("submit", manifest)) as submit:
        assert says(submit, f"Does one serve the namespace {namespace.name}?")
        assert namespace.swarmrun("results", "held").stderr.endswith("It is Pending: Starting\n")
        cluster.scale_operator(1)
        assert says(submit, "the ServiceAccount late")
        namespace.apply(usable(core_object("ServiceAccount", "late")))
        assert says(submit, "Submitted.") and submit.wait() == 0
    assert namespace.swarmrun("watch", "held").returncode == 4


def test_watch_follows_a_decision_that_the_operator_has_yet_to_see(namespace, tmp_path):
    with namespace.cluster.operator_away():
        subprocess.run(reviewers_command(namespace, tmp_path, "approve", "held"), check=True)
        with running(namespace.swarmrun_command("watch", "held")) as watch:
            assert says(watch, "Waiting for the operator.")
            namespace.cluster.scale_operator(1)
            assert says(watch, "Succeeded") and watch.wait() == 0
