"""The agents of a local run whose manifest does not choose them."""

import pytest

from swarmrun.launch.local.agent_sizes import fitted_to_machine
from swarmrun.spec import Spec

PROMPT = {"name": "ask", "instructions": "Sum it up."}


def agents(monkeypatch, cores, **fields):
    monkeypatch.setattr("os.cpu_count", lambda: cores)
    spec = {
        "inputs": [{"items": [{"text": "A row."}]}],
        "models": [{"name": "local", "model": "any", "baseURL": "http://127.0.0.1:9/v1"}],
        "workers": [PROMPT],
        "budget": {"tokens": 1000},
    }
    fitted = fitted_to_machine(Spec.model_validate(spec | fields)).agents
    return fitted.max, fitted.concurrency


@pytest.mark.parametrize(
    ("cores", "expected"), [(1, (2, 256)), (4, (4, 128)), (64, (8, 64)), (None, (8, 64))]
)
def test_the_same_calls_are_in_flight_on_any_machine(monkeypatch, cores, expected):
    assert agents(monkeypatch, cores) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"agents": {"max": 8}},
        {"agents": {"concurrency": 64}},
        {"workers": [{"name": "code", "handler": "handlers:work"}]},
        {"workers": [PROMPT | {"concurrency": 4}]},
        {"topology": "hierarchical"},
    ],
)
def test_a_choice_and_work_that_needs_processes_are_left_alone(monkeypatch, fields):
    assert agents(monkeypatch, 2, **fields) == (8, 64)
