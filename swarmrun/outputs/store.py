"""Whole files, written atomically and durably. Nothing is appended to, as on an object store."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        self._write(name, parts, os.replace)

    def create(self, name: str, content: bytes) -> None:
        """Raises FileExistsError if another writer was first."""
        self._write(name, [content], os.link)

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def lines(self, name: str) -> Iterator[bytes]:
        with (self.root / name).open("rb") as file:
            yield from file

    def list(self, folder: str) -> list[str]:
        return sorted(f"{folder}/{path.name}" for path in (self.root / folder).glob("[!.]*"))

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def _write(self, name: str, parts: Iterable[bytes], place: Callable[[Path, Path], None]) -> None:
        path = self.root / name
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
