"""Every task of the run, on the monitor's disk, rebuilt from the inputs and the journal at each start."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec

from swarmrun.blackboard.client import RANKS
from swarmrun.common.text import as_text
from swarmrun.inputs import InputTask
from swarmrun.inputs.stage_rows import RowRules
from swarmrun.outputs.matching import WantedTask
from swarmrun.outputs.records import SPAWNED_FROM, SpawnedTask, decode_fields, joined, task_json
from swarmrun.spec import Spec

_encode = msgspec.json.Encoder().encode

_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE;
    CREATE TABLE tasks (
        position INTEGER PRIMARY KEY, id, worker, payload, problem, rank, area, settings,
        key, parent, depth DEFAULT 0, family, sources
    );
    CREATE INDEX by_key ON tasks (key) WHERE key IS NOT NULL;
    CREATE TABLE aliases (key PRIMARY KEY, position) WITHOUT ROWID;
    CREATE TABLE records (position INTEGER PRIMARY KEY, line);
    CREATE TABLE warnings (position INTEGER PRIMARY KEY, lines);
    CREATE TABLE rows_to_group (worker, id, payload, warnings);
    CREATE TABLE steps (key PRIMARY KEY, line);
"""
_NUMBER_REPEATED_IDS = """
    UPDATE tasks SET id = substr(tasks.id, 1, length(tasks.id) - 1) || '#' || nth || '"'
    FROM (
        SELECT position, row_number() OVER (PARTITION BY id ORDER BY position) AS nth FROM tasks
        WHERE id IN (SELECT id FROM tasks GROUP BY id HAVING count(*) > 1)
    ) AS repeats
    WHERE tasks.position = repeats.position AND nth > 1
"""
_ENTRIES = "SELECT id, worker, position, payload, problem, settings, key, parent, depth, sources FROM tasks"


class Entry(msgspec.Struct, gc=False):
    """One task of the index."""

    position: int
    key: str
    worker: str
    json: str
    """The task as its record has it."""
    problem: str | None
    settings: str | None
    """A JSON object of what only the agent needs to know."""


class Placement(NamedTuple):
    """Where a task stands in the run: its worker, its queue, and its child swarm's family if it has one."""

    worker: str
    area: str
    rank: int
    family: str | None


class TaskIndex:
    """Holds every task in SQLite, so that the monitor's memory does not grow with the input."""

    def __init__(self, scratch: Path, spec: Spec, tasks: Iterable[InputTask], earlier_tasks: int = 0) -> None:
        scratch.mkdir(0o700, parents=True, exist_ok=True)
        (scratch / "tasks.sqlite").unlink(missing_ok=True)
        (scratch / "tasks.sqlite").touch(0o600)
        self._database = database = sqlite3.connect(scratch / "tasks.sqlite")
        database.executescript(_SCHEMA)
        self._workers = {worker.name: worker for worker in spec.workers}
        self.steered = spec.steered
        # These are the positions of background tasks, such as preloads, which only serve other tasks.
        self.background: set[int] = set()
        self._background_workers = spec.background
        # This covers only as many tasks as the output had before, so a raised limit does not change it.
        self.earlier_fingerprint = ""
        self._has_warnings = False
        self._ranks: set[int | None] = set()
        # These are the `where` and `each` that the inputs were read with, which count what they drop.
        self.row_rules: dict[str, RowRules] = {}
        digest, grouping = hashlib.sha256(), {each.name for each in spec.workers if each.group_by}

        def ungrouped() -> Iterator[InputTask]:
            """A row that is to be grouped is no task of its own."""
            for task in tasks:
                if task.worker not in grouping or task.problem:
                    yield task
                    continue
                row = task.worker, task.id, task.payload, _encode(task.warnings)
                digest.update(_encode(row[:3]))
                database.execute("INSERT INTO rows_to_group VALUES (?, ?, ?, ?)", row)

        def rows() -> Iterator[tuple[Any, ...]]:
            for position, task in enumerate(ungrouped() if grouping else tasks):
                if position == earlier_tasks:
                    self.earlier_fingerprint = digest.hexdigest()
                id_json = _encode(task.id).decode()
                digest.update(f"{id_json}{task.worker}{task.payload}{task.model or ''}".encode())
                if task.warnings:
                    self._has_warnings = True
                    database.execute("INSERT INTO warnings VALUES (?, ?)", (position, _encode(task.warnings)))
                yield position, id_json, task.worker, task.payload, task.problem, *self._placing(task, 0)

        insert = "INSERT INTO tasks (position, id, worker, payload, problem, rank, area, settings)"
        self.inputs = database.executemany(f"{insert} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows()).rowcount
        self.total, self.fingerprint = self.inputs, digest.hexdigest()
        # Tasks that were withdrawn leave gaps, so this may be further on than their number suggests.
        self.next_position = SPAWNED_FROM
        # The second row with the id "a" becomes "a#2", which some other row may be called too.
        while database.execute(_NUMBER_REPEATED_IDS).rowcount:
            pass
        if spec.topology in ("hierarchical-mesh", "adaptive"):
            # The queen gives out areas, so rows that have none are cut into enough blocks to go round.
            block = max(1, min(100, self.inputs // (8 * spec.queen.groups)))
            database.execute("UPDATE tasks SET area = '#' || (position / ?) WHERE area = ''", (block,))
        if self.steered:
            database.execute("CREATE INDEX by_area ON tasks (rank, area)")
        database.commit()

    def _placing(self, task: InputTask, created_at: int) -> tuple[int | None, str, str | None]:
        """A task has no rank, and so is in no queue, if the monitor works out its result."""
        worker = self._workers[task.worker]
        ttl, settings = task.ttl_ms or worker.ttl_ms, None
        if ttl or task.model or task.max_tokens or task.sample:
            given = {"ttlMs": ttl, "model": task.model, "maxTokensPerExecution": task.max_tokens}
            settings = _encode(
                given | {"expiresAt": ttl and created_at + ttl, "sample": task.sample}
            ).decode()
        rank = None if worker.resolve and not task.problem else RANKS[task.priority or worker.priority]
        self._ranks.add(rank)
        return rank, task.area if self.steered else "", settings

    def slot(self, position: int) -> int:
        """Numbers all tasks from 0: the inputs, and then the spawned ones."""
        return position if position < SPAWNED_FROM else position - SPAWNED_FROM + self.inputs

    # Tasks

    def add(self, task: SpawnedTask) -> tuple[int | None, str]:
        """Returns the task's rank and area."""
        payload = bytes(task.payload).decode()
        row = InputTask(task.task_id, task.task_type, payload, task.problem, task.area, task.priority)
        rank, area, settings = self._placing(row, task.created_at)
        rank, sources = None if task.is_computed else rank, task.sources and _encode(task.sources).decode()
        values = (
            task.position,
            _encode(row.id).decode(),
            row.worker,
            payload,
            row.problem,
            rank,
            area,
            settings,
        )
        self._database.execute(
            "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*values, task.key, task.parent, task.depth, task.family, sources),
        )
        self.total, self.next_position = self.total + 1, task.position + 1
        if task.warnings:
            self._has_warnings = True
            self._database.execute(
                "INSERT INTO warnings VALUES (?, ?)", (task.position, _encode(task.warnings))
            )
        if row.worker in self._background_workers:
            self.background.add(task.position)
        return rank, area

    def with_input_warnings(self, position: int, line: str) -> str:
        """Returns a task's record with the warnings that its input's reader gave, before any others."""
        given = self._has_warnings and self._one("SELECT lines FROM warnings WHERE position = ?", position)
        if not given:
            return line
        fields = decode_fields(line)
        warnings = msgspec.json.decode(given) + msgspec.json.decode(fields.get("warnings", b"[]"))
        return as_text({**fields, "warnings": list(dict.fromkeys(warnings))}) + "\n"

    def entries(self) -> Iterator[Entry]:
        return self._entries("")

    def entry(self, position: int) -> Entry:
        return next(self._entries("WHERE position = ?", position))

    def find(self, position: int) -> Entry | None:
        return next(self._entries("WHERE position = ?", position), None)

    def following(self, rank: int, area: str, position: int, end: int) -> Iterator[Entry]:
        where = "WHERE rank = ? AND area = ? AND position > ? AND position < ? ORDER BY position"
        return self._entries(where, rank, area, position, end)

    def queues(self) -> list[tuple[int, str]]:
        """Each rank and area that has tasks."""
        if not self.steered:  # There is then no index, and the first task would wait for a scan of them all.
            return [(rank, "") for rank in self._ranks if rank is not None]
        return self._database.execute("SELECT DISTINCT rank, area FROM tasks WHERE rank NOT NULL").fetchall()

    def workers(self, start: int = 0) -> Iterator[tuple[int, str]]:
        """The position and worker of each task from `start` on."""
        return self._database.execute("SELECT position, worker FROM tasks WHERE position >= ?", (start,))

    def wanted(self) -> Iterator[WantedTask]:
        """The inputs that an earlier record could answer."""
        columns = "position, json_extract(id, '$'), worker, json_extract(settings, '$.model'), payload"
        columns += ", json_extract(settings, '$.sample')"
        query = f"SELECT {columns} FROM tasks WHERE position < ? AND problem IS NULL"
        return map(WantedTask._make, self._database.execute(query, (self.inputs,)))

    def areas(self) -> Iterator[tuple[int, str]]:
        """Each task's position and area."""
        return self._database.execute("SELECT position, area FROM tasks")

    def placement(self, position: int) -> Placement:
        query = "SELECT worker, area, rank, family FROM tasks WHERE position = ?"
        return Placement(*self._database.execute(query, (position,)).fetchone())

    def count_for(self, worker: str) -> int:
        return int(self._one("SELECT count(*) FROM tasks WHERE worker = ?", worker))

    def count_by_worker(self) -> Counter[str]:
        return Counter(dict(self._database.execute("SELECT worker, count(*) FROM tasks GROUP BY worker")))

    def has_usable_task(self, worker: str) -> bool:
        return bool(self._one("SELECT 1 FROM tasks WHERE worker = ? AND problem IS NULL", worker))

    def rows_to_group(self, worker: str) -> Iterator[tuple[str, str, bytes]]:
        """The id, the payload and the warnings of each input row for a worker with groupBy."""
        query = "SELECT id, payload, warnings FROM rows_to_group WHERE worker = ?"
        return self._database.execute(query, (worker,))

    def children_by_worker(self) -> dict[str, int]:
        """How many tasks results have spawned for each worker."""
        query = "SELECT worker, count(*) FROM tasks WHERE parent IS NOT NULL GROUP BY worker"
        return dict(self._database.execute(query))

    def families_after(self, position: int) -> Iterator[tuple[int, str | None]]:
        """The position and family of each later task."""
        return self._database.execute("SELECT position, family FROM tasks WHERE position > ?", (position,))

    def root_payloads(self, worker: str) -> Iterator[tuple[int, str]]:
        """The position and payload of each of the worker's tasks that no result spawned."""
        query = "SELECT position, payload FROM tasks WHERE worker = ? AND parent IS NULL"
        return self._database.execute(query, (worker,))

    def rows_after(self, worker: str, position: int, count: int) -> list[tuple[int, str, str, bool]]:
        """The worker's next tasks: position, id, payload, and whether it is usable and has no settings."""
        columns = "position, id, payload, problem IS NULL AND settings IS NULL"
        query = f"SELECT {columns} FROM tasks WHERE position > ? AND worker = ? ORDER BY position LIMIT ?"
        return self._database.execute(query, (position, worker, count)).fetchall()

    def shallower_than(self, depth: int, workers: Sequence[str]) -> Iterator[int]:
        """The positions of these workers' tasks that are less than `depth` from an input, the last first."""
        where = f"worker IN ({', '.join('?' * len(workers))}) AND depth < ? ORDER BY position DESC"
        rows = self._database.execute(f"SELECT position FROM tasks WHERE {where}", (*workers, depth))
        return (position for (position,) in rows)

    def position_of_key(self, key: str) -> int | None:
        if key.isdecimal():
            return int(key)
        query = (
            "SELECT position FROM tasks WHERE key = ?1 UNION ALL SELECT position FROM aliases WHERE key = ?1"
        )
        return cast("int | None", self._one(query, key))

    def id_of_key(self, key: str) -> str | None:
        id_json = self._one("SELECT id FROM tasks WHERE position = ?", self.position_of_key(key))
        return id_json and cast("str", msgspec.json.decode(id_json))

    def position_of_id(self, task_id: str) -> int | None:
        # Made on first use, since most runs never look a task up by its id.
        self._database.execute("CREATE INDEX IF NOT EXISTS by_id ON tasks (id)")
        return cast(
            "int | None", self._one("SELECT position FROM tasks WHERE id = ?", _encode(task_id).decode())
        )

    def alias(self, keys: Iterable[tuple[str, int]]) -> None:
        """Let input tasks be found under the keys that they would have had as spawned ones."""
        self._database.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", keys)

    def depth(self, position: int) -> int:
        return int(self._one("SELECT depth FROM tasks WHERE position = ?", position))

    def set_depth(self, position: int, depth: int) -> None:
        self._database.execute("UPDATE tasks SET depth = ? WHERE position = ?", (depth, position))

    # The latest record of each task, in runs that look back at them, and the records of steps

    def keep_record(self, position: int, line: str) -> None:
        self._database.execute("REPLACE INTO records VALUES (?, ?)", (position, line))

    def record(self, position: int) -> dict[str, Any] | None:
        line = self._one("SELECT line FROM records WHERE position = ?", position)
        return msgspec.json.decode(line) if line else None

    def records(self) -> Iterator[dict[str, Any]]:
        return (msgspec.json.decode(line) for (line,) in self._database.execute("SELECT line FROM records"))

    def keep_step(self, key: str, line: str) -> None:
        self._database.execute("REPLACE INTO steps VALUES (?, ?)", (key, line))

    def step(self, key: str) -> str | None:
        return cast("str | None", self._one("SELECT line FROM steps WHERE key = ?", key))

    def _one(self, query: str, *values: Any) -> Any:
        row = self._database.execute(query, values).fetchone()
        return row[0] if row else None

    def _entries(self, where: str, *values: Any) -> Iterator[Entry]:
        rows = self._database.execute(f"{_ENTRIES} {where}", values)
        for id_json, worker, position, payload, problem, settings, key, parent, depth, sources in rows:
            task = task_json(id_json, worker, position, payload)
            if settings:
                given = msgspec.json.decode(settings)
                if recorded := {name: given[name] for name in ("model", "sample") if given[name]}:
                    task = joined(task, as_text(recorded))
            if parent is not None:
                task = joined(task, as_text({"parent": parent, "depth": depth}))
            if sources:
                task = joined(task, f'{{"sources":{sources}}}')
            yield Entry(position, key or str(position), worker, task, problem, settings)
