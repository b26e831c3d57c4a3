from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarmrun.errors import InputError
from tests.support.inputs import read, save

MODELS = {
    "models": [{"name": name, "model": "m", "baseURL": "http://127.0.0.1:1"} for name in ("small", "large")],
    "budget": {"tokens": 1000},
    "workers": [{"name": "first", "prompt": "{{ id }}"}, {"name": "second", "prompt": "{{ by }}"}],
}
FIELDS = {
    "areaField": "area",
    "priorityField": "priority",
    "workerField": "by",
    "modelField": "model",
    "ttlMsField": "ttl",
    "maxTokensPerExecutionField": "cap",
}


def settings(task):
    return task.problem or (task.area, task.priority, task.worker, task.model, task.ttl_ms, task.max_tokens)


def test_a_row_sets_its_task_only_through_the_fields_that_its_input_names(tmp_path):
    rows = "1,kettle,High,second,large,500,90.0\n2,,,,,,\n3,,hi,,,,\n4,,,,larg,,\n5,,,,,-1,\n"
    save(tmp_path, {"a.csv": "id,area,priority,by,model,ttl,cap\n" + rows})
    plain = ("", None, "first", None, None, None)
    assert {settings(task) for task in read(tmp_path, inputs=[{"uri": "a.csv"}], **MODELS)} == {plain}
    assert [settings(task) for task in read(tmp_path, inputs=[{"uri": "a.csv", **FIELDS}], **MODELS)] == [
        ("kettle", "high", "second", "large", 500, 90),
        plain,
        "a.csv, line 4: 'priority' (the priorityField) is 'hi': did you mean 'high'?",
        "a.csv, line 5: 'model' (the modelField) is 'larg': did you mean 'large'?",
        "a.csv, line 6: 'ttl' (the ttlMsField) is '-1': expected a whole number from 1 to 1,000,000,000,000",
    ]


def test_the_prompt_of_a_worker_that_a_row_names_is_checked_too():
    with pytest.raises(InputError, match="the prompt of worker 'second' names 'by', which no row has"):
        read(Path(), inputs=[{"items": [{"w": "second"}], "workerField": "w"}], **MODELS)


def test_a_row_with_a_url_is_in_its_hosts_area():
    items = [{"url": "https://Docs.example.org:8/a"}, {"url": "http://["}, {"url": 1}]
    assert [task.area for task in read(Path(), inputs=[{"items": items}])] == ["docs.example.org", "", ""]


def numbered(**spec):
    inputs = [{"items": [{"n": n} for n in range(start, start + 100)], "idField": "n"} for start in (0, 100)]
    return [int(task.id) for task in read(Path(), inputs=inputs, **spec)]


@given(st.sampled_from([None, 0.2, 1, 30, 500]), st.integers(1, 250))
def test_a_limit_gives_the_first_tasks_of_the_run_without_it(sample, limit):
    assert numbered(sample=sample, limit=limit) == numbered(sample=sample)[:limit]


def test_a_sample_is_drawn_from_all_inputs_and_is_the_same_in_every_release():
    assert numbered(sample=5) == [35, 40, 125, 169, 186]
    assert 80 < len(numbered(sample=0.5)) < 120
    with pytest.raises(InputError, match="picks no task"):
        numbered(sample=1e-9)


def test_a_limit_reads_no_further_than_the_checks_need(tmp_path):
    save(tmp_path, {"a.json": '[{"n": 1}, {"n": 2}, {"id": 3}, not JSON'})
    first = {"uri": "a.json", "idField": "id"}
    assert [task.id for task in read(tmp_path, inputs=[first], limit=1)] == ["a.json:1"]
    with pytest.raises(InputError, match=r"b\.csv: no such file"):
        read(tmp_path, inputs=[first, {"uri": "b.csv"}], limit=1)
