"""The votes of tasks that the budget or a halt cut off. They are paid for, so a resumed run gets them back."""

import msgspec
from msgspec import Raw, Struct

from swarmrun.answers import digest
from swarmrun.outputs.journal import Journal
from swarmrun.spec.prompts import as_text


class _Entry(Struct):
    key: str
    # A manifest may be mended while it has no results, and the votes then answer another question.
    edition: str
    votes: Raw


class KeptVotes:
    def __init__(self, journal: Journal) -> None:
        self._edition = digest(journal.identity and journal.identity.fingerprint)
        entries = (msgspec.json.decode(line, type=_Entry) for line in journal.lines("votes"))
        self.by_key = {each.key: bytes(each.votes).decode() for each in entries if each.edition == self._edition}

    def keep(self, key: str, votes: str) -> str:
        """Returns the line for the journal."""
        self.by_key[key] = votes
        return as_text(_Entry(key, self._edition, Raw(votes))) + "\n"
