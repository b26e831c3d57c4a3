"""The `options` of the built-in workers that have any."""

from typing import Annotated

from pydantic import Field

from swarmrun.spec.base import Duration, Name, SpecModel

CommandLine = Annotated[list[str], Field(min_length=1, max_length=1000)]


class NoOptions(SpecModel):
    pass


class Command(SpecModel):
    name: Name
    run: CommandLine
    """A program and its arguments. No shell reads them."""
    baseline: CommandLine | Duration | None = None
    """Another command, which is timed in turns with this one, or a time."""


class BenchmarkOptions(SpecModel):
    commands: list[Command] = Field(min_length=1, max_length=1000)
    runs: Annotated[int, Field(ge=3, le=10_000)] = 7
    warmups: Annotated[int, Field(ge=0, le=1000)] = 1
    env: dict[str, str] = Field(default_factory=dict)


class ConsolidateOptions(SpecModel):
    max_bytes: Annotated[int, Field(ge=1000, le=30 * 2**20)] = 2**20
    decay: Annotated[float, Field(ge=0, le=1)] = 0.9
    """The share of its importance that a fact carries from one run into the next."""


class PredictOptions(SpecModel):
    ahead: Annotated[int, Field(ge=1, le=500)] = 16
