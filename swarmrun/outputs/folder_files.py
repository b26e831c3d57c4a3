"""An output's files on a disk."""

import os
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO


class FolderFiles:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        self._write(name, parts, os.replace)

    def create(self, name: str, content: bytes) -> None:
        self._write(name, [content], os.link)

    def read(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def open(self, name: str) -> BinaryIO:
        return (self._root / name).open("rb")

    def exists(self, name: str) -> bool:
        return (self._root / name).exists()

    def children(self, folder: str) -> Iterable[str]:
        return (path.name for path in (self._root / folder).glob("*"))

    def delete(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)

    def _write(self, name: str, parts: Iterable[bytes], place: Callable[[Path, Path], None]) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("wb") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            place(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
