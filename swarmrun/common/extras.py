"""Checks for the optional extras. Heavy libraries are imported only by the runs that use them."""

from functools import lru_cache
from importlib.util import find_spec

from swarmrun.errors import SwarmError


# The search reads the disk, and is asked for with each attachment. A failure is not cached.
@lru_cache
def require(module: str, extra: str, purpose: str) -> None:
    """Raises SwarmError, with the command that installs the extra, if the module is missing."""
    if not (find_spec(module.partition(".")[0]) and find_spec(module)):
        advice = f"in its source folder, run `make install` or `pip install '.[{extra}]'`"
        raise SwarmError(f"{purpose} needs SwarmRun's extra `{extra}`; {advice}")
