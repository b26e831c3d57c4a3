"""The votes of tasks that the budget or a halt cut off. They are paid for, so a resumed run uses them."""

import msgspec
from msgspec import Raw, Struct

from swarmrun.answers import digest
from swarmrun.outputs.journal import Journal
from swarmrun.spec.prompts import as_text
from swarmrun_agent.monitor.identity import INPUTS

NO_VOTES = "[]"


class _Entry(Struct):
    key: str
    # A manifest may be mended while it has no results, and the votes then answer another question.
    edition: str
    votes: Raw


class KeptVotes:
    def __init__(self, journal: Journal) -> None:
        fingerprint = journal.identity.fingerprint if journal.identity else {}
        # A raised limit changes the inputs, so each entry goes by its own task instead.
        self._workers = fingerprint | {INPUTS: ""}
        entries = (msgspec.json.decode(line, type=_Entry) for line in journal.lines("votes"))
        self._kept = {each.key: (each.edition, bytes(each.votes).decode()) for each in entries}

    def of(self, key: str, task: str) -> str | None:
        edition, votes = self._kept.get(key, ("", NO_VOTES))
        return votes if votes != NO_VOTES and edition == digest([self._workers, task]) else None

    def keep(self, key: str, task: str, votes: str) -> str:
        """Returns the line for the journal."""
        edition = digest([self._workers, task])
        self._kept[key] = edition, votes
        return as_text(_Entry(key, edition, Raw(votes))) + "\n"
