"""Gathers rows into packs, each of which is one task on the blackboard.

A pack is journaled when it is formed, and is formed in the same way after a crash. So its request stays the
same, and a reply in the call log or in a provider's batch is found again.
"""

import math
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import msgspec

from swarmrun.common.text import as_text
from swarmrun.outputs.records import SPAWNED_FROM, decode_record, joined, task_json
from swarmrun.prompts.attachments import ATTACHED_FIELD
from swarmrun.spec import Spec
from swarmrun.spec.shared_calls import MAX_PACK_CHARS, compared_share
from swarmrun.workers.pack import PackRow
from swarmrun_agent.monitor.shared_calls.log import SharingLine, SharingLog
from swarmrun_agent.monitor.shared_calls.pack_keys import pack_key, rows_of
from swarmrun_agent.monitor.shared_calls.row_prompts import RowPrompts
from swarmrun_agent.monitor.tasks.index import Entry, TaskIndex
from swarmrun_agent.monitor.tasks.window import BoardWindow

# A pack that is not full waits this long while other tasks may yet bring it more rows.
GATHERING_SECONDS = 10.0
# Multiples of this number are spread evenly, and never in step with the size of a pack.
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class _Group(NamedTuple):
    """What the rows of one pack have in common."""

    worker: str
    rank: int
    settings: str | None
    is_spawned: bool


@dataclass
class _OpenPack:
    rows: list[tuple[Entry, str]] = field(default_factory=list)
    chars: int = 0
    began: float = field(default_factory=time.monotonic)


class Packer:
    """Takes rows from the loader, and gives it packs to post. The rows count as posted meanwhile."""

    def __init__(
        self, spec: Spec, index: TaskIndex, window: BoardWindow, log: SharingLog, prompts: RowPrompts
    ) -> None:
        self._index, self._window, self._log, self._prompts = index, window, log, prompts
        self._workers = {each.name: each for each in spec.workers if each.rows_per_call}
        self._gathering: dict[_Group, _OpenPack] = {}
        self._ready: list[tuple[Entry, int]] = []
        self._known_rows, self._seen = cache(index.count_for), Counter[str]()

    def resumes(self, entry: Entry, rank: int) -> bool:
        """Whether the row is in a pack already. Unless that waits for a batch, it is posted again."""
        if not (key := self._log.open_packs.get(entry.position)):
            return False
        if key in self._window.deferred:
            return True
        if pack := self.formed_again(key):
            self._ready.append((pack, rank))
        return pack is not None

    def formed_again(self, key: str) -> Entry | None:
        rows = rows_of(key, self._index)
        return self._task(key, [(each, self._text(each) or "") for each in rows]) if rows else None

    def halve(self, rows: list[Entry]) -> None:
        """Forms two packs from the rows of one that has left the blackboard."""
        self._log.write(SharingLine(halved=pack_key(rows)))
        texts, middle = [(each, self._text(each) or "") for each in rows], len(rows) // 2
        for half in (texts[:middle], texts[middle:]):
            self._form(half, self._index.placement(rows[0].position).rank)

    def takes(self, entry: Entry, rank: int) -> bool:
        """Whether the row joins a new pack."""
        if not (worker := self._workers.get(entry.worker)) or entry.key in self._log.unanswered:
            return False
        if (text := self._text(entry)) is None:
            return False
        self._seen[entry.worker] += 1
        group = _Group(entry.worker, rank, entry.settings, entry.position >= SPAWNED_FROM)
        if group in self._gathering and self._gathering[group].chars + len(text) > MAX_PACK_CHARS:
            self._close(group)
        pack = self._gathering.setdefault(group, _OpenPack())
        pack.rows.append((entry, text))
        pack.chars += len(text)
        self._window.add(entry.key, entry.json)
        if len(pack.rows) == worker.rows_per_call:
            self._close(group)
        return True

    def take_ready(self, *, all_read: bool) -> list[tuple[Entry, int]]:
        """The tasks to post, with their ranks. `all_read` says that the loader has no more rows for now."""
        gathered = sum(len(pack.rows) for pack in self._gathering.values())
        is_idle = len(self._window.tasks) == gathered
        for group, pack in list(self._gathering.items()):
            has_waited = time.monotonic() - pack.began > GATHERING_SECONDS
            may_grow = group.is_spawned or self._window.rationed_queues
            if all_read and (not may_grow or is_idle or has_waited):
                self._close(group)
        ready, self._ready = self._ready, []
        return ready

    def _close(self, group: _Group) -> None:
        """Even one row makes a pack, so that its answer is found if an update packs it otherwise."""
        self._form(self._gathering.pop(group).rows, group.rank)

    def _form(self, rows: list[tuple[Entry, str]], rank: int) -> None:
        self._log.write(SharingLine(formed=(key := pack_key([entry for entry, _ in rows]))))
        self._ready.append((self._task(key, rows), rank))

    def _task(self, key: str, rows: list[tuple[Entry, str]]) -> Entry:
        first = rows[0][0]
        known = max(self._known_rows(first.worker), self._seen[first.worker])
        share = compared_share(self._workers[first.worker], known)
        if first.position in self._log.halved_rows:  # The whole pack may have paid for its comparisons.
            share = 0
        packed = []
        for entry, text in rows:
            is_compared = (entry.position + 1) * _GOLDEN_RATIO % 1 < share
            packed.append(PackRow(decode_record(entry.json).task_id, entry.position, text, is_compared))
            if entry.key not in self._window.tasks:
                self._window.add(entry.key, entry.json)
        task = task_json(f'"{key}"', first.worker, first.position, as_text({"rows": packed}))
        return Entry(first.position, key, first.worker, joined(task, '{"isPack":true}'), None, first.settings)

    def _text(self, entry: Entry) -> str | None:
        """The row's prompt, or None if the row needs a task of its own."""
        row, limits = self._prompts.row(entry), msgspec.json.decode(entry.settings or "{}")
        if limits.get("maxTokensPerExecution") or limits.get("ttlMs") or ATTACHED_FIELD in row:
            return None
        return self._prompts.render(entry.worker, row)
