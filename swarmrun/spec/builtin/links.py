"""The built-in workers' defaults that depend on a manifest's other workers, which are not yet validated."""

from typing import Any

from swarmrun.spec.base import JsonObject


def named(builtin: str | None, workers: list[JsonObject]) -> list[Any]:
    return [each.get("name") for each in workers if builtin and each.get("builtin") == builtin]


def consolidate(worker: JsonObject, workers: list[JsonObject]) -> JsonObject:
    """It also waits for the workers that read the facts, since a fact that they use is important."""
    learners = named("ultralearn", workers)
    waits = [(each.get("name"), each["after"]) for each in workers if type(each.get("after")) is list]
    readers = [
        reader
        for reader, awaited in waits
        if any(each in learners for each in awaited) and worker.get("name") not in (reader, *awaited)
    ]
    return {"after": learners + readers}


def predict(worker: JsonObject, workers: list[JsonObject]) -> JsonObject:
    preloaders = named("preload", workers)
    return {"spawn": [{"worker": each, "each": "result.next", "idField": "id"} for each in preloaders]}


def preload(worker: JsonObject, workers: list[JsonObject]) -> JsonObject:
    """It goes by the rules of those that it fetches for."""
    rules = (each["fetch"] for each in workers if type(each.get("fetch")) is dict)
    return {"fetch": next((each | {"urlField": "url"} for each in rules), None)}
