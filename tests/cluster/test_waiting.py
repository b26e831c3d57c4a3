"""What `watch` and `submit` wait for, against a scripted series of a run's states."""

import json
from importlib import import_module

import pytest
from typer.testing import CliRunner

from swarmrun.cli import app
from swarmrun.cluster import ClusterRun, submission
from tests.cluster.driver import swarm_run


class Scripted:
    """Stands in for the connection. Each look at the run finds its next state, and then the last for good."""

    namespace = "team-a"

    def __init__(self, states):
        self.states = list(states)

    def get(self, kind, name):
        if kind != "SwarmRun":
            return None
        return self.states.pop(0) if len(self.states) > 1 else self.states[0]

    def apply(self, wanted):
        return self.states[0]

    def pods(self, labels):
        return []


def state(generation=1, **status):
    return {"metadata": {"uid": "1", "generation": generation}, "spec": {}, "status": status}


def held(phase, condition, reason, message):
    cause = {"reason": reason, "message": message}
    conditions = [{"type": condition, "status": "True", "lastTransitionTime": "", **cause}]
    return {"phase": phase, "observedGeneration": 1, "conditions": conditions, **cause}


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setattr(import_module("swarmrun.cli.watch"), "_POLL_SECONDS", 0)
    monkeypatch.setattr(submission, "_RETRY_SECONDS", 0)

    def run(arguments, *states):
        monkeypatch.setattr(ClusterRun, "cluster", Scripted(states))
        return CliRunner().invoke(app, [*arguments, "--namespace", "team-a"])

    return run


@pytest.fixture
def submit(tmp_path):
    (tmp_path / "rows.csv").write_text("text\none\n")
    run = swarm_run("held", inputs=[{"uri": "rows.csv"}], workers=[{"name": "work", "handler": "mine:work"}])
    (tmp_path / "run.yaml").write_text(json.dumps(run))
    return ["submit", str(tmp_path / "run.yaml")]


def test_watch_stops_at_a_run_that_awaits_approval(command):
    assert command(["watch", "held"], state(phase="AwaitingApproval", observedGeneration=1)).exit_code == 4


@pytest.mark.parametrize("phase", ["AwaitingApproval", "Failed", "Suspended"])
def test_watch_follows_an_edit_to_its_end(command, phase):
    done = command(
        ["watch", "held"],
        state(2, phase=phase, observedGeneration=1),
        state(2, **held(phase, "Reconciling", "AwaitingMonitor", "Waiting for the run's pods.")),
        state(2, phase="Succeeded", observedGeneration=2),
    )
    assert done.exit_code == 0 and "Waiting for the operator" in done.output


def test_submit_says_once_what_blocks_the_upload(command, submit):
    blocked = state(**held("Pending", "Blocked", "ImagePullFailed", "no such image"))
    done = command(submit, *[blocked] * 9, state(phase="Running", observedGeneration=1))
    assert done.exit_code == 0
    assert done.stderr == "Waiting to upload the inputs. ImagePullFailed: no such image\n"


@pytest.mark.parametrize(("looks", "said"), [(4, 0), (100, 1)])
def test_submit_asks_after_an_operator_that_stays_silent(command, submit, looks, said):
    done = command(submit, *[state()] * looks, state(phase="Running", observedGeneration=1))
    assert done.exit_code == 0 and done.stderr.count("Does one serve the namespace team-a?") == said


def test_a_run_with_no_volume_and_no_message_gives_its_reason(command):
    assert command(["results", "held"], state()).stderr.endswith("It is Pending: Starting\n")
