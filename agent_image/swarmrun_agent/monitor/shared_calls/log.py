"""The journal's lines about shared calls, from which a monitor that starts again knows where it stood."""

from collections import Counter, defaultdict

import msgspec
from msgspec import Struct

from swarmrun.common.text import as_text
from swarmrun.outputs.records import TaskUsage
from swarmrun_agent.monitor.shared_calls.pack_keys import positions_in
from swarmrun_agent.monitor.tasks.journal_buffer import JournalBuffer


class Unanswered(Struct, array_like=True):
    """Why a pack left a row to be asked alone, and the row's share of what the pack used."""

    problem: str
    usage: TaskUsage


class SharingLine(Struct, omit_defaults=True):
    """One change: a pack was formed, halved or has ended, or duplicates were answered."""

    formed: str = ""
    halved: str = ""
    ended: str = ""
    unanswered: dict[str, Unanswered] = {}
    """The keys are those of the rows' tasks."""
    counts: dict[str, dict[str, int]] = {}
    """By kind of saving, what to add to its figures."""


class SharingLog:
    """Journals each change, and keeps what the changes add up to."""

    def __init__(self, buffer: JournalBuffer) -> None:
        self._buffer = buffer
        # For the position of each row in a pack that has not ended, this has the pack's key.
        self.open_packs: dict[int, str] = {}
        self.halved_rows: set[int] = set()
        self.unanswered: dict[str, Unanswered] = {}
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for line in buffer.lines("sharing"):
            self._apply(msgspec.json.decode(line, type=SharingLine))

    def write(self, line: SharingLine) -> None:
        self._buffer.write("sharing", as_text(line) + "\n")
        self._apply(line)

    def _apply(self, line: SharingLine) -> None:
        if line.formed:
            self.open_packs |= dict.fromkeys(positions_in(line.formed), line.formed)
        if line.halved:
            self.halved_rows.update(positions_in(line.halved))
        for position in positions_in(line.ended) if line.ended else ():
            if self.open_packs.get(position) == line.ended:
                del self.open_packs[position]
        self.unanswered |= line.unanswered
        for kind, counts in line.counts.items():
            self.counts[kind].update(counts)
