"""The manifest as a whole."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from swarmrun.spec.approval import Approval
from swarmrun.spec.base import (
    KEYED_BY_NAME,
    CamelModel,
    Duration,
    Name,
    SpecModel,
    cel,
    repeated,
    suggest,
)
from swarmrun.spec.inputs import Input
from swarmrun.spec.models import Model
from swarmrun.spec.workers import OutputSchema, TokenLimit, Worker

GROUP, VERSION, KIND, PLURAL = "swarmrun.dev", "v1alpha1", "SwarmRun", "swarmruns"

_MIN_WITHIN_MAX = "min must not be above max"
_SOME_CAP = "give tokens, usd or both"
_BUDGET_NEEDED = "a run with models needs a budget, such as budget: {tokens: 1000000}"
_MODEL_NEEDED = "a prompt worker or a synthesis needs an entry in models"


class Agents(SpecModel):
    """The processes, or pods, that do the tasks. Their number follows the backlog."""

    model_config = ConfigDict(
        json_schema_extra=cel(("!has(self.min) || !has(self.max) || self.min <= self.max", _MIN_WITHIN_MAX))
    )

    min: Annotated[int, Field(ge=1, le=1000)] = 1
    """The fewest agents while the run lasts."""
    max: Annotated[int, Field(ge=1, le=1000)] = 8
    """The ceiling: the blackboard lets no more agents than this work at once."""
    concurrency: Annotated[int, Field(ge=1, le=4096)] = 64
    """Tasks in flight in each agent."""
    max_abandons: Annotated[int, Field(ge=1, le=100)] = 3
    """A task fails when this many agents have died holding it. Its last attempt runs alone."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(_MIN_WITHIN_MAX)
        return self


class Budget(SpecModel):
    """The cap on what all calls together may spend."""

    model_config = ConfigDict(json_schema_extra=cel(("has(self.tokens) || has(self.usd)", _SOME_CAP)))

    # The upper bounds keep every sum exact in Lua's floating point.
    tokens: Annotated[int, Field(ge=1, le=10**15)] | None = None
    """Prompt and output tokens."""
    usd: Annotated[float, Field(gt=0, le=10**6)] | None = None
    """US dollars, at the models' prices."""

    @model_validator(mode="after")
    def _some_cap(self) -> Self:
        if self.tokens is None and self.usd is None:
            raise ValueError(_SOME_CAP)
        return self


class Termination(SpecModel):
    """When to stop before every task is done."""

    deadline: Duration | None = None
    """The limit on running time, added up over resumptions."""
    startup_deadline: Duration = "10m"
    """How long a run may take to start, and to get a first answer from its model server, before it fails."""


class Synthesis(SpecModel):
    """One text that a model writes from all the results."""

    instructions: str
    """What to write."""
    model: Name | None = None
    """The model tier. By default the first."""
    fields: list[str] | None = None
    """The input fields shown beside each result. By default those that the worker's prompt uses, where
    they are under 1,000 characters."""
    output_schema: OutputSchema | None = None
    """A JSON Schema for the synthesis. Without it the synthesis is text."""
    max_output_tokens: TokenLimit | None = None
    """The limit on each reply. By default 4096, or a tenth of a smaller token budget."""
    max_input_bytes: Annotated[int, Field(ge=500, le=4_000_000)] = 48_000
    """How much one call reads. More results than this are summarised in parts, and the parts merged."""


class Output(SpecModel):
    """Where a cluster run keeps its output. A local run uses the folder given by --output."""

    size: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)?[KMGT]i?$", max_length=16)] = "10Gi"
    """The size of the output volume."""
    storage_class_name: str | None = None
    """The storage class of the run's volumes. By default the cluster's."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """Whether the output volume outlives the SwarmRun."""


class Spec(SpecModel):
    """What to run."""

    model_config = ConfigDict(
        json_schema_extra=cel(
            ("!has(self.models) || size(self.models) == 0 || has(self.budget)", _BUDGET_NEEDED),
            (
                "(has(self.models) && size(self.models) > 0)"
                " || (!has(self.synthesis) && self.workers.all(w, has(w.handler)))",
                _MODEL_NEEDED,
            ),
            (
                "self.workers.all(w, !has(w.model)"
                " || (has(self.models) && self.models.exists(m, m.name == w.model)))",
                "each worker's model must be the name of an entry in models",
            ),
            (
                "self.inputs.all(i, !has(i.worker) || self.workers.exists(w, w.name == i.worker))",
                "each input's worker must be the name of an entry in workers",
            ),
            (
                "!has(self.synthesis) || !has(self.synthesis.model)"
                " || (has(self.models) && self.models.exists(m, m.name == self.synthesis.model))",
                "synthesis.model must be the name of an entry in models",
            ),
        )
    )

    inputs: list[Input] = Field(min_length=1, max_length=100)
    """Where the tasks come from."""
    models: list[Model] = Field(default_factory=list, max_length=32, json_schema_extra=KEYED_BY_NAME)
    """The model tiers."""
    workers: list[Worker] = Field(min_length=1, max_length=64, json_schema_extra=KEYED_BY_NAME)
    """The task types."""
    agents: Agents = Field(default_factory=Agents)
    """The size of the swarm."""
    budget: Budget | None = None
    """The cap on spending. Required where any model is used."""
    termination: Termination = Field(default_factory=Termination)
    """When to stop early."""
    synthesis: Synthesis | None = None
    """A summary of all results, by a model. Computed totals come regardless."""
    approval: Approval = Field(default_factory=Approval)
    """A review before the output is published."""
    output: Output = Field(default_factory=Output)
    """Where the output is kept."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        tiers, workers = [model.name for model in self.models], [worker.name for worker in self.workers]
        for field, names in (("models", tiers), ("workers", workers)):
            if twice := repeated(names):
                raise ValueError(f"{field} has two entries named {twice[0]!r}; rename one")
        if tiers and not self.budget:
            raise ValueError(_BUDGET_NEEDED)
        if not tiers and (self.synthesis or not all(worker.handler for worker in self.workers)):
            raise ValueError(_MODEL_NEEDED)
        references = [
            *((f"inputs[{n}].worker", each.worker, workers) for n, each in enumerate(self.inputs)),
            *((f"workers[{n}].model", each.model, tiers) for n, each in enumerate(self.workers)),
            ("synthesis.model", self.synthesis.model if self.synthesis else None, tiers),
        ]
        for path, name, choices in references:
            if name is not None and name not in choices:
                raise ValueError(f"{path} names {name!r}, which does not exist: {suggest(name, choices)}")
        return self

    def tier(self, name: str | None) -> Model:
        return next(model for model in self.models if name in (None, model.name))

    def worker(self, name: str | None) -> Worker:
        return next(worker for worker in self.workers if name in (None, worker.name))


class Metadata(CamelModel):
    # Short enough to leave room for the suffixes of the objects that are named after it.
    name: Annotated[str, Field(pattern=r"^[a-z]([-a-z0-9]*[a-z0-9])?$", max_length=40)]


class SwarmRun(SpecModel):
    """A swarm of LLM agents working through a body of tasks."""

    api_version: Literal["swarmrun.dev/v1alpha1"]
    kind: Literal["SwarmRun"]
    metadata: Metadata
    spec: Spec
