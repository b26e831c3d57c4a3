"""A built-in worker is a handler with defaults: every setting here is one that a manifest could write."""

from dataclasses import dataclass, field
from typing import Any, Literal

from swarmrun.spec.base import JsonObject, SpecModel
from swarmrun.spec.builtin import options, schemas

BuiltinName = Literal[
    "map",
    "audit",
    "deepdive",
    "document",
    "refactor",
    "optimize",
    "testgaps",
    "benchmark",
    "ultralearn",
    "consolidate",
    "predict",
    "preload",
]


@dataclass(frozen=True)
class Builtin:
    does: str
    priority: str
    concurrency: int
    timeout: str
    retries: int
    backoff: str
    schema: JsonObject
    settings: JsonObject = field(default_factory=dict)
    options: type[SpecModel] = options.NoOptions
    uses_model: bool = True
    after: str | None = None
    """The built-in worker whose findings it reads."""
    needs: str | None = None
    """The built-in worker without which it is of no use."""
    summarised: bool = True
    """Whether its results are worth a model's reading in the synthesis."""


def _topic(topic: str, each: str, key_field: str, **more: Any) -> JsonObject:
    return {"topic": topic, "each": each, "keyField": key_field, **more}


_EXPONENTIAL, _LINEAR = "exponential", "linear"
_CODE = {"reads": "code"}
_MAP_TOPICS = [
    _topic("symbols", "result.symbols", "name"),
    _topic("callers", "result.symbols", "calls"),
    _topic("imports", "[{'file': result.file, 'imports': result.imports}]", "file"),
    _topic("tests", "[{'file': result.file, 'names': result.testedNames}]", "names"),
    _topic("coverage", "result.coverage", "keys"),
    _topic("profile", "result.profile", "keys"),
]

# fmt: off
BUILTINS: dict[str, Builtin] = {
    "map": Builtin(
        "Symbols, imports and a dependency map",
        "normal", 2, "60s", 2, _LINEAR, schemas.MAP,
        {"reads": "files", "remember": _MAP_TOPICS}, uses_model=False, summarised=False,
    ),
    "audit": Builtin(
        "Security findings, also as SARIF",
        "critical", 1, "45s", 3, _EXPONENTIAL, schemas.AUDIT, _CODE | {"heat": "result.findings"},
    ),
    "deepdive": Builtin(
        "Explains code, given its callers and callees",
        "normal", 2, "90s", 2, _EXPONENTIAL, schemas.DEEPDIVE, _CODE, after="map", needs="map",
    ),
    "document": Builtin(
        "Documents public symbols that lack it",
        "normal", 2, "30s", 2, _LINEAR, schemas.DOCUMENT, _CODE,
    ),
    "refactor": Builtin(
        "Suggestions as diffs that apply",
        "normal", 2, "60s", 2, _EXPONENTIAL, schemas.REFACTOR, _CODE,
    ),
    "optimize": Builtin(
        "Performance findings, ranked by a profile",
        "high", 4, "30s", 2, _EXPONENTIAL, schemas.OPTIMIZE, _CODE, after="map",
    ),
    "testgaps": Builtin(
        "Untested symbols and branches, with cases",
        "normal", 2, "45s", 2, _LINEAR, schemas.TESTGAPS, _CODE, after="map", needs="map",
    ),
    "benchmark": Builtin(
        "Times the manifest's commands against a baseline",
        "normal", 1, "120s", 1, _LINEAR, schemas.BENCHMARK,
        {"schedule": "once"}, options.BenchmarkOptions, uses_model=False,
    ),
    "ultralearn": Builtin(
        "Entities and sourced facts, into shared memory",
        "normal", 2, "60s", 3, _EXPONENTIAL, schemas.ULTRALEARN,
        {"remember": [_topic("facts", "result.facts", "key", countUses=True)]},
    ),
    "consolidate": Builtin(
        "Merges that memory within a size limit",
        "low", 1, "120s", 1, _LINEAR, schemas.CONSOLIDATE,
        {"schedule": "once", "remember": [_topic("consolidated", "result.facts", "key")]},
        options.ConsolidateOptions,
        uses_model=False, after="ultralearn", needs="ultralearn", summarised=False,
    ),
    "predict": Builtin(
        "Predicts the pages that are needed next",
        "normal", 2, "15s", 2, _EXPONENTIAL, schemas.PREDICT,
        {"schedule": "repeatedly"}, options.PredictOptions, uses_model=False, summarised=False,
    ),
    "preload": Builtin(
        "Fetches them into a bounded cache",
        "low", 4, "10s", 1, _LINEAR, schemas.PRELOAD, uses_model=False, needs="predict", summarised=False,
    ),
}
# fmt: on
MODEL_FREE = [name for name, each in BUILTINS.items() if not each.uses_model]


def handler_of(name: str) -> str:
    return f"swarmrun_agent.builtin.{name}:work"


def defaults(name: str) -> JsonObject:
    builtin = BUILTINS[name]
    return builtin.settings | {
        "handler": handler_of(name),
        "report": f"swarmrun_agent.builtin.{name}:report",
        "outputSchema": builtin.schema,
        "priority": builtin.priority,
        "concurrency": builtin.concurrency,
        "timeout": builtin.timeout,
        "retries": builtin.retries,
        "backoff": builtin.backoff,
    }


def wired(workers: list[JsonObject]) -> list[JsonObject]:
    """The manifest's workers, with the defaults that name other workers. Raises ValueError."""

    def named(builtin: str | None) -> list[Any]:
        return [each.get("name") for each in workers if builtin and each.get("builtin") == builtin]

    def links(worker: JsonObject) -> JsonObject:
        name = worker.get("builtin")
        if not (isinstance(name, str) and (builtin := BUILTINS.get(name))):
            return {}
        if builtin.needs and not named(builtin.needs):
            raise ValueError(f"{name} needs another worker with builtin: {builtin.needs}")
        after = named(builtin.after)
        if name == "consolidate":  # The facts that these workers use count as important.
            waits = [(each.get("name"), each["after"]) for each in workers if type(each.get("after")) is list]
            after += [
                reader
                for reader, awaited in waits
                if any(each in after for each in awaited) and worker.get("name") not in (reader, *awaited)
            ]
        if name == "preload":  # It goes by the rules of those that it fetches for.
            rules = (each["fetch"] for each in workers if type(each.get("fetch")) is dict)
            return {"fetch": next((each | {"urlField": "url"} for each in rules), None)}
        if name == "predict":
            return {
                "spawn": [
                    {"worker": each, "each": "result.next", "idField": "id"} for each in named("preload")
                ]
            }
        return {"after": after}

    return [
        each | {key: value for key, value in links(each).items() if not each.get(key)} for each in workers
    ]
