"""Task types, and how each is done."""

from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import AfterValidator, ConfigDict, Field, model_validator

from swarmrun.spec.base import Duration, JsonObject, Name, ObjectRef, SpecModel, cel, seconds
from swarmrun.spec.consensus import Consensus
from swarmrun.spec.expressions import ExpressionSource
from swarmrun.spec.fetching import PAGE_FIELD, Fetch
from swarmrun.spec.prompts import Prompt, as_text
from swarmrun.spec.schemas import check_schema

Priority = Literal["critical", "high", "normal", "low"]
OutputSchema = Annotated[JsonObject, AfterValidator(check_schema)]
TokenLimit = Annotated[int, Field(ge=1, le=1_000_000)]
HANDLER_PATTERN = r"^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$"
DEFAULT_TIMEOUT = 300.0

_ROW_AND_PAGE = "{{ payload }}\nTitle: {{ page.title }}\nText: {{ page.text }}"
_SOMETHING_TO_DO = "give instructions, a prompt or a handler"
_HANDLER_ALONE = "a handler has no prompt or examples; it calls models through ctx.ask"


class Example(SpecModel):
    """A worked example, shown to the model before each task."""

    input: JsonObject
    """A row, as the prompt expects it."""
    output: Any
    """The right answer."""


class Spawn(SpecModel):
    """Tasks that a worker's results create."""

    worker: Name | None = None
    """The worker of the new tasks. By default the same."""
    each: ExpressionSource | None = None
    """A list with an entry for each new task, such as result.questions or page.links. An entry that is not
    an object becomes the field idField, or text. Without it, only a handler's ctx.spawn creates tasks."""
    id_field: str | None = None
    """The field that tells tasks apart: one value is one task, inputs included. By default all fields."""
    area_field: str | None = None
    """The field that is a new task's area. By default the host of its url, or else its parent's area."""


class Worker(SpecModel):
    """A task type: a prompt for a model, or a Python function."""

    model_config = ConfigDict(
        json_schema_extra=cel(
            ("has(self.instructions) || has(self.prompt) || has(self.handler)", _SOMETHING_TO_DO),
            ("!has(self.handler) || !(has(self.prompt) || has(self.examples))", _HANDLER_ALONE),
        )
    )

    name: Name
    """The taskType of this worker's records."""
    model: Name | None = None
    """The model tier. By default the first."""
    instructions: str | None = None
    """The system prompt. It never holds task data."""
    prompt: str | None = None
    """The user turn, as a Jinja template over the row's fields; payload is the whole row. Each value is
    fenced as data, and an unknown field is an error. By default the whole row, as JSON."""
    fetch: Fetch | None = None
    """Fetches each task's URL first, and gives the prompt page.url, page.title, page.text and page.links.
    The default prompt then adds the title and text. For a handler, the settings of ctx.fetch."""
    examples: Annotated[list[Example], Field(max_length=100)] | None = None
    """Few-shot examples."""
    handler: Annotated[str, Field(pattern=HANDLER_PATTERN, max_length=256)] | None = None
    """A Python function (task, ctx) that returns JSON, as module:function. The module is beside the
    manifest when local, and in configMapRef or the image on a cluster."""
    config_map_ref: ObjectRef | None = None
    """On a cluster, the ConfigMap that holds the handler's module. Ignored when local."""
    output_schema: OutputSchema | None = None
    """A JSON Schema that each result must match. Without it a prompt's result is the reply's text."""
    max_output_tokens: TokenLimit = 4096
    """The limit on one reply, reasoning included. A cut-off reply fails its task."""
    repairs: Annotated[int, Field(ge=0, le=5)] = 1
    """How often a reply that breaks outputSchema is sent back to the model to be mended."""
    escalate_to: Name | None = None
    """A stronger tier, which is asked afresh when the replies still break outputSchema after the repairs."""
    max_tokens_per_execution: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """The cap on one attempt's prompts, output and repairs together. A row may set its own."""
    priority: Priority = "normal"
    """Tasks of a higher priority are claimed first."""
    concurrency: Annotated[int, Field(ge=1)] | None = None
    """The most tasks of this worker at once in one agent. By default agents.concurrency."""
    expected_duration: Duration | None = None
    """How long a task usually takes. It sets the default timeout."""
    timeout: Duration | None = None
    """The limit on one attempt, not counting waits for the budget or the server. By default twice
    expectedDuration, or else 5m."""
    retries: Annotated[int, Field(ge=0, le=100)] = 3
    """Further attempts after an error or a timeout."""
    backoff: Literal["exponential", "linear"] = "exponential"
    """How the wait before a retry grows."""
    retry_delay: Duration = "1s"
    """The wait before the first retry."""
    ttl_ms: Annotated[int, Field(ge=1)] | None = None
    """How long a task may wait unclaimed before it fails as Expired. By default for ever."""
    heat: ExpressionSource | None = None
    """What a result adds to its area's hotZone, such as result.sentiment == 'negative'. True counts as 1,
    and a list as its length."""
    spawn: list[Spawn] = Field(default_factory=list, max_length=16)
    """The tasks that results create."""
    swarm: Name | None = None
    """The child swarm that this worker belongs to. By default the run itself."""
    consensus: Consensus | None = None
    """Has several replicas answer each task, and agree on one result."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.consensus:
            self.consensus.check_against(self.output_schema, plain_text=not self.handler)
        if self.handler:
            if self.prompt is not None or self.examples is not None:
                raise ValueError(_HANDLER_ALONE)
            return self
        if self.instructions is None and self.prompt is None:
            raise ValueError(_SOMETHING_TO_DO)
        prompt = self.template()
        if not prompt.fields and not prompt.uses_whole_row:
            raise ValueError("prompt names no field, so each task would ask the same; add one as {{ field }}")
        for number, example in enumerate(self.examples or ()):
            try:
                prompt.render(example.input)
            except ValueError as error:
                raise ValueError(f"examples[{number}].input: {error}") from None
            if self.output_schema is not None:
                check_schema(self.output_schema, {f"examples[{number}].output": example.output})
        return self

    def template(self) -> Prompt:
        return Prompt(_ROW_AND_PAGE if self.prompt is None and self.url_field else self.prompt)

    @property
    def url_field(self) -> str | None:
        """The field whose page is fetched for the prompt."""
        return self.fetch.url_field if self.fetch and not self.handler else None

    def needed_fields(self) -> frozenset[str]:
        fields = self.template().fields
        return fields - {PAGE_FIELD} | {self.url_field} if self.url_field else fields

    def example_turns(self) -> list[tuple[str, str]]:
        """Each example as a user's turn and the reply to it."""
        prompt = self.template()

        def reply(output: Any) -> str:
            return as_text(output) if self.output_schema is None else msgspec.json.encode(output).decode()

        return [(prompt.render(each.input), reply(each.output)) for each in self.examples or ()]

    @property
    def timeout_seconds(self) -> float:
        if self.timeout:
            return seconds(self.timeout)
        return 2 * seconds(self.expected_duration) if self.expected_duration else DEFAULT_TIMEOUT
