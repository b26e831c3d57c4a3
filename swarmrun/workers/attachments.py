"""Loads the files that a call attaches, and limits how much of them an agent holds at once."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from swarmrun.common.failures import RunFailed, TaskFailed
from swarmrun.common.limited_subprocess import LimitedSubprocess
from swarmrun.common.text import clip
from swarmrun.common.urls import without_secrets
from swarmrun.errors import SwarmError
from swarmrun.models.media import media_parts
from swarmrun.prompts.attachments import (
    AttachedName,
    attached_in,
    attached_names,
    is_url,
    names_in,
    split_at_attachments,
)
from swarmrun.prompts.messages import ChatMessage, ImagePart, Part, TextPart
from swarmrun.spec import Worker
from swarmrun.storage.attachment_folder import MAX_ATTACHMENT_BYTES, MAX_IMAGES, content_hash
from swarmrun.web.pages import Pages
from swarmrun.workers.attached_files import AttachedFiles
from swarmrun.workers.attempt import WorkerAttempt

# A call under way takes about four times the size of its files, as bytes, as base64 and as a request.
_MOST_HELD_BYTES = 10 * 2**20
_INVALID = "InvalidAttachment"

# A piece of a prompt: text, a file's name, or the bytes that a handler gave.
Piece = str | AttachedName | bytes


def pieces_of(rendered: str, row: Mapping[str, Any]) -> list[Piece]:
    """Files of the row that the prompt gives no place come first, where models read them best."""
    placed = attached_names(rendered)
    others = (AttachedName(name) for name in attached_in(row) if name not in placed)
    return [*others, *split_at_attachments(rendered)]


def given_pieces(attachments: Any) -> list[Piece]:
    """What a handler passes to ctx.ask: one attachment, or a list of them."""
    if isinstance(attachments, list | tuple):
        return [piece for each in attachments for piece in given_pieces(each)]
    if isinstance(attachments, bytes | bytearray):
        return [bytes(attachments)]
    try:
        return [*map(AttachedName, names_in(attachments))]
    except ValueError as error:
        raise TaskFailed(_INVALID, str(error)) from None


class AttachmentLoader:
    """Makes the messages with files for all of an agent's workers."""

    def __init__(self, files: AttachedFiles, pages: Pages) -> None:
        self._files, self._pages = files, pages
        self._subprocess, self._thread = LimitedSubprocess(), ThreadPoolExecutor(1)
        self._turn, self._released, self._held = asyncio.Lock(), asyncio.Event(), 0

    @asynccontextmanager
    async def message(
        self, worker: Worker, attempt: WorkerAttempt, pieces: Sequence[Piece], row: Mapping[str, Any]
    ) -> AsyncIterator[ChatMessage]:
        """Gives the user's message, whose files count as held until the block ends."""
        # Downloads come first, so that a slow site holds up no other task.
        downloads = {
            each.name: await self._pages.download(worker, attempt, each.name)
            for each in pieces
            if isinstance(each, AttachedName) and is_url(each.name)
        }
        parts = await attempt.pause(self._load(pieces, attached_in(row), downloads))
        try:
            yield ChatMessage("user", tuple(parts))
        finally:
            self._held -= _size(parts)
            self._released.set()

    def close(self) -> None:
        self._subprocess.close()

    async def _load(
        self, pieces: Sequence[Piece], hashes: Mapping[str, str], downloads: Mapping[str, bytes]
    ) -> list[Part]:
        async with self._turn:
            while self._held >= _MOST_HELD_BYTES:
                self._released.clear()
                await self._released.wait()
            parts: list[Part] = []
            for piece in pieces:
                if isinstance(piece, str):
                    _add_text(parts, piece)
                    continue
                # Words in a picture are data too.
                _add_text(parts, "<data>")
                parts += await self._parts_of(piece, hashes, downloads)
                _add_text(parts, "</data>")
                if sum(isinstance(each, ImagePart) for each in parts) > MAX_IMAGES:
                    raise TaskFailed(_INVALID, f"a call takes at most {MAX_IMAGES} images and pages")
                if _size(parts) > MAX_ATTACHMENT_BYTES:
                    raise TaskFailed(
                        _INVALID, f"a call takes at most {MAX_ATTACHMENT_BYTES >> 20} MiB of files"
                    )
            self._held += _size(parts)
            return parts

    async def _parts_of(
        self, file: AttachedName | bytes, hashes: Mapping[str, str], downloads: Mapping[str, bytes]
    ) -> list[Part]:
        name = "the attachment" if isinstance(file, bytes) else clip(without_secrets(file.name), 200)
        try:
            expected = None
            if isinstance(file, bytes):
                content = file
            elif file.name in downloads:
                content = downloads[file.name]
            elif expected := hashes.get(file.name):
                content = await self._files.read(expected)
            else:
                raise ValueError("is not one of this row's files; name its field in the input's attachFields")
            return await asyncio.wrap_future(self._thread.submit(self._decode, content, expected))
        except ValueError as error:
            raise TaskFailed(_INVALID, f"{name} {error}") from None
        except ChildProcessError as error:
            raise TaskFailed(_INVALID, f"{name}: {error}", retry=True) from None
        except OSError:
            raise TaskFailed(_INVALID, f"{name} can no longer be read", retry=True) from None
        except SwarmError as error:
            raise RunFailed("InvalidManifest", str(error)) from None

    def _decode(self, content: bytes, expected: str | None) -> list[Part]:
        sha256 = content_hash(content)
        if expected not in (None, sha256):
            raise ValueError("has changed since the run read its inputs")
        return media_parts(self._subprocess, content, sha256)


def _add_text(parts: list[Part], text: str) -> None:
    """Joins texts that follow one another, since the Messages API refuses a part that is only spaces."""
    if parts and isinstance(parts[-1], TextPart):
        text = parts.pop().text + text
    parts.append(TextPart(text))


def _size(parts: list[Part]) -> int:
    return sum(len(each.content) for each in parts if not isinstance(each, TextPart))
