import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from swarmrun.spec.schemas import Schema
from swarmrun_agent.calls.replies import parse_result, without_reasoning

SCHEMA = Schema({"type": "object", "required": ["a"]})
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["```", "}", "</think>"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
WRAPPINGS = ["%s", "```json\n%s\n```", "Here [1] it is: %s. Bye {", '<think>{"a": "no"}</think>\n%s']


@given(values, st.sampled_from(WRAPPINGS))
@example(["```", "```"], WRAPPINGS[2])
def test_the_answer_is_found_however_it_is_wrapped(value, wrapping):
    assert parse_result(without_reasoning(wrapping % json.dumps({"a": value})), SCHEMA) == {"a": value}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("No idea.", "no JSON"),
        ('{"b": 1}', '"a" is a required property'),
        ('Either {"a": 1} or {"a": 2}', "several different answers"),
        ('{"outer": {"a": 1}, broken', "no JSON"),
        ('So: {"a": NaN}', "no JSON"),
        ("[" * 100_000, "no JSON"),
    ],
    ids=range(6),
)
def test_a_doubtful_reply_is_not_an_answer(text, problem):
    with pytest.raises(ValueError, match=problem):
        parse_result(text, SCHEMA)
