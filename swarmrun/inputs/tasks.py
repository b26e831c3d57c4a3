"""From the manifest's inputs to one stream of tasks."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from swarmrun.errors import InputError
from swarmrun.inputs.files import find_files
from swarmrun.inputs.formats import READERS
from swarmrun.inputs.row import Row
from swarmrun.inputs.settings import named_settings, read_settings
from swarmrun.spec import Input, Spec
from swarmrun.spec.base import suggest
from swarmrun.spec.prompts import Prompt, as_text
from swarmrun.spec.workers import Priority

_MAX_FIELDS_NOTED = 10_000


class InputTask(NamedTuple):
    id: str
    worker: str
    payload: str
    """As JSON."""
    problem: str | None
    area: str = ""
    """What the task's markers attach to."""
    priority: Priority | None = None
    model: str | None = None
    ttl_ms: int | None = None
    max_tokens: int | None = None


def read_tasks(spec: Spec, home: Path, homes: Mapping[int, Path] = {}) -> Iterator[InputTask]:
    """Every task, in input order. Raises InputError for an input that cannot be what was meant."""
    encode = msgspec.json.Encoder().encode
    all_fields: set[str] = set()
    for number, source in enumerate(spec.inputs):
        label, worker = f"spec.inputs[{number}]", spec.worker(source.worker)
        fields: dict[str, object] = {}
        first_problem, settings = None, named_settings(spec, source)
        try:
            for name, row in _rows(source, number, homes.get(number, home)):
                task_id = f"{name}:{row.number}" if row.number else name
                problem = None
                if row.problem:
                    problem = f"{name}, line {row.number}: {row.problem}" if row.number else row.problem
                    first_problem = first_problem or problem
                else:
                    if len(fields) < _MAX_FIELDS_NOTED:
                        fields.update(row.payload)
                    if source.id_field and (given := row.payload.get(source.id_field)) not in (None, ""):
                        task_id = as_text(given)
                area = row.area or (host_of(row.payload["url"]) if "url" in row.payload else "")
                task = InputTask(
                    task_id, worker.name, (row.json or encode(row.payload)).decode(), problem, area
                )
                if settings and not problem:
                    try:
                        task = task._replace(**read_settings(settings, row.payload))
                    except ValueError as error:
                        task = task._replace(problem=f"{name}, line {row.number}: {error}")
                yield task
        except OSError as error:
            raise InputError(f"{label}: cannot read {error.filename}: {error.strerror}") from None
        if not fields:
            raise InputError(
                f"{label}: {source.uri or 'items'} has no usable rows. {first_problem or ''}".strip()
            )
        wanted = dict.fromkeys(sorted(Prompt(worker.prompt).fields), f"the prompt of worker {worker.name!r}")
        if source.id_field:
            wanted[source.id_field] = "idField"
        wanted |= {each.field: each.option for each in settings}
        for field, user in wanted.items():
            _require(field, fields, f"{label}: {user}")
        all_fields.update(fields)
    for field in (spec.synthesis and spec.synthesis.fields) or ():
        _require(field, all_fields, "spec.synthesis.fields")


def host_of(url: object) -> str:
    try:
        return (isinstance(url, str) and urlsplit(url.strip()).hostname) or ""
    except ValueError:
        return ""


def _require(field: str, fields: Collection[str], user: str) -> None:
    if field not in fields and len(fields) < _MAX_FIELDS_NOTED:
        raise InputError(f"{user} names {field!r}, which no row has: {suggest(field, fields)}")


def _rows(source: Input, number: int, home: Path) -> Iterator[tuple[str, Row]]:
    if source.uri is None:
        for place, item in enumerate(source.items or (), 1):
            yield f"items{number or ''}", Row(place, item)
        return
    for file, file_format in find_files(source, source.uri, home):
        for row in READERS[file_format](file, source):
            yield file.name, row
