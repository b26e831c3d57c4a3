import shutil
from pathlib import Path

from swarmrun.spec.manifest import load_manifest

ROOT = Path(__file__).parents[2]


def test_the_readmes_manifest_runs(swarm):
    example = ROOT / "examples/reviews"
    assert (example / "swarmrun.yaml").read_text() in (ROOT / "README.md").read_text()
    shutil.copy(example / "reviews.csv", swarm.folder)
    swarm.spec = load_manifest(example / "swarmrun.yaml").spec.as_json()
    swarm.spec["models"][0]["baseURL"] = swarm.tier["baseURL"]
    swarm.environment["OPENAI_API_KEY"] = "test"
    assert swarm.run() == 0
    assert len(swarm.results()) == 6
