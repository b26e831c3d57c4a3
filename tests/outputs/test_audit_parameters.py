"""The audit says under which rules a run was made."""

import json

from tests.support.outputs import swarmrun


def test_the_audit_names_the_agents_the_termination_rules_and_the_budget(swarm):
    swarm.spec |= {"agents": {"max": 2}, "termination": {"deadline": "1h"}, "budget": {"tokens": 54_321}}
    assert swarm.run() == 0
    shown = json.loads(swarmrun("audit", swarm.output, "--show", "parameters").stdout)["parameters"]
    assert (shown["agents"]["max"], shown["termination"]["deadline"]) == (2, "1h")
    assert shown["budget"] == {"tokens": 54_321}
