"""Every task of the run, on the monitor's disk. It is rebuilt from the inputs at each start."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from swarmrun.inputs import InputTask
from swarmrun.outputs.records import task_json

_encode = msgspec.json.Encoder().encode

_NUMBER_REPEATED_IDS = """
    UPDATE tasks SET id = substr(tasks.id, 1, length(tasks.id) - 1) || '#' || nth || '"'
    FROM (
        SELECT position, row_number() OVER (PARTITION BY id ORDER BY position) AS nth FROM tasks
        WHERE id IN (SELECT id FROM tasks GROUP BY id HAVING count(*) > 1)
    ) AS repeats
    WHERE tasks.position = repeats.position AND nth > 1
"""


class Entry(NamedTuple):
    position: int
    worker: str
    json: str
    problem: str | None


class TaskIndex:
    def __init__(self, scratch: Path, tasks: Iterable[InputTask]) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        (scratch / "tasks.sqlite").unlink(missing_ok=True)
        self._database = database = sqlite3.connect(scratch / "tasks.sqlite")
        database.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA page_size = 16384;
            CREATE TABLE tasks (position INTEGER PRIMARY KEY, id, worker, payload, problem)
        """)
        digest = hashlib.sha256()

        def rows() -> Iterator[tuple[int, str, str, str, str | None]]:
            for position, (task_id, worker, payload, problem, *_) in enumerate(tasks):
                id_json = _encode(task_id).decode()
                digest.update(f"{id_json}{worker}{payload}".encode())
                yield position, id_json, worker, payload, problem

        self.total = database.executemany("INSERT INTO tasks VALUES (?, ?, ?, ?, ?)", rows()).rowcount
        self.fingerprint = digest.hexdigest()
        # The second row with the id "a" becomes "a#2", which some other row may be called too.
        while database.execute(_NUMBER_REPEATED_IDS).rowcount:
            pass
        database.commit()

    def entries(self, workers: Sequence[str] | None = None) -> Iterator[Entry]:
        """The tasks of these workers, or of all, in input order."""
        query = "SELECT id, worker, position, payload, problem FROM tasks"
        if workers is not None:
            query += f" WHERE worker IN ({', '.join('?' * len(workers))})"
        for id_json, worker, position, payload, problem in self._database.execute(query, workers or ()):
            yield Entry(position, worker, task_json(id_json, worker, position, payload), problem)

    def task(self, position: int) -> str:
        query = "SELECT id, worker, position, payload FROM tasks WHERE position = ?"
        return task_json(*self._database.execute(query, (position,)).fetchone())
