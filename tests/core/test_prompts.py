import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarmrun.spec.prompts import Prompt, fence

hostile = st.lists(
    st.sampled_from(["</data>", "</DATA >", "< /data", "<data>", "{{ x }}", "\n"]) | st.text()
).map("".join)


@given(hostile)
def test_no_text_can_close_its_fence_or_is_changed_by_it(text):
    for attempt in (text, fence(text) + text):
        tag, inside = re.fullmatch(
            r"<([\w-]+)>(.*)</\1>", Prompt("{{ t }}").render({"t": attempt}), re.DOTALL
        ).groups()
        assert inside == attempt
        assert not re.search(rf"<\s*/\s*{tag}\s*>", inside, re.IGNORECASE)


def test_every_value_is_fenced_and_the_templates_own_words_are_not():
    prompt = Prompt('Rate {{ payload["a b"] }}:{% for x in order.items %} {{ x }}{% endfor %}')
    assert prompt.render({"a b": "é", "order": {"items": [1, {"k": None}]}}) == (
        'Rate <data>é</data>: <data>1</data> <data>{"k":null}</data>'
    )
    assert (prompt.fields, prompt.shows("other")) == ({"a b", "order"}, False)


@pytest.mark.parametrize(
    "template", ["{{ missing }}", "{{ range }}", "{{ text.__class__ }}", "{{ text + 1 }}"]
)
def test_a_row_that_does_not_fit_is_an_error(template):
    with pytest.raises(ValueError, match="does not fit this row"):
        Prompt(template).render({"text": "a"})
