"""PBFT across pods."""

import pytest

from tests.cluster.driver import swarm_run

TASKS = 40


@pytest.mark.slow
def test_byzantine_decides_every_task_and_the_audit_verifies_its_certificates(namespace):
    schema = {"type": "object", "properties": {"sentiment": {"type": "string"}}, "required": ["sentiment"]}
    rows = [{"id": f"r{n}", "text": f"kettle {n} is {'good' if n % 4 else 'bad'}"} for n in range(TASKS)]
    worker = {"name": "classify", "prompt": "{{ text }}", "outputSchema": schema, "maxOutputTokens": 50}
    namespace.apply(
        swarm_run(
            "council",
            inputs=[{"items": rows, "idField": "id"}],
            models=[{"name": "small", "model": "scripted", "baseURL": namespace.serve_model()}],
            workers=[worker | {"consensus": {"protocol": "byzantine", "replicas": 4}}],
            agents={"min": 2, "max": 2, "concurrency": 4},
            budget={"tokens": 1_000_000},
        )
    )
    status = namespace.finish("council")
    assert status["phase"] == "Succeeded", status["message"]
    assert status["usage"]["tokens"] == namespace.ledger()["tokens"]

    records = namespace.results("council")
    assert {record["taskId"]: record["result"]["sentiment"] for record in records} == {
        f"r{n}": "positive" if n % 4 else "negative" for n in range(TASKS)
    }
    assert all(len(record["consensus"]["certificate"]["commits"]) >= 3 for record in records)
    audit = namespace.swarmrun("audit", "council")
    assert audit.returncode == 0 and "Verified" in audit.stdout, audit.stdout + audit.stderr
