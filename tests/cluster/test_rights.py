"""The rights that the docs list are enough, and one that is missing is named at once."""

import json
import subprocess
import sys
import uuid

import pytest

from tests.cluster.driver import eventually, swarm_run
from tests.cluster.live_page import live_page
from tests.cluster.rights import Account, documented_rules

CLIENT = """
import sys
from swarmrun.client import Swarm

swarm = Swarm.connect("least", namespace=sys.argv[1])
print(swarm.wait_for_task(swarm.dispatch({"word": "late"}), timeout=120).result, swarm.stop().phase)
"""


@pytest.fixture
def with_rights(namespace, tmp_path):
    def signed_in(command, *uses, without=None):
        rules = documented_rules("`status`", *uses)
        account = Account(namespace, f"user-{uuid.uuid4().hex[:8]}")
        account.allow(namespace, [rule for rule in rules if rule["resources"] != [without]])
        return account.signed_in(command, tmp_path)

    return signed_in


def finished(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_run_is_submitted_used_and_read_with_the_least_rights(namespace, with_rights, tmp_path):
    def succeeds(command, *uses):
        done = finished(with_rights(command, *uses))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def is_refused(command, *uses, without):
        done = finished(with_rights(command, *uses, without=without))
        assert done.returncode and f'resource "{without}"' in done.stderr, done.stderr
        return done.stderr

    (tmp_path / "words.csv").write_text("word\nearly\n")
    (tmp_path / "mine.py").write_text("def shout(task, ctx): return task.payload['word'].upper()")
    workers = [{"name": "shout", "handler": "mine:shout"}]
    run = swarm_run("least", open=True, inputs=[{"uri": "words.csv"}], workers=workers)
    (manifest := tmp_path / "run.yaml").write_text(json.dumps(run))
    swarmrun = namespace.swarmrun_command
    client = [*namespace.cluster.prefix, sys.executable, "-c", CLIENT, namespace.name]

    assert "has no run named least" in is_refused(
        swarmrun("status", "least"), without="persistentvolumeclaims"
    )
    for missing in ("configmaps", "pods", "pods/exec"):
        assert "least is applied" in is_refused(swarmrun("submit", manifest), "`submit`", without=missing)
    succeeds(swarmrun("submit", manifest), "`submit`")
    namespace.await_status("least", lambda status: status["phase"] == "Running")
    assert "Running" in succeeds(swarmrun("status", "least"))
    is_refused(swarmrun("results", "least"), "`results`", without="pods/exec")
    succeeds(swarmrun("results", "least"), "`results`")

    is_refused(client, "client", without="pods/portforward")
    assert succeeds(client, "client") == "LATE Suspended\n"

    eventually(lambda: not namespace.pods("least", "monitor"))
    is_refused(swarmrun("results", "least"), "`results`", "reader pod", without="pods/attach")
    assert "LATE" in succeeds(swarmrun("results", "least"), "`results`", "reader pod")
    assert "stopped" in succeeds(swarmrun("audit", "least", "--show", "events"), "`audit`", "reader pod")

    ui = with_rights(swarmrun("ui", "least"), "`ui`", "reader pod", without="pods/attach")
    with live_page(namespace, ui) as ask:
        refusal, again = ask("snapshot")["error"], ask("snapshot")["error"]
    assert "pods/attach" in refusal and "least-reader-" in refusal
    assert again == refusal, "the second look started another pod"
