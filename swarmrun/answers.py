"""All that decides a worker's answer, so that neither resuming nor reuse ever serves a stale one."""

import hashlib
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import msgspec

from swarmrun.launch import RunConfig
from swarmrun.spec import Spec, Worker
from swarmrun.spec.edits import WORKER_LOGISTICS
from swarmrun.spec.fetching import Fetch


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def model_identity(spec: Spec, tier: str | None) -> list[Any]:
    return [[model.provider, model.model, model.params] for model in spec.with_fallbacks(tier)]


def referee_identity(spec: Spec) -> list[Any]:
    """What decides which results are corrected, and how. The queen reviews against the objective."""
    if not (referee := spec.referee):
        return [spec.objective, model_identity(spec, spec.queen.model) if spec.objective else None]
    corrector = referee.correction_model and model_identity(spec, referee.correction_model)
    judge = model_identity(spec, referee.model)
    return [spec.objective, judge, referee.instructions, referee.pass_score, corrector]


def worker_settings(worker: Worker) -> dict[str, Any]:
    # Without the defaults, a field that a later release adds leaves the fingerprint as it is.
    settings = worker.model_dump(mode="json", exclude=WORKER_LOGISTICS, exclude_defaults=True)
    if worker.output_schema:  # As the model reads it: reasons before a label give other labels than after.
        settings["outputSchema"] = msgspec.json.encode(worker.output_schema).decode()
    # A handler has ctx.url from the default field with or without these settings.
    if worker.fetch and (worker.url_field or worker.fetch.url_field != Fetch().url_field):
        settings["fetch"] = worker.fetch.url_field
    if worker.consensus:
        settings["consensus"] = worker.consensus.model_dump(exclude=WORKER_LOGISTICS, exclude_defaults=True)
    return settings


def worker_means(worker: Worker, config: RunConfig) -> list[Any]:
    """The models, and the code, that a worker answers with."""
    spec = config.spec
    if not worker.handler:
        names = [worker.model, *(worker.consensus.tiers if worker.consensus else ())]
        return [model_identity(spec, name) for name in (*names, *filter(None, [worker.escalate_to]))]
    tiers = {model.name: model_identity(spec, model.name) for model in spec.models}
    default_tier = spec.tier(worker.model).name if tiers else None
    return [tiers, default_tier, _handler_source(worker.handler, [*config.handler_path, *sys.path])]


def _handler_source(handler: str, folders: list[str]) -> str | None:
    """The hash of the handler's module. Nothing is imported."""
    found = None
    for name in handler.partition(":")[0].split("."):
        if not (found := PathFinder.find_spec(name, folders)):
            return None
        folders = [str(Path(folder, name)) for folder in folders]
    # Through the loader, since the module may be in a zip file.
    read = getattr(found and found.loader, "get_data", None)
    return hashlib.sha256(read(found.origin)).hexdigest() if found and read else None
