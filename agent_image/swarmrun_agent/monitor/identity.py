"""Whether an output holds this same run, so that resuming never skips rows or mixes answers."""

import hashlib
import re
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import msgspec

from swarmrun.errors import DifferentRun, OutputError
from swarmrun.launch import RunConfig
from swarmrun.outputs import layout
from swarmrun.outputs.journal import Identity, Journal
from swarmrun.spec import Model, Spec, Worker
from swarmrun.spec.status import timestamp
from swarmrun_agent.monitor.index import TaskIndex

# These decide how and when a task is tried, but never what its answer is.
_WORKER_LOGISTICS = {
    "priority",
    "concurrency",
    "expected_duration",
    "timeout",
    "retries",
    "backoff",
    "retry_delay",
    "ttl_ms",
    "heat",
    "config_map_ref",
    "model",
}
_PUBLISHED = (*layout.RECORD_FOLDERS, layout.SUMMARY, layout.SYNTHESIS)


def identify(config: RunConfig, index: TaskIndex, journal: Journal) -> Identity:
    """Raises OutputError if the output belongs to something else."""
    fingerprint = {"the inputs": index.fingerprint} | {
        f"the worker {worker.name!r}, or its model": digest(_what_answers(worker, config))
        for worker in config.spec.workers
    }
    if config.spec.objective:
        fingerprint["the objective"] = digest(config.spec.objective)
    earlier = journal.identity
    if not earlier and (taken := [name for name in _PUBLISHED if (config.output / name).exists()]):
        raise OutputError(f"{config.output} already has {taken[0]}, from no SwarmRun; choose another folder")
    # With no results to mix, a manifest may be mended and run again in place.
    comparable = fingerprint
    if earlier and earlier.parameters.get("limit") == earlier.tasks < index.inputs:  # The limit was raised.
        comparable = fingerprint | {"the inputs": index.earlier_fingerprint}
    if earlier and journal.has_results() and earlier.fingerprint != comparable:
        parts = comparable.keys() | earlier.fingerprint.keys()
        changed = sorted(part for part in parts if comparable.get(part) != earlier.fingerprint.get(part))
        raise DifferentRun(
            f"the output holds results of a different run. What changed: {'; '.join(changed)}. "
            "Undo that to resume, or choose another output to start afresh."
        )
    started_at = earlier.started_at if earlier else timestamp()
    return Identity(fingerprint, index.inputs, started_at, _parameters(config.spec), config.images)


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def model_identity(model: Model) -> list[Any]:
    return [model.provider, model.model, model.params]


def _what_answers(worker: Worker, config: RunConfig) -> list[Any]:
    spec = config.spec
    # Without the defaults, a field that a later release adds leaves the fingerprint as it is.
    settings = worker.model_dump(mode="json", exclude=_WORKER_LOGISTICS, exclude_defaults=True)
    if not worker.handler:
        return [settings, model_identity(spec.tier(worker.model))]
    tiers = {model.name: model_identity(model) for model in spec.models}
    default_tier = spec.tier(worker.model).name if tiers else None
    return [settings, tiers, default_tier, _handler_source(worker.handler, config.handler_path)]


def _handler_source(handler: str, folders: list[str]) -> str | None:
    """The hash of the handler's module, if it is one of the run's own files. Nothing is imported."""
    found = None
    for name in handler.partition(":")[0].split("."):
        if not (found := PathFinder.find_spec(name, folders)):
            return None
        folders = [str(Path(folder, name)) for folder in folders]
    return hashlib.sha256(Path(found.origin).read_bytes()).hexdigest() if found and found.origin else None


def _parameters(spec: Spec) -> dict[str, Any]:
    """The spec for the audit trail, without inline rows or anything that may be a credential."""
    parameters: dict[str, Any] = _without_credentials(spec.as_json())
    for source in parameters["inputs"]:
        if "items" in source:
            source["items"] = len(source["items"])
    parameters["approval"].pop("decision", None)
    return parameters


def _without_credentials(value: Any, field: str = "") -> Any:
    if field in ("items", "examples", "outputSchema", "params"):  # The user's data, not settings.
        return value
    if field == "headers":
        return sorted(value)
    if field == "env" and isinstance(value, list):
        return [each.get("name") for each in value]
    if isinstance(value, dict):
        return {name: _without_credentials(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_credentials(each) for each in value]
    return public_uri(value) if field in ("uri", "baseURL", "proxy") else value


def public_uri(uri: str) -> str:
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", uri) if "://" in uri else uri
