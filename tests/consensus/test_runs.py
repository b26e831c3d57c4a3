"""Consensus through `swarmrun run`."""

import json
from collections import Counter

from tests.support.local_run import reviews

PROTOCOLS = ["majority", "byzantine", "raft", "gossip", "crdt"]


def label(value, **more):
    return json.dumps({"sentiment": value, **more})


def a_tier_for_each_replica(swarm, count):
    """The server can then tell the replicas apart: each call's model is its replica's number."""
    swarm.spec["models"] = [swarm.tier | {"name": f"t{n}", "model": str(n)} for n in range(count)]
    return [f"t{n}" for n in range(count)]


def a_worker_for_each_protocol(swarm, rows, **settings):
    swarm.spec["workers"] = [
        swarm.worker | {"name": name, "instructions": f"{name}.", "consensus": {"protocol": name, **settings}}
        for name in PROTOCOLS
    ]
    swarm.spec["inputs"] = [
        {"items": [row | {"id": f"{name}-{row['id']}"} for row in rows], "idField": "id", "worker": name}
        for name in PROTOCOLS
    ]


def test_one_agent_with_one_call_at_a_time_finishes_every_protocol(swarm, model):
    a_worker_for_each_protocol(swarm, reviews(2))
    swarm.spec["agents"] = {"max": 1, "concurrency": 1}
    model.latency = 0.01
    assert swarm.run() == 0, swarm.printed
    assert model.peak_in_flight == 1
    records = swarm.records().values()
    assert Counter(record["result"]["sentiment"] for record in records) == {"negative": 5, "positive": 5}
    assert {record["taskType"]: record["consensus"]["decidedBy"] for record in records} == dict(
        zip(PROTOCOLS, ["vote", "certificate", "leader", "vote", "merge"], strict=True)
    )
    calls = Counter(call.system.partition(".")[0] for call in model.calls)
    assert (calls["majority"], calls["raft"], calls["crdt"]) == (6, 2, 10)
    assert sum(len(record["consensus"]["votes"]) for record in records) == len(model.calls)
    assert sum(record["usage"]["tokens"] for record in records) == model.tokens
    assert swarm.summary["usage"]["tokens"] == model.tokens
