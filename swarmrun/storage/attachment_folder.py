"""The files that a run's rows attach, each under the hash of its content."""

import hashlib
import re
from pathlib import Path
from uuid import uuid4

MAX_ATTACHMENT_BYTES = 64 * 2**20
# Anthropic's limit on the images in a request is the strictest.
MAX_IMAGES = 100
_HASH = re.compile("[0-9a-f]{64}")


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class AttachmentFolder:
    """Holds a link to each local file and a copy of any other. It is filled anew when the inputs are read."""

    def __init__(self, scratch: Path) -> None:
        self._folder = scratch / "attachments"

    def add(self, content: bytes, original: Path | None = None) -> str:
        """Returns the hash. `original` is the local file that has this content, if one does."""
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        # An agent may be reading the earlier entry while a restarted monitor adds it again.
        draft = self._folder / f"draft-{uuid4().hex}"
        if original:
            draft.symlink_to(original.absolute())
        else:
            draft.write_bytes(content)
        return draft.replace(self._folder / content_hash(content)).name

    def read(self, sha256: str) -> bytes:
        """Raises OSError if there is no such file. The caller checks that it has not changed."""
        if not _HASH.fullmatch(sha256):
            raise FileNotFoundError(sha256)
        with (self._folder / sha256).open("rb") as file:
            return file.read(MAX_ATTACHMENT_BYTES)

    def files(self) -> list[Path]:
        return sorted(each for each in self._folder.glob("*") if _HASH.fullmatch(each.name))
