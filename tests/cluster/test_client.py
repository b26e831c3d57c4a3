"""`swarmrun submit` and the Python client, from a machine that has the files."""

import json
import sys

from tests.cluster.driver import swarm_run
from tests.cluster.hosts import call

PROGRAM = """
import json, sys
from swarmrun.client import Swarm

with Swarm.connect("submitted", namespace=sys.argv[1]) as swarm:
    seen = {"dispatched": swarm.wait_for_task(swarm.dispatch({"word": "late"}), timeout=120).result}
    extra = swarm.spawn_agent("shout")
    seen["agents"] = sorted(str(agent.type) for agent in swarm.agents())
    swarm.remove_agent(extra.id)
seen["phase"] = swarm.status().phase
seen["results"] = {record.task_id: record.result for record in swarm.results()}
seen["events"] = [event.type for event in swarm.events()]
print(json.dumps(seen))
"""


def test_a_submitted_run_has_its_local_files_and_takes_the_clients_calls(namespace, tmp_path):
    (tmp_path / "words.csv").write_text("word\n" + "".join(f"w{n}\n" for n in range(300)))
    (tmp_path / "handlers.py").write_text(
        "from voice.loud import loud\ndef shout(task, ctx): return loud(task)"
    )
    (tmp_path / "voice").mkdir()
    (tmp_path / "voice/__init__.py").touch()
    (tmp_path / "voice/loud.py").write_text("def loud(task): return task.payload['word'].upper()")
    manifest = swarm_run(
        "submitted",
        open=True,
        inputs=[{"uri": "words.csv"}],
        workers=[{"name": "shout", "handler": "handlers:shout"}],
        agents={"max": 2, "concurrency": 400},
    )
    manifest["metadata"]["labels"] = {"team": "voices"}
    (tmp_path / "run.yaml").write_text(json.dumps(manifest))
    done = namespace.swarmrun("submit", str(tmp_path / "run.yaml"))
    assert done.returncode == 0, done.stderr
    assert len(namespace.find("swarmruns", "team=voices")) == 1

    seen = json.loads(call(*namespace.cluster.prefix, sys.executable, "-c", PROGRAM, namespace.name))
    assert (seen["dispatched"], seen["agents"], seen["phase"]) == ("LATE", ["None", "shout"], "Succeeded")
    assert (len(seen["results"]), seen["results"]["words.csv:2"]) == (301, "W0")
    assert {"started", "task:dispatched", "agent:removed", "stopped"} <= set(seen["events"])
