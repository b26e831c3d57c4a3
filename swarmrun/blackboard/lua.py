"""Assembles the scripts from their parts."""

import re
from functools import cache
from importlib.resources import files

_SCRIPTS = files(__package__) / "scripts"
_INCLUDE = re.compile(r"^--- @include (\w+)$", re.MULTILINE)
# A Redis at its maxmemory refuses only these. The rest is the work that frees memory, so it must go on.
_ONLY_ADDING = {"post", "cache"}


@cache
def script_source(name: str) -> str:
    """The script, after includes/state.lua, with each `--- @include part` replaced by that part once."""
    included: set[str] = set()

    def include(match: re.Match[str]) -> str:
        if match[1] in included:
            return ""
        included.add(match[1])
        return _INCLUDE.sub(include, (_SCRIPTS / "includes" / f"{match[1]}.lua").read_text())

    flags = "" if name in _ONLY_ADDING else "#!lua flags=allow-oom\n"
    return flags + _INCLUDE.sub(include, "--- @include state\n" + (_SCRIPTS / f"{name}.lua").read_text())
