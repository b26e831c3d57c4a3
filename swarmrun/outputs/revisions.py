"""Each revision of a run has an output of its own, in a folder within the first one's."""

import re
from pathlib import Path

from swarmrun.outputs.layout import COMMITS
from swarmrun.outputs.store import Store

_FOLDER = "revisions"


def revision_location(output: Path | str, revision: int) -> str:
    return str(output) if revision == 1 else f"{str(output).rstrip('/')}/{_FOLDER}/{revision}"


def split_revision(target: str) -> tuple[str, int | None]:
    """`reviews@2` is revision 2 of `reviews`."""
    named = None if Path(target).exists() else re.fullmatch(r"(.+)@([0-9]+)", target)
    return (named[1], int(named[2])) if named else (target, None)


def named_output(target: str) -> str:
    """The output of the revision that is named, or else of the latest."""
    first, revision = split_revision(target)
    return revision_location(first, revision or latest_revision(first))


def latest_revision(output: Path | str) -> int:
    store = Store(output)
    found = (Path(each).name for each in store.list(_FOLDER) if store.exists(f"{each}/{COMMITS}"))
    return max((int(name) for name in found if name.isdecimal()), default=1)
