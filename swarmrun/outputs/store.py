"""Whole files, written atomically and durably, in a folder or an object store. Nothing is appended to.

Every fault of the storage is an OSError.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from swarmrun.outputs.bucket_files import BucketFiles
from swarmrun.outputs.folder_files import FolderFiles
from swarmrun.remote.access import is_bucket
from swarmrun.remote.buckets import Bucket
from swarmrun.spec.base import ObjectRef


class Store:
    def __init__(self, root: Path | str, secret: ObjectRef | None = None) -> None:
        self.root = root
        self._files = BucketFiles(Bucket(str(root), secret)) if is_bucket(root) else FolderFiles(Path(root))

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        self._files.put(name, parts)

    def create(self, name: str, content: bytes) -> None:
        """Raises FileExistsError if another writer was first."""
        self._files.create(name, content)

    def read(self, name: str) -> bytes:
        return self._files.read(name)

    def lines(self, name: str) -> Iterator[bytes]:
        with self._files.open(name) as file:
            yield from file

    def exists(self, name: str) -> bool:
        """Whether there is a file or a folder of this name."""
        return self._files.exists(name)

    def list(self, folder: str) -> list[str]:
        return sorted({f"{folder}/{name}" for name in self._files.children(folder) if name[:1] not in "."})

    def delete(self, name: str) -> None:
        self._files.delete(name)
