"""`swarmrun validate` checks a manifest and its inputs."""

from collections.abc import Iterator
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from swarmrun.cli.arguments.options import Manifest, Models
from swarmrun.cli.display.text import printable

if TYPE_CHECKING:
    from swarmrun.spec import SwarmRun

_SHOWN_PROBLEMS = 5


def validate(
    file: Manifest,
    call: Annotated[
        bool, typer.Option("--call", help="Also make one small call to each model, which it may bill.")
    ] = False,
    models: Models = None,
) -> None:
    """Check a manifest, read its inputs and list its workers' tools. No model is called without --call."""
    from swarmrun.manifest.loading import load_manifest

    manifest = load_manifest(file, models)
    typer.echo(printable(_check(manifest, file)))
    for line in _offered_tools(manifest, file):
        typer.echo(printable(line))
    if call and not _models_work(manifest, file):
        raise typer.Exit(1)


def _offered_tools(manifest: "SwarmRun", file: Path) -> Iterator[str]:
    import asyncio

    if not any(worker.tools for worker in manifest.spec.workers):
        return
    from swarmrun.launch.local.launcher import local_config
    from swarmrun.launch.toolbox import describe_offers

    yield from asyncio.run(describe_offers(local_config(manifest, file.parent, None)))


def _models_work(manifest: "SwarmRun", file: Path) -> bool:
    import asyncio

    from swarmrun.errors import SwarmError
    from swarmrun.launch.local.launcher import local_config
    from swarmrun.models.connection import ModelAccess
    from swarmrun.models.trial_call import TrialResult, try_model

    config, all_work = local_config(manifest, file.parent, None), True
    if not config.spec.models:
        typer.echo("It has no models to call.")
    for model in config.spec.models:
        try:
            results = asyncio.run(try_model(model, ModelAccess(config.api_key(model), None, config.home)))
        except SwarmError as error:
            results = [TrialResult("", False, [str(error)])]
        for address, works, findings in results:
            heading = f"Model {model.name!r}{address and f' at {address}'} {'works' if works else 'fails'}:"
            typer.echo(printable("\n  ".join([heading, *findings])))
            all_work &= works
    return all_work


def _check(manifest: "SwarmRun", file: Path) -> str:
    from swarmrun.inputs import read_tasks
    from swarmrun.inputs.omissions import InputOmissions
    from swarmrun.inputs.stage_rows import row_rules
    from swarmrun.models.prices import tariffs
    from swarmrun.spec.tools import FILE_TOOLS, offers_any
    from swarmrun.tools.document_index import DocumentIndex

    spec = manifest.spec
    tariffs(spec)
    mounted = [
        each.uri for each in spec.inputs if each.uri and (each.config_map_ref or each.volume_claim_ref)
    ]
    if not all(glob(uri, root_dir=file.parent, recursive=True) for uri in mounted):
        return f"{file} is valid. Its inputs are on the cluster, and were not read."
    tasks, unreadable, problems = 0, 0, []
    omitted, rules = InputOmissions(), row_rules(spec)
    grouped = {each.name: 0 for each in spec.workers if each.group_by and not each.source}
    with TemporaryDirectory() as scratch:
        documents = DocumentIndex.create(Path(scratch)) if offers_any(spec, *FILE_TOOLS) else None
        for task in read_tasks(spec, file.parent, omitted=omitted, documents=documents, rules=rules):
            if task.worker in grouped and not task.problem:
                grouped[task.worker] += 1
                continue
            tasks += 1
            if task.problem and (unreadable := unreadable + 1) <= _SHOWN_PROBLEMS:
                problems.append(f"  {task.problem}")
        if documents:
            problems.append(f"Documents that tools can read: {documents.finish():,}.")
    warning = f", of which {unreadable:,} cannot be read and will fail:" if unreadable else "."
    lines = [f"{file} is valid. It has {tasks:,} task{'s' * (tasks != 1)}{warning}", *problems]
    lines += [
        f"{name} makes its tasks of {rows:,} rows, by {spec.worker(name).group_by}."
        for name, rows in grouped.items()
    ]
    for name, each in rules.items():
        lines.append(
            f"{name} leaves out rows: {each.filtered:,} by its where, and {each.empty:,} without entries."
        )
    lines += [
        f"{each.name} makes its tasks of {each.source}'s results." for each in spec.workers if each.source
    ]
    if omissions := omitted.lines():
        lines += ["Skipped, dropped, cut or guessed:", *(f"  {each}" for each in omissions)]
    return "\n".join(lines)
