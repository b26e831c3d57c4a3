"""Manifests that the API server refuses, and runs that cannot start."""

import pytest

from tests.cluster.driver import eventually, swarm_run

MODEL = {"name": "small", "model": "scripted", "baseURL": "http://127.0.0.1:1/v1"}
SPEC = {
    "inputs": [{"items": [{"text": "a"}]}],
    "models": [MODEL],
    "workers": [{"name": "ask", "prompt": "{{ text }}"}],
    "budget": {"tokens": 100_000},
}


def dry_run(namespace, name="trial", **changes):
    path = namespace.path("swarmruns") + "?dryRun=All&fieldValidation=Strict"  # kubectl is strict too.
    return namespace.api.request("POST", path, swarm_run(name, **SPEC | changes))


@pytest.mark.parametrize(
    ("changes", "messages"),
    [
        (
            {
                "budget": None,
                "agents": {"min": 9},
                "inputs": [{"uri": "a.csv", "items": [{}], "worker": "x"}],
            },
            [
                "a run with models needs a budget",
                "min must not be above max",
                "give either uri or items",
                "each input's worker must be the name of an entry in workers",
            ],
        ),
        (
            {"budget": {}, "workers": [{"name": "idle", "model": "large"}]},
            [
                "give tokens, usd or both",
                "give instructions, a prompt, a handler or a builtin",
                "each worker's model must be the name of an entry in models",
            ],
        ),
        (
            {
                "models": [MODEL | {"provider": "acme"}],
                "agents": {"max": 0},
                "termination": {"deadline": "soon"},
            },
            ['supported values: "anthropic", "openai"', "spec.agents.max", "spec.termination.deadline"],
        ),
        (
            {"pods": {"volumes": [{"mountPath": "/a", "hostPath": {"path": "/a"}}]}},
            ["unknown field", "hostPath"],
        ),
        ({"budgett": {}}, ['unknown field "spec.budgett"']),
        ({"name": "x" * 41}, ["metadata.name", "40"]),
    ],
    ids=["rules", "more rules", "schema", "host path", "unknown field", "long name"],
)
def test_the_api_server_refuses_a_wrong_manifest(namespace, changes, messages):
    with pytest.raises(AssertionError) as refused:
        dry_run(namespace, **changes)
    assert [message for message in messages if message not in str(refused.value)] == [], refused.value


def test_the_api_server_fills_in_defaults(namespace):
    spec = dry_run(namespace)["spec"]
    assert spec["agents"] == {"min": 1, "max": 8, "concurrency": 64, "maxAbandons": 3}
    assert spec["output"] == {"size": "10Gi", "deletionPolicy": "Retain"}
    assert spec["workers"][0]["maxOutputTokens"] == 4096


def test_kubectl_explains_the_fields(namespace):
    assert "US dollars" in namespace.kubectl("explain", "swarmrun.spec.budget")


@pytest.fixture(scope="module", autouse=True)
def hopeless_runs(namespace):
    absent = {"uri": "a.csv", "configMapRef": {"name": "absent"}}
    namespace.apply(
        swarm_run("unpriced", **SPEC | {"budget": {"usd": 1}}),
        swarm_run("stuck", **SPEC | {"inputs": [absent], "termination": {"startupDeadline": "10s"}}),
        swarm_run(
            "foreign",
            **SPEC
            | {"models": [MODEL | {"baseURL": "http://127.0.0.2:1"}], "pods": {"image": "127.0.0.1:1/a"}},
        ),
        swarm_run("no-file", **SPEC | {"inputs": [{"uri": "nowhere.csv"}]}),
    )


def test_what_only_the_operator_can_check_fails_with_the_cure(namespace):
    status = namespace.finish("unpriced")
    assert (status["phase"], status["reason"]) == ("Failed", "InvalidManifest")
    assert "spec.models[0].price" in status["message"]
    assert namespace.belongings("unpriced") == []


def test_the_chart_restricts_images_and_model_hosts(namespace):
    status = namespace.finish("foreign")
    assert (status["phase"], status["reason"]) == ("Failed", "NotAllowed")
    assert "spec.pods.image" in status["message"] and "spec.models[0].baseURL" in status["message"]
    assert namespace.belongings("foreign") == []


def test_an_unreadable_input_fails_the_run_and_an_edit_starts_it_again(namespace):
    status = namespace.finish("no-file")
    assert (status["phase"], status["reason"]) == ("Failed", "InvalidInput")
    assert "nowhere.csv" in status["message"]

    namespace.edit("no-file", inputs=SPEC["inputs"])
    eventually(lambda: namespace.status("no-file")["tasks"]["total"] == 1)


def test_a_run_whose_monitor_never_starts_fails_at_the_deadline(namespace):
    status = namespace.finish("stuck")
    assert (status["phase"], status["reason"]) == ("Failed", "StartupDeadlineExceeded")
    assert "the ConfigMap absent does not exist" in status["message"]
    namespace.await_only_output("stuck")
