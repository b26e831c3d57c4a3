"""Choices that are the modules of a package, so that adding a file adds a choice."""

from importlib.util import find_spec
from pathlib import Path


def modules_in(package: str, but: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Without importing the package, which builds on the spec."""
    top, *below = package.split(".")
    found = find_spec(top)
    assert found and found.origin
    files = Path(found.origin).parent.joinpath(*below).glob("[a-z]*.py")
    return tuple(sorted(file.stem for file in files if file.stem not in but))
