"""A built-in worker on the cluster, reviewed and approved from the live page, and exported."""

import json
import subprocess

from tests.cluster.driver import swarm_run
from tests.cluster.hosts import call
from tests.cluster.reviewer import reviewer, reviewers_command
from tests.cluster.rights import documented_rules


def test_a_code_map_is_read_and_approved_on_the_live_page(namespace, tmp_path):
    reviewer(namespace.cluster).allow(
        namespace, documented_rules("`status`", "`approve`", "`ui`", "reader pod")
    )
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/cart.py").write_text("from shop import prices\n\ndef total(): return prices.KETTLE\n")
    (tmp_path / "shop/prices.py").write_text("KETTLE = 30\n")
    workers = [{"name": "map", "builtin": "map"}]
    manifest = swarm_run("mapped", inputs=[{"uri": "shop"}], workers=workers, approval={"required": True})
    (tmp_path / "run.yaml").write_text(json.dumps(manifest))
    assert namespace.swarmrun("submit", str(tmp_path / "run.yaml")).returncode == 0
    assert namespace.swarmrun("watch", "mapped").returncode == 4

    with subprocess.Popen(
        reviewers_command(namespace, tmp_path, "ui", "mapped"), stdout=subprocess.PIPE, text=True
    ) as ui:
        try:
            origin, token = ui.stdout.readline().strip().split("/#")
            curl = [*namespace.cluster.prefix, "curl", "-sSf", "--max-time", "120"]
            curl += ["-H", f"Authorization: Bearer {token}", "-H", f"Origin: {origin}"]
            page = json.loads(call(*curl, f"{origin}/snapshot"))
            assert page["digest"] == namespace.status("mapped")["audit"]["digest"]
            assert "total" in call(*curl, f"{origin}/records")
            decision = json.dumps({"verdict": "Approved", "digest": page["digest"]})
            call(*curl, "-H", "Content-Type: application/json", "--data", decision, f"{origin}/decision")
        finally:
            ui.terminate()

    assert namespace.swarmrun("watch", "mapped").returncode == 0
    assert namespace.status("mapped")["phase"] == "Succeeded"
    table = namespace.swarmrun("results", "mapped", "--format", "csv").stdout
    assert table.index("shop/cart.py") < table.index("shop/prices.py")
