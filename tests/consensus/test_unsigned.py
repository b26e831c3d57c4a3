"""`byzantine` without signatures."""

from tests.support.outputs import swarmrun


def test_five_replicas_decide_without_keys_and_the_audit_holds(swarm):
    swarm.rows(["good"])
    swarm.worker["consensus"] = {"protocol": "byzantine", "requireSignatures": False}
    assert swarm.run() == 0
    consensus = swarm.records()["good"]["consensus"]
    assert (consensus["decidedBy"], consensus["replicas"], consensus["quorum"]) == ("certificate", 5, 4)
    commits = consensus["certificate"]["commits"]
    assert len(commits) >= 4 and not any(commit.get("signature") for commit in commits)
    assert "replica:enrolled" not in {event["type"] for event in swarm.events()}
    assert swarmrun("audit", swarm.output).exit_code == 0
