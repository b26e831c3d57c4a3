"""Stands between the loader and the blackboard, so that the rest of the monitor sees only single rows."""

import math
import time
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from swarmrun.blackboard.messages import BoardEvent
from swarmrun.launch.config import RunConfig
from swarmrun.outputs.records import SPAWNED_FROM
from swarmrun_agent.monitor.shared_calls import duplicates, unpacker
from swarmrun_agent.monitor.shared_calls.document_order import DocumentOrder, workers_with_documents
from swarmrun_agent.monitor.shared_calls.log import SharingLine, SharingLog
from swarmrun_agent.monitor.shared_calls.pack_keys import PACK_PREFIX, positions_in, rows_of
from swarmrun_agent.monitor.shared_calls.packer import Packer
from swarmrun_agent.monitor.shared_calls.row_outcomes import RowOutcomes
from swarmrun_agent.monitor.shared_calls.row_prompts import RowPrompts
from swarmrun_agent.monitor.tasks.event_recorder import as_failure
from swarmrun_agent.monitor.tasks.index import Entry, TaskIndex
from swarmrun_agent.monitor.tasks.ledger import Ledger

_COMPLETED, _FAILED, _PARKED = "task:completed", "task:failed", "task:parked"


def needs_sharing(config: RunConfig) -> bool:
    shares = any(each.deduplicate or each.rows_per_call for each in config.spec.workers)
    return shares or bool(workers_with_documents(config))


class CallSharing:
    """The loader's RowGatherer. It also turns the events of shared calls into an event for each row."""

    def __init__(
        self,
        config: RunConfig,
        index: TaskIndex,
        ledger: Ledger,
        apply: Callable[[Iterable[BoardEvent]], None],
        commit: Callable[[], None],
    ) -> None:
        self._apply, self._commit, self._needs_commit = apply, commit, False
        self._config, self._index, self._ledger = config, index, ledger
        self._prompts = RowPrompts(config.spec)
        self._log, self.outcomes = SharingLog(ledger.buffer), RowOutcomes(config.spec)
        self._unpacker = unpacker.Unpacker(config, index, self._log, self.outcomes)
        ledger.savings.sources[unpacker.KIND] = lambda _: self._unpacker.saved()
        ledger.savings.sources[duplicates.KIND] = lambda _: self._duplicates.saved()
        self.reopen()

    def reopen(self) -> None:
        """Forgets what was not posted, and takes the rows of the blackboard's packs to be under way."""
        spec, index, ledger, prompts = self._config.spec, self._index, self._ledger, self._prompts
        self._packer = Packer(spec, index, ledger.window, self._log, prompts)
        self._duplicates = duplicates.Duplicates(spec, index, ledger, self._log, prompts, self.outcomes)
        self._documents = DocumentOrder(self._config, index, prompts)
        self._alone: list[Entry] = []
        self._parked_packs: set[str] = set()
        for key in [key for key in ledger.window.tasks if key.startswith(PACK_PREFIX)]:
            for entry in rows_of(key, self._index):
                ledger.states.retry(entry.position)
                ledger.window.add(entry.key, entry.json)

    @property
    def holds_rows(self) -> bool:
        return self._documents.held > 0

    def takes(self, entry: Entry, rank: int) -> bool:
        """Whether the row is not to be posted now, by itself."""
        return (
            self._packer.resumes(entry, rank)
            or self._duplicates.takes(entry)
            or self._packer.takes(entry, rank)
            or self._documents.takes(entry, rank)
        )

    def take_held(self) -> tuple[Entry, int]:
        return self._documents.take_next()

    def pack_again(self, key: str) -> Entry | None:
        return self._packer.formed_again(key) if key.startswith(PACK_PREFIX) else None

    def halve_parked_pack(self) -> str | None:
        """Replaces the smallest pack that the budget refused with its halves, and returns its key.

        Once a single row has been refused, only a pack with a far shorter row is worth splitting. The others
        stay whole for a larger budget.
        """
        shortest_refused = math.inf
        for key in sorted(self._parked_packs, key=lambda each: (len(positions_in(each)), each)):
            rows = rows_of(key, self._index)
            if not rows or rows[0].worker in self._ledger.window.held_back:
                continue
            shortest = min(len(each.json) for each in rows)
            if len(rows) == 1:
                shortest_refused = min(shortest_refused, shortest)
            elif 2 * shortest < shortest_refused:
                self._parked_packs.remove(key)
                self._packer.halve(rows)
                self._needs_commit = True  # Otherwise a crash would bring the pack back beside its halves.
                return key
        return None

    def take_ready(self, *, all_read: bool) -> list[tuple[Entry, int]]:
        """The tasks to post, with their ranks: packs, and the rows that have to be asked alone."""
        alone, self._alone = self._alone, []
        for entry in alone:
            self._ledger.window.remove(entry.key)
        ranked = [(entry, self._index.placement(entry.position).rank) for entry in alone]
        packs = self._packer.take_ready(all_read=all_read)
        self._needs_commit |= any(task.position >= SPAWNED_FROM for task, _ in packs)
        return ranked + packs

    def before_posting(self) -> None:
        self._apply(self._duplicate_events())
        # A pack's key names its rows by position, which a spawned row keeps only once it is committed.
        if self._needs_commit:
            self._needs_commit = False
            self._commit()

    def row_events(self, event: BoardEvent) -> Iterator[BoardEvent]:
        """The event with rows in place of packs, and then those of the duplicates that it answers."""
        if event.type == "task:abandoned":
            event = as_failure(event)
        if event.type not in (_COMPLETED, _FAILED, _PARKED):
            yield event
            return
        settled = list(self._settled_rows(event))
        if settled:
            yield replace(event, keys=[key for key, _ in settled], outcomes=[each for _, each in settled])
        for key, outcome in settled if event.type != _PARKED else ():
            if (position := self._index.position_of_key(key)) is not None:
                self._duplicates.note_outcome(position, outcome)
        yield from self._duplicate_events()

    def _duplicate_events(self) -> Iterator[BoardEvent]:
        events: dict[str, BoardEvent] = {}
        for entry, outcome in self._duplicates.take_outcomes():
            kind = _COMPLETED if outcome.status == "complete" else _FAILED
            event = events.get(kind) or events.setdefault(kind, BoardEvent(kind, int(time.time() * 1000)))
            event.keys.append(entry.key)
            event.outcomes.append(outcome.json())
        yield from events.values()

    def _settled_rows(self, event: BoardEvent) -> Iterator[tuple[str, str]]:
        for key, outcome in zip(event.keys, event.outcomes, strict=True):
            if not key.startswith(PACK_PREFIX):
                yield (
                    key,
                    outcome if event.type == _PARKED else self._unpacker.with_share_of_pack(key, outcome),
                )
                continue
            self._ledger.window.remove(key)
            self._parked_packs.discard(key)
            if event.type == _PARKED:
                self._parked_packs.add(key)
                self._log.write(SharingLine(formed=key))  # A crash may have lost the first such line.
                yield from ((entry.key, "") for entry in rows_of(key, self._index))
                continue
            for entry, own in self._unpacker.unpack(key, outcome):
                if own:
                    yield entry.key, own
                # A row that is not in the window was packed before a crash, and is still to be read.
                elif entry.key in self._ledger.window.tasks:
                    self._alone.append(entry)
