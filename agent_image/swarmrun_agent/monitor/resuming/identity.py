"""Whether an output holds this same run, so that resuming never skips rows or mixes answers."""

from itertools import chain
from math import inf
from typing import Any

from msgspec.structs import replace
from pydantic.alias_generators import to_camel

from swarmrun.common.hashing import digest
from swarmrun.common.redaction import masked
from swarmrun.common.times import timestamp
from swarmrun.common.urls import without_secrets
from swarmrun.errors import DifferentRun, OutputError
from swarmrun.launch.config import RunConfig
from swarmrun.launch.plan import describe_plan
from swarmrun.launch.reuse import searching
from swarmrun.manifest.edits import WORKER_LIMITS
from swarmrun.outputs import layout
from swarmrun.outputs.fingerprints import INPUTS, code_digest, worker_fingerprint
from swarmrun.outputs.first_release import upgraded
from swarmrun.outputs.journal import Identity, Journal, Kind
from swarmrun.outputs.records import SPAWNED_FROM, decode_record
from swarmrun.outputs.reuse import answerers
from swarmrun.spec import Spec
from swarmrun.spec.tools import FILE_TOOLS, offers_any
from swarmrun.tools.document_index import DocumentIndex
from swarmrun_agent.monitor.resuming.stale_stages import with_stale_stages
from swarmrun_agent.monitor.tasks.index import TaskIndex

_PUBLISHED = (*layout.RECORD_FOLDERS, layout.SUMMARY, layout.SYNTHESIS, layout.REPORT, layout.REPORTS)


def earlier_identity(config: RunConfig, journal: Journal) -> Identity | None:
    if not journal.identity:
        return None
    earlier = upgraded(
        journal.identity,
        answerers(config.spec, config.code_of),
        config.spec,
        config.code_of,
        config.handler_path,
    )
    # An output that has recorded a secret is still the same run.
    return replace(earlier, parameters=_with_secrets_masked(earlier.parameters))


def identify(config: RunConfig, index: TaskIndex, journal: Journal) -> Identity:
    """Raises OutputError if the output belongs to something else."""
    fingerprint = {INPUTS: index.fingerprint}
    for worker in config.spec.workers:
        fingerprint |= worker_fingerprint(worker, config.spec, config.code_of)
    if offers_any(config.spec, *FILE_TOOLS):
        fingerprint["the documents that tools read"] = DocumentIndex(config.scratch).fingerprint
    if config.spec.objective:
        fingerprint["the objective"] = digest(config.spec.objective)
    mine = answerers(config.spec, config.code_of)
    if any(source.model_field for source in config.spec.inputs):
        fingerprint["the models that rows choose"] = digest(mine.tiers)
    earlier = earlier_identity(config, journal)
    if not earlier and (taken := [name for name in _PUBLISHED if journal.store.exists(name)]):
        raise OutputError(
            f"{journal.store.root} already has {taken[0]}, from no SwarmRun; choose another folder"
        )
    # With no results to mix, a manifest may be mended and run again in place.
    changed = changed_parts(earlier, fingerprint, index)
    if changed and not config.update and has_results(journal, config.spec):
        raise DifferentRun(
            f"the output holds results of a different run. What changed: {'; '.join(changed)}. "
            "Undo that to resume, or run with --update to make it a new revision, as onChange: Update does. "
            f"Then {_plan_of_update(config, index, journal)}"
        )
    started_at = earlier.started_at if earlier else timestamp()
    identity = Identity(
        fingerprint, index.inputs, started_at, _parameters(config.spec), config.images, mine, config.name
    )
    identity.reports = code_digest([worker.report for worker in config.spec.workers], config.code_of)
    if earlier:
        outdated, retry = _outdated(config.spec, index, earlier), config.retry_failed
        identity.withdrawn = with_stale_stages(outdated, config.spec, index, journal, retry_failed=retry)
    return identity


def _plan_of_update(config: RunConfig, index: TaskIndex, journal: Journal) -> str:
    with searching(config, index.wanted(), failed_only=False, inputs=index.fingerprint) as search:
        search.through(chain([journal], journal.earlier()))
        return describe_plan(config, search)


def changed_parts(earlier: Identity | None, fingerprint: dict[str, str], index: TaskIndex) -> list[str]:
    """The parts of the fingerprint that differ. A raised limit only adds tasks, so it changes none."""
    if not earlier:
        return []
    if earlier.parameters.get("limit") == earlier.tasks < index.inputs:
        fingerprint = fingerprint | {INPUTS: index.earlier_fingerprint}
    parts = fingerprint.keys() | earlier.fingerprint.keys()
    return sorted(part for part in parts if fingerprint.get(part) != earlier.fingerprint.get(part))


def _outdated(spec: Spec, index: TaskIndex, earlier: Identity) -> dict[Kind, list[str]]:
    """By kind of record, the workers whose records an edit has made out of date."""
    before = {each["name"]: each for each in earlier.parameters.get("workers", ())}
    raised = [each.name for each in spec.workers if _has_more_room(each.as_json(), before.get(each.name, {}))]
    grown = {name for _, name in index.workers(earlier.tasks)}
    # A prompt reads the shared memory only by recall. A worker with a schedule gets a new task by itself.
    readers = (
        each for each in spec.workers if (each.is_function or "recall" in each.tools) and not each.schedule
    )
    stale = [each.name for each in readers if spec.awaited(each) & grown]
    outdated: dict[Kind, list[str]] = {"complete": stale, "superseding": stale, "failed": raised + stale}
    return {kind: workers for kind, workers in outdated.items() if workers}


def _has_more_room(now: dict[str, Any], before: dict[str, Any]) -> bool:
    return any(now.get(name, inf) > before.get(name, inf) for name in map(to_camel, WORKER_LIMITS))


def has_results(journal: Journal, spec: Spec) -> bool:
    """Whether the journal has a complete record, apart from those of spawned background tasks."""
    records, background = map(decode_record, journal.lines("complete")), spec.background
    return any(each.position < SPAWNED_FROM or each.task_type not in background for each in records)


def _parameters(spec: Spec) -> dict[str, Any]:
    """The spec for the audit trail, without inline rows or anything that may be a credential."""
    parameters: dict[str, Any] = _without_credentials(spec.as_json())
    for source in parameters["inputs"]:
        if "items" in source:
            source["items"] = len(source["items"])
    parameters["approval"].pop("decision", None)
    parameters.pop("onChange", None)  # Like --update, it is no property of the output.
    return _with_secrets_masked(parameters)


def _with_secrets_masked(parameters: dict[str, Any]) -> dict[str, Any]:
    """Options and params are free in form, so a secret there is known only by its name or its value."""
    return parameters | {
        group: [each | {field: masked(each[field])} if field in each else each for each in parameters[group]]
        for group, field in (("workers", "options"), ("models", "params"), ("tools", "mcp"))
        if group in parameters
    }


def _without_credentials(value: Any, field: str = "") -> Any:
    if field in ("items", "examples", "outputSchema", "params"):  # The user's data, not settings.
        return value
    # A handler's options may use these names for anything.
    if field in ("headers", "env") and isinstance(value, dict):
        return sorted(value)
    if field == "env" and isinstance(value, list):
        return [each.get("name") if isinstance(each, dict) else None for each in value]
    if isinstance(value, dict):
        return {name: _without_credentials(each, name) for name, each in value.items()}
    if field == "baseURLs" and isinstance(value, list):
        return [_without_credentials(each, "baseURL") for each in value]
    if isinstance(value, list):
        return [_without_credentials(each) for each in value]
    is_address = field in ("uri", "url", "baseURL", "proxy") and isinstance(value, str)
    return without_secrets(value) if is_address else value
