"""Reads an output folder, whether its run has ended or not."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from swarmrun.errors import OutputError
from swarmrun.outputs.journal import Journal
from swarmrun.outputs.layout import UNFINISHED, is_output
from swarmrun.outputs.published import read_summary
from swarmrun.outputs.store import Store
from swarmrun.spec import Status


class OutputReader:
    def __init__(self, folder: Path) -> None:
        if not is_output(folder):
            raise OutputError(f"{folder} is not the output folder of a run")
        self._store = Store(folder)

    def status(self) -> Status:
        return read_summary(self._store) or Status()

    def records(
        self, selection: Literal["complete", "failed", "unfinished", "all"] = "complete"
    ) -> Iterator[bytes]:
        """One line for each selected task."""
        journal = Journal(self._store)
        if selection in ("complete", "all"):
            yield from journal.lines("complete")
        if selection in ("failed", "all"):
            yield from (line for _, line in journal.failures())
        # While a run goes on, its unfinished tasks are not known.
        if selection in ("unfinished", "all") and self.status().phase.final:
            for name in self._store.list(UNFINISHED):
                yield from self._store.lines(name)
