"""Holds back rows that would make the same request as another, and gives them that row's outcome."""

import hashlib
import sqlite3
from collections.abc import Iterator
from functools import cached_property

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from swarmrun.common.money import NANODOLLARS
from swarmrun.common.text import as_text
from swarmrun.outputs.records import Outcome, TaskError, TaskUsage, decode_record, decode_task
from swarmrun.prompts.attachments import ATTACHED_FIELD
from swarmrun.spec import Spec
from swarmrun_agent.monitor.shared_calls.log import SharingLine, SharingLog
from swarmrun_agent.monitor.shared_calls.row_outcomes import RowOutcomes
from swarmrun_agent.monitor.shared_calls.row_prompts import RowPrompts
from swarmrun_agent.monitor.tasks.index import Entry, TaskIndex
from swarmrun_agent.monitor.tasks.ledger import Ledger
from swarmrun_agent.monitor.tasks.savings import Saved
from swarmrun_agent.monitor.tasks.states import OPEN

KIND = "deduplicate"
_KEPT = ("reasoning", "logprobs", "probabilities")
# The original of a request is the row that makes it. Its outcome is NULL until it has one.
_SCHEMA = """
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    CREATE TABLE originals (position INTEGER PRIMARY KEY, request UNIQUE, id, outcome);
    CREATE TABLE waiting (original, position, PRIMARY KEY (original, position)) WITHOUT ROWID;
"""


class _Copied(Struct, rename="camel", omit_defaults=True):
    """What a duplicate takes from its original's outcome, and the usage that it thereby saves."""

    result: Raw = Raw()
    error: TaskError | None = None
    usage: TaskUsage = msgspec.field(default_factory=TaskUsage)
    reasoning: Raw | UnsetType = UNSET
    logprobs: Raw | UnsetType = UNSET
    probabilities: Raw | UnsetType = UNSET


_decode = msgspec.json.Decoder(_Copied).decode


class Duplicates:
    """Knows every distinct request of the workers that deduplicate, in a database on disk."""

    def __init__(
        self,
        spec: Spec,
        index: TaskIndex,
        ledger: Ledger,
        log: SharingLog,
        prompts: RowPrompts,
        outcomes: RowOutcomes,
    ) -> None:
        self._index, self._ledger, self._log, self._outcomes = index, ledger, log, outcomes
        self._workers = {each.name: each for each in spec.workers if each.deduplicate}
        self._prompts = prompts
        self._has_begun = False
        self._answerable: list[tuple[Entry, str, _Copied]] = []

    def takes(self, entry: Entry) -> bool:
        """Whether another row makes this one's request. If none does, this row becomes the original."""
        if not (request := self._request(entry)):
            return False
        query = "SELECT position, id, outcome FROM originals WHERE request = ?"
        if not (found := self._database.execute(query, (request,)).fetchone()):
            _add_original(self._database, entry, request)
            return False
        original, original_id, outcome = found
        if original == entry.position:
            return False
        if outcome:
            self._answerable.append((entry, original_id, _decode(outcome)))
        else:
            self._database.execute("INSERT OR IGNORE INTO waiting VALUES (?, ?)", (original, entry.position))
        return True

    def note_outcome(self, position: int, outcome: str) -> None:
        """Takes the outcome of any row. If others wait for it, `take_outcomes` then has theirs."""
        if not self._has_begun:
            return
        database, query = self._database, "SELECT id FROM originals WHERE position = ?"
        if not (found := database.execute(query, (position,)).fetchone()):
            return
        copied = _decode(outcome)
        database.execute("UPDATE originals SET outcome = ? WHERE position = ?", (as_text(copied), position))
        waiting = database.execute("SELECT position FROM waiting WHERE original = ?", (position,))
        self._answerable += [(self._index.entry(each), found[0], copied) for (each,) in waiting]
        database.execute("DELETE FROM waiting WHERE original = ?", (position,))

    def take_outcomes(self) -> Iterator[tuple[Entry, Outcome]]:
        """The duplicates whose originals have ended, with their outcomes."""
        answerable, self._answerable = self._answerable, []
        counts = dict.fromkeys(("rows", "calls", "tokens", "cost"), 0)
        for entry, original_id, copied in answerable:
            if not self._is_open(entry):
                continue
            if copied.error:
                yield entry, Outcome("failed", error=copied.error, duplicate_of=original_id)
                continue
            counts["rows"] += 1
            counts["calls"] += bool(copied.usage.tokens)
            counts["tokens"] += copied.usage.tokens
            counts["cost"] += round(copied.usage.usd * NANODOLLARS)
            kept = {name: getattr(copied, name) for name in _KEPT}
            yield entry, self._outcomes.complete(entry, copied.result, [], duplicate_of=original_id, **kept)
        if counts["rows"]:
            self._log.write(SharingLine(counts={KIND: counts}))

    def saved(self) -> Saved:
        counts = self._log.counts[KIND]
        message = f"{counts['rows']:,} rows took the answer of a row with the same request."
        return Saved(counts["cost"], counts["tokens"], counts["calls"], message if counts["rows"] else "")

    @cached_property
    def _database(self) -> sqlite3.Connection:
        """It starts with the complete rows, duplicates too, whose original an update may have removed."""
        database, index = sqlite3.connect(""), self._index
        database.executescript(_SCHEMA)
        for line in self._ledger.buffer.lines("complete"):
            record = decode_record(line)
            # A cascade's cheap answer is no reply to the worker's request.
            if record.task_type in self._workers and record.cascade_score is None:
                entry = index.entry(record.position)
                _add_original(database, entry, self._request(entry), as_text(_decode(line)))
        # The loader passes over the rows that are under way, including those that wait for a batch.
        under_way = map(index.position_of_key, self._ledger.window.keys_under_way())
        for position in {*self._log.open_packs, *under_way}:
            if position is not None and (row := index.find(position)) and self._is_open(row):
                _add_original(database, row, self._request(row))
        self._has_begun = True
        return database

    def _is_open(self, entry: Entry) -> bool:
        return self._ledger.states.of(entry.position) == OPEN

    def _request(self, entry: Entry) -> bytes | None:
        """A hash of all that the row adds to its worker's request, or None if it is not to be shared."""
        if not (worker := self._workers.get(entry.worker)):
            return None
        row, prompt = self._prompts.row(entry), self._prompts.templates[worker.name]
        if url := worker.url_field:  # Only an agent has the page, without which there is no prompt.
            text: str | None = as_text(
                {name: row[name] for name in row if name == url or prompt.shows(name, row)}
            )
        elif (text := self._prompts.render(worker.name, row)) is None:
            return None
        parts = [entry.worker, entry.settings, text, row.get(ATTACHED_FIELD)]
        return hashlib.sha256(as_text(parts).encode()).digest()


def _add_original(
    database: sqlite3.Connection, entry: Entry, request: bytes | None, outcome: str | None = None
) -> None:
    if request:
        row = entry.position, request, decode_task(entry.json).id, outcome
        database.execute("INSERT OR IGNORE INTO originals VALUES (?, ?, ?, ?)", row)
