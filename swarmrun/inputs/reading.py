"""One input: from its rows to tasks, and the check that they have the fields that the manifest names."""

import posixpath
from collections.abc import Collection, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from swarmrun.code.chunks import CODE_CHUNK_CHARS, split_code
from swarmrun.code.languages import require_parsers
from swarmrun.errors import InputError
from swarmrun.inputs.chunks import CHUNK_FIELD, split
from swarmrun.inputs.formats import READERS, Reader, reader_for
from swarmrun.inputs.limits import MAX_ROW_CHARS
from swarmrun.inputs.row import Row
from swarmrun.inputs.settings import named_settings, read_settings
from swarmrun.inputs.sources import find_files
from swarmrun.inputs.task import InputTask
from swarmrun.inputs.uploads import unpack
from swarmrun.remote.access import host_of, without_secrets
from swarmrun.spec import Spec
from swarmrun.spec.base import suggest
from swarmrun.spec.inputs import Chunk
from swarmrun.spec.prompts import as_text

_MAX_FIELDS_NOTED = 10_000
_encode = msgspec.json.Encoder().encode


class Reading:
    def __init__(self, spec: Spec, number: int, home: Path) -> None:
        self._spec, self._source, self._label = spec, spec.inputs[number], f"spec.inputs[{number}]"
        self._settings = named_settings(spec, self._source)
        self._fed = [worker.name for worker in spec.fed_by(self._source)]
        self._workers = set() if self._source.worker_field else set(self._fed)
        self._reads = {worker.name: worker.reads for worker in spec.workers if worker.reads}
        if self._reads:
            require_parsers()
        self._first_problem = ""
        self.fields: dict[str, object] = {}
        self.tasks = self._read(number, home)

    def has(self, field: str) -> bool:
        """Whether some row has the field. If a limit ended the reading, it goes on until one does."""
        if self._source.upload:  # It was checked where it was read.
            return True
        while field not in self.fields and next(self.tasks, None):
            pass
        return field in self.fields or len(self.fields) >= _MAX_FIELDS_NOTED

    def check(self) -> None:
        if (source := self._source).upload:
            return
        while not self.fields and next(self.tasks, None):
            pass
        if not self.fields:
            what = without_secrets(source.uri or "items")
            raise InputError(f"{self._label}: {what} has no usable rows. {self._first_problem}".strip())
        wanted = {
            field: f"the prompt of worker {name!r}"
            for name in sorted(self._workers)
            for field in sorted(self._spec.worker(name).needed_fields())
        }
        wanted |= {each.field: each.option for each in self._settings}
        if source.id_field:
            wanted[source.id_field] = "idField"
        if source.chunk:
            wanted[source.chunk.field] = "chunk.field"
        for field, user in wanted.items():
            if not self.has(field):
                self._refuse_wrapper(field)
                require_field(field, self.fields, f"{self._label}: {user}")

    def _refuse_wrapper(self, field: str) -> None:
        for name, value in self.fields.items():
            if isinstance(value, list) and any(isinstance(each, dict) and field in each for each in value):
                raise InputError(
                    f"{self._label}: no row has {field!r}, but the objects in {name!r} do; if they are "
                    f"a JSON file's rows, set the input's rowsAt to {name!r}"
                )

    def _read(self, number: int, home: Path) -> Generator[InputTask, None, None]:
        source = self._source
        if source.uri is None:
            rows = (Row(place, item) for place, item in enumerate(source.items or (), 1))
            yield from self._tasks(f"items{number or ''}", READERS["json"], rows, "")
            return
        try:
            if source.upload:
                yield from unpack(source.upload)
                return
            root = posixpath.expanduser(source.uri)
            for file in find_files(source, source.uri, home):
                if reader := reader_for(file, source):
                    if self._reads and file.origin == "repository" and (home / root / ".git").exists():
                        # As patches, SARIF and coverage reports have them: from the repository's root.
                        file = file._replace(name=posixpath.relpath(file.name, root))
                    in_folder = file.origin != "named" and not reader.unit
                    area = posixpath.dirname(file.name) or "." if in_folder else ""
                    yield from self._tasks(file.name, reader, reader.read(file, source), area)
        except OSError as error:
            what = error.filename or without_secrets(source.uri)
            raise InputError(f"{self._label}: cannot read {what}: {error.strerror or error}") from None

    def _tasks(self, name: str, reader: Reader, rows: Iterable[Row], area: str) -> Iterator[InputTask]:
        if not self._source.workers:
            return self._tasks_for(self._fed[0], name, reader, rows, area)
        return (
            task._replace(id=f"{worker}:{task.id}")
            for row in rows
            for worker in self._fed
            for task in self._tasks_for(worker, name, reader, [row], area)
        )

    def _tasks_for(
        self, worker: str, name: str, reader: Reader, rows: Iterable[Row], area: str
    ) -> Iterator[InputTask]:
        fields, id_field, settings = self.fields, self._source.id_field, self._settings
        chunk = self._source.chunk or (None if reader.unit else Chunk())
        for number, payload, json, problem in rows:
            task_id = f"{name}:{number}" if number else name
            if id_field and (given := payload.get(id_field)) not in (None, ""):
                task_id = given if type(given) is str else as_text(given)
            own_area = host_of(payload["url"]) if "url" in payload else area
            task = InputTask(
                task_id, worker, "" if chunk else (json or _encode(payload)).decode(), None, own_area
            )
            if not problem and len(fields) < _MAX_FIELDS_NOTED:
                fields.update(payload)
            if not (problem or settings or chunk or worker in self._reads):
                yield task
                continue
            try:
                if problem:
                    raise ValueError(problem)
                yield from self._shaped(
                    task, Row(number, payload, json), chunk, paged=reader is READERS["pdf"]
                )
            except ValueError as error:
                problem = f"{name}, {reader.unit} {number}: {error}" if number else str(error)
                self._first_problem = self._first_problem or problem
                yield task._replace(payload=(json or _encode(payload)).decode(), problem=problem)

    def _shaped(self, task: InputTask, row: Row, chunk: Chunk | None, *, paged: bool) -> Iterator[InputTask]:
        """The task with its row's own settings, in chunks if it is long. Raises ValueError for a bad row."""
        own = read_settings(self._settings, row.payload)
        task = task._replace(**own)
        self._workers.add(task.worker)
        text = row.payload.get(chunk.field) if chunk else None
        if (reads := self._reads.get(task.worker)) and "path" in row.payload:
            yield from self._as_code(task, row.payload, whole=reads == "files")
            return
        # Where chunks are asked for, a short text is one too, so that a prompt can count on the field.
        if not (chunk and isinstance(text, str) and (self._source.chunk or len(text) > chunk.size)):
            yield task._replace(payload=task.payload or (row.json or _encode(row.payload)).decode())
            return
        if CHUNK_FIELD in row.payload:
            raise ValueError(f"it has a field {CHUNK_FIELD!r}, which splitting would replace; rename it")
        self.fields[CHUNK_FIELD] = None
        for number, payload in enumerate(split(row.payload, task.id, chunk, paged=paged), 1):
            piece = task._replace(payload=_encode(payload).decode())
            if len(text) > chunk.size:
                piece = piece._replace(id=f"{task.id}#part{number}", area=own.get("area", task.id))
            yield piece

    def _as_code(self, task: InputTask, payload: dict[str, Any], *, whole: bool) -> Iterator[InputTask]:
        """A chunk of code keeps its file's area, so that heat gathers on folders."""
        size = self._source.chunk.size if self._source.chunk else CODE_CHUNK_CHARS
        self.fields[CHUNK_FIELD] = None
        if not isinstance(payload["path"], str) or not isinstance(text := payload.get("text"), str):
            raise ValueError("a file's path and text must be texts")
        if len(text) > MAX_ROW_CHARS:
            yield task._replace(
                payload=_encode({"path": payload["path"]}).decode(),
                problem=f"{payload['path']} has over {MAX_ROW_CHARS // 2**20} MiB of code",
            )
        elif whole or len(text) <= size:
            yield task._replace(payload=_encode(payload).decode())
        else:
            for number, piece in enumerate(split_code(payload, task.id, size), 1):
                yield task._replace(id=f"{task.id}#part{number}", payload=_encode(piece).decode())


def require_field(field: str, fields: Collection[str], user: str) -> None:
    if field not in fields:
        raise InputError(f"{user} names {field!r}, which no row has: {suggest(field, fields)}")
