"""Files, globs and folders on this machine."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swarmrun.errors import InputError
from swarmrun.inputs.file import File, Origin
from swarmrun.outputs.layout import WORK, is_output

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# The .gitignore files above a path, the nearest first.
_Ignores = list[tuple[Path, "GitIgnoreSpec"]]


def local_files(uri: str, home: Path) -> Iterator[File]:
    name = os.path.expanduser(uri)
    path = home / name
    if path.is_dir():
        yield from _walk(path, name, path.resolve(), None)
    elif path.exists():
        yield _file(path, name, "named")
    elif matches := sorted(glob.glob(name, root_dir=home, recursive=True)):
        for match in matches:
            if (home / match).is_file() and not any(_is_ours(home / each) for each in Path(match).parents):
                yield _file(home / match, match, "glob")
    else:
        raise InputError(f"{uri}: no such file or folder in {home}")


def _file(path: Path, name: str, origin: Origin) -> File:
    # A name need not be UTF-8, which JSON must be.
    shown = os.fsencode(os.path.normpath(name)).decode(errors="backslashreplace")
    return File(shown, path.stat().st_size, partial(open, path, "rb"), origin)


def _is_ours(folder: Path) -> bool:
    return is_output(folder) or (folder / WORK / "lock").exists()


def _walk(folder: Path, name: str, root: Path, ignores: _Ignores | None) -> Iterator[File]:
    """Skips what is hidden (.git, .env), runs' outputs, and links that lead out of the root."""
    if (folder / ".git").exists():
        ignores = []
    if ignores is not None and (folder / ".gitignore").is_file():
        ignores = [(folder, _rules(folder / ".gitignore")), *ignores]
    for child in sorted(folder.iterdir()):
        if child.name.startswith(".") or (ignores and _is_ignored(child, ignores)):
            continue
        if child.is_symlink() and not (child.is_file() and child.resolve().is_relative_to(root)):
            continue
        if child.is_file():
            yield _file(child, f"{name}/{child.name}", "folder" if ignores is None else "repository")
        elif child.is_dir() and not _is_ours(child):
            yield from _walk(child, f"{name}/{child.name}", root, ignores)


def _rules(path: Path) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in path.read_text("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError):  # git passes over a pattern that makes no sense.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _is_ignored(path: Path, ignores: _Ignores) -> bool:
    slash = "/" if path.is_dir() else ""
    for folder, rules in ignores:
        if (verdict := rules.check_file(path.relative_to(folder).as_posix() + slash).include) is not None:
            return verdict
    return False
