"""The run's shared memory: parts of its results, by topic and key. It is rebuilt from the records."""

import sqlite3
from typing import Any

import msgspec

from swarmrun.common.full_text import best_rows, full_text_table
from swarmrun.common.text import as_text
from swarmrun.prompts.expressions import Expression
from swarmrun.spec import Spec
from swarmrun.spec.tools import offers_any

PAGE_BYTES = 2**20
ANSWER_BYTES = 32 * 2**20
_RECALLED = 10
_SCHEMA = """
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    CREATE TABLE entries (position, number, entry, PRIMARY KEY (position, number));
    CREATE TABLE keys (topic, key, position, number, PRIMARY KEY (topic, key, position, number))
        WITHOUT ROWID;
    CREATE TABLE uses (topic, key, position, PRIMARY KEY (topic, key, position)) WITHOUT ROWID;
"""
_ENTRIES = "FROM keys JOIN entries USING (position, number) WHERE topic = ? AND"


class Learned(msgspec.Struct):
    """What one record adds to the memory."""

    entries: list[tuple[str, list[str], bytes]]
    """Each item has a topic, the keys and the entry as JSON."""
    problem: str | None = None
    """Why something is left out."""
    failed: bool = False
    """Whether a rule gave nothing at all because of a problem."""


class Memory:
    """The entries of the shared memory, in a temporary database."""

    def __init__(self, spec: Spec) -> None:
        self._database = sqlite3.connect("")  # A temporary file, which goes when the process does.
        self._database.executescript(_SCHEMA)
        self._is_searched = offers_any(spec, "recall")
        if self._is_searched:
            self._database.executescript(full_text_table("notes", "position", "source"))
        self._rules = {
            worker.name: [(rule, Expression(rule.each, worker.output_schema)) for rule in worker.remember]
            for worker in spec.workers
        }

    def learn(self, record: dict[str, Any], earlier: dict[str, Any] | None = None) -> Learned:
        database, position = self._database, record["position"]
        if earlier:
            database.execute("DELETE FROM entries WHERE position = ?", (position,))
            database.executemany(
                "DELETE FROM keys WHERE topic = ? AND key = ? AND position = ?",
                [
                    (topic, key, position)
                    for topic, keys, _ in self.entries_of(earlier).entries
                    for key in keys
                ],
            )
        learned = self.entries_of(record)
        for number, (topic, keys, entry) in enumerate(learned.entries):
            database.execute("INSERT INTO entries VALUES (?, ?, ?)", (position, number, entry))
            rows = [(topic, key, position, number) for key in keys]
            database.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?, ?, ?)", rows)
        if self._is_searched:
            self._index(record, learned, replace=bool(earlier))
        uses = [(topic, key, position) for topic, key in record.get("recalled", ())]
        database.executemany("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", uses)
        return learned

    def _index(self, record: dict[str, Any], learned: Learned, *, replace: bool) -> None:
        if replace:
            self._database.execute("DELETE FROM notes WHERE position = ?", (record["position"],))
        notes = record.get("remembered", []) if record["status"] == "complete" else []
        texts = [*notes, *(entry.decode() for *_, entry in learned.entries)]
        rows = [(text, record["position"], record["taskId"]) for text in texts]
        self._database.executemany("INSERT INTO notes VALUES (?, ?, ?)", rows)

    def search(self, query: str) -> list[str]:
        """The notes and entries that best match the query, each after the id of the task that left it."""
        reading = "SELECT 'From task ' || source || ': ' || text FROM notes WHERE rowid = ?"
        rows = best_rows(self._database, "notes", query, _RECALLED)
        return [self._database.execute(reading, (row,)).fetchone()[0] for row in rows]

    def recall(self, topic: str, keys: list[str], limit: int) -> dict[str, list[msgspec.Raw]] | None:
        """Returns up to `limit` entries for each key, or None if together they are too large."""
        query = f"SELECT entry {_ENTRIES} key = ? ORDER BY position, number LIMIT ?"
        found: dict[str, list[msgspec.Raw]] = {}
        size = 0
        for key in dict.fromkeys(keys):
            for (entry,) in self._database.execute(query, (topic, key, limit)):
                if (size := size + len(entry)) > ANSWER_BYTES:
                    return None
                found.setdefault(key, []).append(msgspec.Raw(entry))
        return found

    def browse(self, topic: str, after: list[Any] | None) -> dict[str, Any]:
        query = f"SELECT key, position, number, entry {_ENTRIES} (key, position, number) > (?, ?, ?)"
        rows = self._database.execute(
            f"{query} ORDER BY key, position, number", (topic, *(after or ("", -1, -1)))
        )
        entries: list[dict[str, Any]] = []
        size, uses = 0, dict[str, int]()
        for key, position, number, entry in rows:
            if key not in uses:
                counting = "SELECT count(*) FROM uses WHERE topic = ? AND key = ?"
                (uses[key],) = self._database.execute(counting, (topic, key)).fetchone()
            entries.append({"key": key, "entry": msgspec.Raw(entry), "uses": uses[key]})
            if (size := size + len(entry)) >= PAGE_BYTES:
                return {"entries": entries, "next": [key, position, number]}
        return {"entries": entries, "next": None}

    def entries_of(self, record: dict[str, Any]) -> Learned:
        learned = Learned([])
        for rule, each in self._rules[record["taskType"]] if record["status"] == "complete" else ():
            before, problem = len(learned.entries), each.missing(record)
            try:
                entries = each.value(record) or ()
                for entry in [entries] if isinstance(entries, dict | str) else entries:
                    if not isinstance(entry, dict) or (keys := entry.get(rule.key_field)) is None:
                        problem = problem or f"{rule.each}: an entry has no field {rule.key_field!r}"
                        continue
                    keys = keys if isinstance(keys, list) else [keys]
                    if texts := [as_text(key) for key in keys if key is not None]:
                        learned.entries.append((rule.topic, texts, msgspec.json.encode(entry)))
            except Exception as error:  # Jinja's filters are lazy, so they fail here, in any way.
                problem = problem or str(error)
            if problem:
                learned.problem = problem
                learned.failed |= len(learned.entries) == before
        return learned
