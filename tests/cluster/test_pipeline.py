"""The example pipeline, submitted as it is but for its model."""

import csv
import json
import shutil

import pytest

from tests.docs.pages import ROOT, parsed


@pytest.mark.slow
def test_the_example_pipeline_gives_counts_and_a_table_for_each_stage(namespace, tmp_path):
    folder = shutil.copytree(ROOT / "examples/product-faults", tmp_path / "example")
    manifest, price = parsed(folder / "swarmrun.yaml"), {"inputPerMillion": 1, "outputPerMillion": 1}
    model = {"name": "small", "model": "product-faults", "baseURL": namespace.serve_model(0), "price": price}
    manifest["spec"] |= {"models": [model], "agents": {"max": 1}}
    (folder / "swarmrun.yaml").write_text(json.dumps(manifest))
    done = namespace.swarmrun("submit", str(folder / "swarmrun.yaml"))
    assert done.returncode == 0, done.stderr

    status = namespace.finish("product-faults")
    assert status["phase"] == "Succeeded", status["message"]
    assert [(each["worker"], each["complete"], each["filtered"]) for each in status["stages"]] == [
        ("triage", 9, 1),
        ("part", 9, 2),
        ("same", 9, 0),
        ("summary", 3, 0),
    ]
    assert sum(namespace.ledger()["answered"].values()) == 22

    done = namespace.swarmrun("results", "product-faults", "--output", str(tmp_path / "products.csv"))
    assert done.returncode == 0, done.stderr
    with (tmp_path / "products.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["product"] for row in csv.DictReader(file)] == ["blender", "kettle", "toaster"]
