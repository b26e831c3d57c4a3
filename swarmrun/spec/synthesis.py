"""A text that a model writes from many results."""

from typing import Annotated

from pydantic import Field

from swarmrun.spec.base import Name, SpecModel
from swarmrun.spec.workers import OutputSchema, TokenLimit


class Synthesis(SpecModel):
    """One text that a model writes from all the results."""

    instructions: str
    """What to write."""
    model: Name | None = None
    """The model tier. By default the first."""
    fields: list[str] | None = None
    """The input fields shown beside each result. By default those that the worker's prompt uses, where
    they are under 1,000 characters."""
    citations: bool = False
    """Has the text cite pages by address. An address that is not of a page that was read is removed."""
    output_schema: OutputSchema | None = None
    """A JSON Schema for the synthesis. Without it the synthesis is text."""
    max_output_tokens: TokenLimit | None = None
    """The limit on each reply. By default 4096, or a tenth of a smaller token budget."""
    max_input_bytes: Annotated[int, Field(ge=500, le=4_000_000)] = 48_000
    """How much one call reads. More results than this are summarised in parts, and the parts merged."""
