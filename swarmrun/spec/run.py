"""The manifest as a whole."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from swarmrun.common.urls import BUCKET_PREFIXES
from swarmrun.spec.approval import Approval
from swarmrun.spec.base import KEYED_BY_NAME, CamelModel, ObjectRef, SpecModel, cel
from swarmrun.spec.builtin_workers import BUILTINS, all_builtins, with_links
from swarmrun.spec.expected import paths_read_by
from swarmrun.spec.fetching import PageCache
from swarmrun.spec.inputs import Input, Sample
from swarmrun.spec.models import Model
from swarmrun.spec.pods import Pods, RedisChoice
from swarmrun.spec.references import check_references
from swarmrun.spec.reuse import Reuse
from swarmrun.spec.swarming import ChildSwarm, Queen, Referee, Spawning, Stigmergy, Strategy, Topology
from swarmrun.spec.synthesis import Synthesis
from swarmrun.spec.termination import Termination
from swarmrun.spec.tools import ToolEntry
from swarmrun.spec.workers import Worker

GROUP, VERSION, KIND, PLURAL = "swarmrun.dev", "v1alpha1", "SwarmRun", "swarmruns"
RUN_NAME_PATTERN = r"^[a-z]([-a-z0-9]*[a-z0-9])?$"

_MIN_WITHIN_MAX = "min must not be above max"
_SOME_CAP = "give tokens, usd or both"
_BUDGET_NEEDED = "a run with models needs a budget, such as budget: {tokens: 1000000}"
_MODEL_NEEDED = "a prompt worker, a synthesis, a referee or an objective needs an entry in models"
_SOME_WORK = "give inputs, an objective, or open: true"
_DRIFT_NEEDS_REVIEWS = "the adaptive topology measures drift, so it needs an objective or a referee"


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


def _storable(uri: str) -> str:
    if "://" in uri and not uri.startswith(BUCKET_PREFIXES):
        raise ValueError("give a path, or an address that starts with s3://, gs:// or az://")
    return uri


class Output(SpecModel):
    """Where the output is kept: by default on a volume, or when local, in the folder given by --output."""

    uri: Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_storable)] | None = None
    """A folder in an object store (s3://, gs://, az://). Or a path, relative to the manifest, which a
    cluster ignores. --output overrides either."""
    credentials_secret_ref: ObjectRef | None = None
    """On a cluster, the Secret with the object store's credentials, as for an input. Ignored when local."""
    size: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)?[KMGT]i?$", max_length=16)] = "10Gi"
    """The size of the output volume."""
    storage_class_name: str | None = None
    """The storage class of the run's volumes. By default the cluster's."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """Whether the output volume outlives the SwarmRun."""


def _add_spec_rules(schema: dict[str, Any]) -> None:
    """Adds the API server's checks. They name built-in workers, so they are built only for the CRD."""
    builtins = all_builtins()
    model_free = [name for name, each in builtins.items() if not each.uses_model]
    needs_no_input = " || ".join(
        f"(has(w.builtin) && w.builtin == '{name}')"
        for name, each in builtins.items()
        if each.defaults.get("schedule") == "once" and not each.needs
    )
    schema |= cel(
        ("!has(self.models) || size(self.models) == 0 || has(self.budget)", _BUDGET_NEEDED),
        (
            "(has(self.inputs) && size(self.inputs) > 0) || has(self.objective) || self.open"
            f" || self.workers.exists(w, has(w.schedule) || {needs_no_input})",
            _SOME_WORK,
        ),
        ("self.topology != 'adaptive' || has(self.objective) || has(self.referee)", _DRIFT_NEEDS_REVIEWS),
        (
            "(has(self.models) && size(self.models) > 0)"
            " || (!has(self.synthesis)"
            f" && self.workers.all(w, has(w.builtin) ? w.builtin in {model_free} : has(w.handler)))",
            _MODEL_NEEDED,
        ),
        (
            "self.workers.all(w, !has(w.model)"
            " || (has(self.models) && self.models.exists(m, m.name == w.model)))",
            "each worker's model must be the name of an entry in models",
        ),
        (
            "!has(self.inputs)"
            " || self.inputs.all(i, !has(i.worker) || self.workers.exists(w, w.name == i.worker))",
            "each input's worker must be the name of an entry in workers",
        ),
        (
            "!has(self.synthesis) || !has(self.synthesis.model)"
            " || (has(self.models) && self.models.exists(m, m.name == self.synthesis.model))",
            "synthesis.model must be the name of an entry in models",
        ),
    )


class Spec(SpecModel):
    """What to run."""

    model_config = ConfigDict(json_schema_extra=_add_spec_rules)

    inputs: list[Input] = Field(default_factory=list, max_length=100)
    """Where the tasks come from."""
    sample: Sample | None = None
    """Run a random part of the tasks, the same each time: this many, or below 1, this share."""
    limit: Annotated[int, Field(ge=1, le=10**15)] | None = None
    """Run only the first tasks, of the sample if there is one. Raise it to go on with the same run."""
    models: list[Model] = Field(default_factory=list, max_length=32, json_schema_extra=KEYED_BY_NAME)
    """The model tiers."""
    workers: list[Worker] = Field(min_length=1, max_length=64, json_schema_extra=KEYED_BY_NAME)
    """The task types."""
    tools: list[ToolEntry] = Field(default_factory=list, max_length=64, json_schema_extra=KEYED_BY_NAME)
    """The tools that workers may list."""
    agents: Agents = Field(default_factory=Agents)
    """The size of the swarm. If it is left out of a local run that only waits for models, 512 tasks in flight
    are spread over one agent for each core, from two to eight."""
    budget: Budget | None = None
    """The cap on spending. Required where any model is used."""
    termination: Termination = Field(default_factory=Termination)
    """When to stop early."""
    synthesis: Synthesis | None = None
    """A summary of all results, by a model. Computed totals come regardless."""
    reuse: Reuse | None = None
    approval: Approval = Field(default_factory=Approval)
    """A review before the output is published."""
    objective: Annotated[str, Field(min_length=1)] | None = None
    """What the run is for. Without inputs, the queen breaks it into tasks. It is the default synthesis."""
    open: bool = False
    """Keeps the run going for tasks that the Python client dispatches, until the client closes it."""
    topology: Topology = "mesh"
    """Who chooses an agent's work: itself, the queen, or the queen its group's areas. adaptive switches."""
    strategy: Strategy = "balanced"
    """balanced agents take any worker's tasks. specialized ones take one worker's, in equal shares of the
    ceiling, and adaptive ones in shares that follow the backlog."""
    queen: Queen = Field(default_factory=Queen)
    stigmergy: Stigmergy | None = None
    """Steers claims towards hot areas. On by default where a worker has heat or the tool mark; {} turns it
    on for ctx.mark."""
    spawning: Spawning = Field(default_factory=Spawning)
    swarms: list[ChildSwarm] = Field(default_factory=list, max_length=16, json_schema_extra=KEYED_BY_NAME)
    """The child swarms."""
    referee: Referee | None = None
    page_cache: PageCache | None = None
    output: Output = Field(default_factory=Output)
    """Where the output is kept."""
    suspend: bool = False
    """Let the tasks in flight finish, and stop. Unset it to go on. A local run does not start."""
    revision: Annotated[int, Field(ge=1, le=10**9)] = 1
    """Raise it to start afresh, with a new budget and any change of spec. The earlier output stays."""
    on_change: Literal["Update"] | None = None
    """Update takes any edit as a new revision of the same output, and pays only for what changed, as
    `swarmrun run --update` does. Without it, an edit that would mix answers is refused."""
    ttl_seconds_after_finished: Annotated[int, Field(ge=0, le=10**9)] = 0
    """On a cluster, how long an ended run keeps its configuration and Redis's volume for inspection. Its
    pods and credentials go at once, and the SwarmRun and its output stay."""
    priority: Annotated[int, Field(ge=-(10**9), le=10**9)] | None = None
    """On a cluster, its place in the namespace's queue: higher goes first, then older. By default 0."""
    pods: Pods = Field(default_factory=Pods)
    """On a cluster, the image, resources and placement of the run's pods. Ignored when local."""
    redis: RedisChoice | None = None
    """On a cluster, a shared Redis in place of one of the run's own. Ignored when local."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.models and not self.budget:
            raise ValueError(_BUDGET_NEEDED)
        has_reviewer = self.referee or self.objective
        prompted = has_reviewer or self.syntheses or any(worker.needs_model for worker in self.workers)
        if prompted and not self.models:
            raise ValueError(_MODEL_NEEDED)
        if not (
            self.has_input_tasks
            or self.objective
            or self.open
            or any(w.schedule == "once" for w in self.workers)
        ):
            raise ValueError(_SOME_WORK)
        if self.topology == "adaptive" and not has_reviewer:
            raise ValueError(_DRIFT_NEEDS_REVIEWS)
        if self.termination.quality and not self.termination.quality.score and not self.referee:
            raise ValueError("termination.quality needs a score, or a referee")
        check_references(self)
        if self.objective and not self.has_input_tasks and not self.plannable_workers:
            raise ValueError(
                "the queen's tasks have the fields task and objective; use {{ task }} in a prompt"
            )
        return self

    @model_validator(mode="before")
    @classmethod
    def _answer_the_objective(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("objective") and not given.get("synthesis"):
            return given | {"synthesis": {"instructions": f"Meet this objective: {given['objective']}"}}
        return given

    @field_validator("workers", mode="before")
    @classmethod
    def _link_builtins(cls, given: Any) -> Any:
        well_formed = type(given) is list and all(type(each) is dict for each in given)
        return with_links(given) if well_formed else given

    @property
    def background(self) -> set[str]:
        """The names of the workers that run repeatedly, and of the workers that they spawn tasks for."""
        repeated = [each for each in self.workers if each.schedule == "repeatedly"]
        return {
            name for each in repeated for name in (each.name, *(rule.worker for rule in each.spawn)) if name
        }

    @property
    def cache(self) -> PageCache | None:
        """The settings of the page cache, if the manifest asks for one or a built-in worker needs one."""
        needed = any(each.builtin and BUILTINS[each.builtin].uses_page_cache for each in self.workers)
        return self.page_cache or (PageCache() if needed else None)

    @property
    def label_paths(self) -> list[tuple[str, ...]]:
        """The rows' fields that any worker's `expected` reads, and that therefore no model may see."""
        sources = (source for worker in self.workers for source in (worker.expected or {}).values())
        return sorted({path for source in sources for path in paths_read_by(source)})

    @property
    def longest_timeout(self) -> float:
        return max(worker.timeout_seconds for worker in self.workers)

    @property
    def has_input_tasks(self) -> bool:
        return any(not each.reference for each in self.inputs)

    def fed_by(self, source: Input) -> list[Worker]:
        """The workers that get a task for each of this input's rows."""
        if source.reference:
            return []
        return [*map(self.worker, source.workers)] if source.workers else [self.worker(source.worker)]

    def awaited(self, worker: Worker) -> set[str]:
        """The workers in its `after` and, in turn, all workers that they wait for or get tasks from."""
        found, new = set[str](), set(worker.after)
        while new:
            found |= new
            new = {name for each in map(self.worker, found) for name in (*each.after, *self.feeding(each))}
            new -= found
        return found

    def feeding(self, worker: Worker) -> set[str]:
        """The workers whose results lead to its tasks, through any number of `from` and `spawn`."""
        found, new = set[str](), {worker.name}
        while new:
            spawners = {each.name for each in self.workers if any(rule.worker in new for rule in each.spawn)}
            new = (spawners | {each.source for each in map(self.worker, new) if each.source}) - found
            found |= new
        return found

    @property
    def markers(self) -> Stigmergy | None:
        """The settings of stigmergy, if anything leaves markers."""
        marked = any(worker.heat or "mark" in worker.tools for worker in self.workers)
        return self.stigmergy or (Stigmergy() if marked else None)

    @property
    def steered(self) -> bool:
        """Whether a task's area affects when it is claimed, and by which agent."""
        return bool(self.markers) or self.topology in ("hierarchical-mesh", "adaptive")

    @property
    def reviewed(self) -> bool:
        """Whether the referee or the queen scores results."""
        return bool(self.referee or (self.objective and self.topology != "mesh"))

    @property
    def syntheses(self) -> dict[str | None, Synthesis]:
        """Each synthesis by the name of its child swarm. The run's own synthesis has the key None."""
        found = {None: self.synthesis} | {swarm.name: swarm.synthesis for swarm in self.swarms}
        return {name: synthesis for name, synthesis in found.items() if synthesis}

    @property
    def plannable_workers(self) -> list[Worker]:
        """The workers that the queen can plan tasks for, since they need no other fields than hers."""
        fits = {"task", "objective"}
        return [
            each
            for each in self.workers
            if not (each.swarm or each.builtin or each.is_stage) and each.needed_fields() <= fits
        ]

    def tool(self, name: str) -> ToolEntry:
        return next((each for each in self.tools if each.name == name), None) or ToolEntry(name=name)

    def tier(self, name: str | None) -> Model:
        return next(model for model in self.models if name in (None, model.name))

    def with_fallbacks(self, name: str | None) -> list[Model]:
        """The tier followed by its fallbacks, in the order in which they are tried."""
        chain = [self.tier(name)]
        while chain[-1].fallback and (following := self.tier(chain[-1].fallback)) not in chain:
            chain.append(following)
        return chain

    def worker(self, name: str | None) -> Worker:
        return next(worker for worker in self.workers if name in (None, worker.name))


class Metadata(CamelModel):
    """The run's name, and its Kubernetes labels and annotations."""

    # The limit leaves room for the suffixes of the Kubernetes objects that are named after the run.
    name: Annotated[str, Field(pattern=RUN_NAME_PATTERN, max_length=40)]
    namespace: str | None = Field(None, exclude=True)
    """Where `swarmrun submit` puts the run, unless it is given another."""
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class SwarmRun(SpecModel):
    """A swarm of LLM agents working through a body of tasks."""

    api_version: Literal["swarmrun.dev/v1alpha1"]
    kind: Literal["SwarmRun"]
    metadata: Metadata
    spec: Spec
