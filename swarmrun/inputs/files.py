"""From an input's uri to its files, in a fixed order."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from swarmrun.errors import InputError
from swarmrun.inputs.formats import SUFFIXES
from swarmrun.inputs.row import File
from swarmrun.outputs.layout import is_output
from swarmrun.spec.inputs import Format, Input

_SNIFFED_BYTES = 8192


def find_files(source: Input, uri: str, home: Path) -> Iterator[tuple[File, Format]]:
    if "://" in uri:
        raise InputError(f"{uri}: only local files, globs and folders can be read")
    pattern = os.path.expanduser(uri)
    named = (home / pattern).exists()
    matches = [pattern] if named else sorted(glob.glob(pattern, root_dir=home, recursive=True))
    if not matches:
        raise InputError(f"{uri}: no such file or folder in {home}")
    for match in matches:
        file = File(home / match, os.path.normpath(match))
        if not named and any(is_output(home / folder) for folder in Path(match).parents):
            continue
        if file.path.is_dir():
            found = _walk(file) if named else ()
            yield from ((each, source.format or "text") for each in found if _is_text(each, source))
        elif _is_text(file, source):
            yield file, source.format or SUFFIXES.get(file.path.suffix.lower(), "text")
        elif named:
            raise InputError(f"{uri} is not a text file; if it is UTF-16, set the input's encoding to utf-16")


def _walk(folder: File) -> Iterator[File]:
    """Skips what is hidden (.git, .env), runs' outputs, and links that lead out of the folder."""
    root = folder.path.resolve()

    def walk(path: Path, name: str) -> Iterator[File]:
        for child in sorted(path.iterdir()):
            file = File(child, os.path.normpath(f"{name}/{child.name}"))
            if child.name.startswith("."):
                continue
            if child.is_symlink() and not (child.is_file() and child.resolve().is_relative_to(root)):
                continue
            if child.is_file():
                yield file
            elif child.is_dir() and not is_output(child):
                yield from walk(*file)

    return walk(*folder)


def _is_text(file: File, source: Input) -> bool:
    if source.encoding.startswith(("utf-16", "utf-32")):
        return True
    with file.path.open("rb") as binary:
        return b"\0" not in binary.read(_SNIFFED_BYTES)
