"""S3, Google Cloud Storage and Azure through obstore, with its errors as the OSErrors of a disk."""

import errno
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO

from swarmrun.extras import require
from swarmrun.remote.access import secret_as_variables
from swarmrun.spec.base import ObjectRef

if TYPE_CHECKING:
    from obstore import ObjectMeta

BLOCK_BYTES = 8 * 2**20
_NO_BUCKET = ("NoSuchBucket", "ContainerNotFound")
_VARIABLES = {"s3": "AWS_", "s3a": "AWS_", "gs": "GOOGLE_"}


class Bucket:
    """The bucket that a URI names. `key` is the rest of the URI, as it was typed."""

    def __init__(self, uri: str, secret: ObjectRef | None) -> None:
        scheme, _, rest = uri.partition("://")
        name, _, self.key = rest.partition("/")
        self.uri, self._secret = f"{scheme}://{name}", secret
        require("obstore", "cloud", f"{scheme}://")
        from obstore.store import from_url

        self._prefix = _VARIABLES.get(scheme, "AZURE_")
        with self.errors(self.key), secret_as_variables(secret):
            self.client = from_url(
                self.uri,
                # Plain HTTP is used only where the user's own endpoint says so.
                client_options={"allow_http": True, "timeout": timedelta(minutes=5)},
                retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=30)},
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Bucket, (f"{self.uri}/{self.key}", self._secret)

    def list(self, folder: str) -> "list[ObjectMeta]":
        """Everything below the folder, at any depth."""
        with self.errors(folder):
            return [each for page in self.client.list(folder or None, chunk_size=1000) for each in page]

    def children(self, folder: str) -> Iterator[str]:
        """The keys of the objects and folders that are directly in it."""
        with self.errors(folder):
            found = self.client.list_with_delimiter(folder or None)
        return chain(found["common_prefixes"], (each["path"] for each in found["objects"]))

    def has_below(self, folder: str) -> bool:
        with self.errors(folder):
            return any(self.client.list(folder or None, chunk_size=1))

    def head(self, key: str) -> "ObjectMeta | None":
        try:
            with self.errors(key):
                return self.client.head(key)
        except FileNotFoundError:
            return None

    def read(self, key: str, **options: Any) -> bytes:
        with self.errors(key):
            return bytes(self.client.get(key, options=options).bytes())  # type: ignore[arg-type]

    def open(self, found: "ObjectMeta") -> BinaryIO:
        return io.BufferedReader(_Ranges(self, found), BLOCK_BYTES)

    @contextmanager
    def errors(self, key: str) -> Iterator[None]:
        from obstore import exceptions

        try:
            yield
        except (exceptions.BaseError, FileNotFoundError, ValueError) as error:
            said = re.sub(r"\?\S*", "", str(error).partition("\n\nDebug source")[0])
            # A store's own message may quote the key id or the signed request. Its code does not.
            if code := re.search(r"<Code>(\w+)</Code>", said):
                said = code[1]
            number = errno.EIO
            if isinstance(error, FileNotFoundError | exceptions.NotFoundError) and said not in _NO_BUCKET:
                number = errno.ENOENT
            elif isinstance(error, exceptions.AlreadyExistsError):
                number = errno.EEXIST
            elif isinstance(error, exceptions.PreconditionError):
                said = "it changed while it was being read"
            else:
                said += f"; check the bucket's name and the {self._prefix}* variables"
            raise OSError(number, said, f"{self.uri}/{key}") from None


class _Ranges(io.RawIOBase):
    """One version of an object as a seekable file, of which only what is read is fetched."""

    def __init__(self, bucket: Bucket, found: "ObjectMeta") -> None:
        self._bucket, self._found, self._position = bucket, found, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._found["size"])[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._found["size"])
        if start >= end:
            return 0
        content = self._bucket.read(self._found["path"], range=(start, end), if_match=self._found["e_tag"])
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
