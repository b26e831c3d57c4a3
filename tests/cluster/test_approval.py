"""A run that needs approval, under the chart's roles and its group of approvers."""

import subprocess

import pytest

from tests.cluster.driver import core_object, holding, swarm_run
from tests.cluster.reviewer import REVIEWER, reviewers_command
from tests.cluster.rights import binding

EDITOR = "edith"


@pytest.fixture(scope="module")
def waiting(namespace):
    roles = {"swarmrun-editor": EDITOR, "swarmrun-viewer": "victor", "swarmrun-approver": REVIEWER}
    namespace.apply(*(binding(*each) for each in roles.items()))  # They take a moment to come into force.
    run = swarm_run(
        "held",
        inputs=[{"uri": "rows.csv", "configMapRef": {"name": "rows"}}],
        models=[{"name": "small", "model": "scripted", "baseURL": namespace.serve_model()}],
        workers=[{"name": "ask", "prompt": "{{ text }}"}],
        budget={"tokens": 10**12},
        synthesis={"instructions": "Summarise."},
        approval={"required": True},
    )
    namespace.apply(core_object("ConfigMap", "rows", data={"rows.csv": "text\none\ntwo\n"}))
    namespace.api.request("POST", namespace.path("swarmruns"), run, EDITOR)
    return namespace.await_status("held", lambda status: status["phase"] == "AwaitingApproval")


@pytest.fixture
def as_reviewer(namespace, tmp_path):
    """Runs swarmrun with the reviewer's own credentials."""

    def run(*arguments):
        return subprocess.run(
            reviewers_command(namespace, tmp_path, *arguments), capture_output=True, text=True
        )

    return run


def test_it_waits_with_a_synthesis_and_no_pod(namespace, waiting):
    assert waiting["synthesis"]["text"].startswith("A summary of")
    assert holding(waiting).keys() == {"Ready", "Capped"}
    assert "budget.tokens is 1000000000" in holding(waiting)["Capped"]["message"]
    namespace.await_only_output("held")


def test_only_approvers_decide_and_they_change_nothing_else(namespace, waiting):
    decision = {"verdict": "Approved", "digest": waiting["audit"]["digest"]}
    for user, edit, refusal in (
        (EDITOR, {"approval": {"decision": decision}}, "may decide on a run"),
        (EDITOR, {"approval": {"required": False}}, "may decide on a run"),
        ("victor", {"suspend": True}, "cannot patch"),
        (REVIEWER, {"budget": {"tokens": 5}}, "may change only spec.approval"),
    ):
        with pytest.raises(AssertionError, match=refusal):
            namespace.edit("held", user, **edit)
    assert "AwaitingApproval" in namespace.api.text("GET", namespace.path("swarmruns"), user="victor")


def test_a_decision_on_another_digest_is_ignored(namespace, waiting):
    decision = {"verdict": "Approved", "digest": "sha256:" + "0" * 64}
    namespace.edit("held", REVIEWER, approval={"decision": decision})
    status = namespace.await_status("held", lambda status: status["reason"] == "DecisionIgnored")
    assert status["phase"] == "AwaitingApproval"


def test_approval_publishes_it_with_no_agent_and_no_input(namespace, waiting, as_reviewer):
    calls = namespace.ledger()["calls"]
    namespace.delete("configmaps", "rows")
    approved = as_reviewer("approve", "held", "--comment", "Looks right.")
    assert approved.returncode == 0, approved.stderr

    def has_ended(status):
        assert not namespace.pods("held", "agent")
        return "Finished" in holding(status)

    status = namespace.await_status("held", has_ended)
    assert (status["phase"], status["synthesis"]["uri"]) == ("Succeeded", "synthesis.md")
    assert status["audit"]["decision"]["comment"] == "Looks right."
    assert namespace.ledger()["calls"] == calls


def test_the_audit_verifies_and_names_the_images(namespace, waiting):
    verified = namespace.swarmrun("audit", "held")
    assert verified.returncode == 0 and namespace.status("held")["audit"]["digest"] in verified.stdout
    parameters = namespace.swarmrun("audit", "held", "--show", "parameters").stdout
    assert namespace.cluster.agent_image in parameters and namespace.cluster.images["redis"] in parameters
