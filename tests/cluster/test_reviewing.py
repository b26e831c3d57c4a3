"""A built-in worker on the cluster, reviewed and approved from the live page, and exported."""

import json

import pytest
from playwright.sync_api import expect

from tests.cluster.driver import swarm_run
from tests.cluster.live_page import in_a_browser
from tests.cluster.reviewer import reviewer, reviewers_command
from tests.cluster.rights import documented_rules
from tests.support.browser import task_ids


@pytest.mark.slow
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

    with in_a_browser(namespace, reviewers_command(namespace, tmp_path, "ui", "mapped"), tmp_path) as page:
        page.get_by_role("searchbox").fill("total")
        expect(task_ids(page)).to_contain_text(["shop/cart.py"])
        expect(page.locator("#location")).to_contain_text("swarmrun results mapped")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#consequence")).to_contain_text(namespace.status("mapped")["audit"]["digest"])
        page.locator("#confirm").click()
        expect(page.locator("dialog")).to_be_hidden()

    assert namespace.swarmrun("watch", "mapped").returncode == 0
    assert namespace.status("mapped")["phase"] == "Succeeded"
    table = namespace.swarmrun("results", "mapped", "--format", "csv").stdout
    assert table.index("shop/cart.py") < table.index("shop/prices.py")
