import pytest

from swarmrun.prompts.choices import choices_in
from swarmrun.prompts.schema_references import ref_target
from swarmrun.spec.expected import schema_at

LABEL = {"enum": ["good", "bad"]}


@pytest.mark.parametrize("place", ["$defs", "definitions"])
def test_a_field_is_understood_through_its_reference(place):
    schema = {place: {"Label": LABEL}, "properties": {"label": {"$ref": f"#/{place}/Label"}}}
    assert choices_in(schema) == {"label": ["good", "bad"]}
    assert schema_at(schema, ("label",)) == LABEL


@pytest.mark.parametrize("reference", ["", "#/$defs/Other", "#/$defs/Label/enum", "other.json#/$defs/Label"])
def test_a_reference_that_leads_to_no_object_has_no_target(reference):
    assert ref_target({"$ref": reference}, {"$defs": {"Label": LABEL}}) is None
