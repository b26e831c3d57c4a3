"""Finds the files that an input's rows attach, and puts their hashes in the rows.

The hash makes an edited file a changed row, and is the name under which an agent asks for the bytes.
"""

import base64
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from swarmrun.common.files import mask_of
from swarmrun.common.numbers import decode_as_written
from swarmrun.common.text import as_text, clip
from swarmrun.common.urls import is_bucket
from swarmrun.errors import InputError
from swarmrun.inputs.file import File
from swarmrun.inputs.sources.git import is_repository
from swarmrun.inputs.task import InputTask
from swarmrun.prompts.attachments import ATTACHED_FIELD, attached_names, is_url, names_in
from swarmrun.spec import Input, Spec
from swarmrun.spec.fetching import PAGE_FIELD, Page
from swarmrun.storage.attachment_folder import (
    MAX_ATTACHMENT_BYTES,
    MAX_IMAGES,
    AttachmentFolder,
    content_hash,
)
from swarmrun.storage.buckets import Bucket

_IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff")
IMAGES_AND_AUDIO = (*_IMAGES, ".wav", ".mp3")
# The smallest image takes more characters than this as base64.
_SHORTEST_BASE64, _LONGEST_PATH = 32, 1024


class Attacher:
    """Adds the field ATTACHED_FIELD to one input's tasks, and keeps the files in `folder` if there is one."""

    def __init__(self, spec: Spec, source: Input, home: Path, folder: AttachmentFolder | None) -> None:
        self._source, self._home, self._folder = source, home, folder
        workers = spec.workers if source.worker_field else spec.fed_by(source)
        prompts = {each.name: each.template() for each in workers if not each.is_function}
        self._prompts = {name: prompt for name, prompt in prompts.items() if prompt.attaches}
        self._fetches = {each.name for each in workers if each.url_field}
        self._takes_all = source.attach or any("path" in each.fields for each in self._prompts.values())
        # The permission bits that a file with what was read from the attachments must not have.
        self.mask = 0

    def takes_whole(self, file: File) -> bool:
        """Whether the file is not to be read as text or rows, but sent to the model as it is."""
        suffixes = {file.suffix, file.served_as}
        if self._source.format or self._source.attach is False or not suffixes & {".pdf", *IMAGES_AND_AUDIO}:
            return False
        return self._takes_all or (self._is_named(file) and ".pdf" not in suffixes)

    def _is_named(self, file: File) -> bool:
        """Whether the uri is the file's name, or a pattern that ends in its suffix."""
        return file.origin == "named" or (
            file.origin == "glob" and Path(self._source.uri or "").suffix.lower() == file.suffix != ""
        )

    def attached(
        self, tasks: Iterator[InputTask], file: File | None, *, whole: bool = False
    ) -> Iterator[InputTask]:
        """`file` is where the tasks' rows come from. With `whole`, each task attaches that file itself."""
        if not (whole or self._prompts or self._source.attach_fields):
            if self._source.attach and (not file or self._is_named(file)):
                raise InputError(
                    f"attach is set, but {file.name if file else 'items'} is no image, PDF or recording; "
                    "for the files that a field names, write {{ field | attach }} in the prompt"
                )
            return tasks
        return (task if task.problem else self._with_hashes(task, file, whole) for task in tasks)

    def _with_hashes(self, task: InputTask, file: File | None, whole: bool) -> InputTask:
        row, hashes = decode_as_written(task.payload), {}
        try:
            for name in dict.fromkeys([*([file.name] if file and whole else ()), *self._names(task, row)]):
                if is_url(name) and not (file and name == file.name):
                    continue
                if found := self._find(name, file):
                    hashes[name] = self._keep(*found)
                else:
                    # A column's bytes give way to a short name, so that they reach no record.
                    sha256 = self._keep(_inline_bytes(name), None)
                    row = _replaced(row, name, f"sha256:{sha256}")
                    hashes[f"sha256:{sha256}"] = sha256
        except (ValueError, InputError) as error:
            task.problem = str(error)
        except OSError as error:
            if not isinstance(error, PermissionError):
                raise
            task.problem = f"cannot read {error.filename}: {error.strerror}"
        if hashes:
            task.payload = as_text(row | {ATTACHED_FIELD: hashes})
        return task

    def _names(self, task: InputTask, row: dict[str, Any]) -> Iterable[str]:
        for field in self._source.attach_fields or ():
            yield from names_in(row.get(field) or [])
        if prompt := self._prompts.get(task.worker):
            beside = {PAGE_FIELD: Page()} if task.worker in self._fetches else {}
            names = attached_names(prompt.render(row, **beside))
            # The call would fail anyway, but only after every one of the files had been read for its hash.
            if sum(name.lower().endswith((".pdf", *_IMAGES)) for name in names) > MAX_IMAGES:
                raise ValueError(f"a call takes at most {MAX_IMAGES} images and pages")
            yield from names

    def _find(self, name: str, table: File | None) -> tuple[bytes, Path | None] | None:
        """The content of the file that a row names, and its path if it is local. None if there is no such."""
        if len(name) > _LONGEST_PATH:
            return None
        file, path = (
            (table, self._local(table)) if table and name == table.name else self._beside(table, name)
        )
        if not file:
            return None
        self.mask |= file.mask
        with file.open() as opened:
            content = opened.read(min(file.size, MAX_ATTACHMENT_BYTES) + 1)
            if is_compressed := len(content) != file.size:
                content += opened.read(MAX_ATTACHMENT_BYTES + 1 - len(content))
        if len(content) > MAX_ATTACHMENT_BYTES:
            raise ValueError(f"{name} has over {MAX_ATTACHMENT_BYTES >> 20} MiB, which is too much to attach")
        return content, path if path and path.is_file() and not is_compressed else None

    def _beside(self, table: File | None, name: str) -> tuple[File | None, Path | None]:
        outside = ValueError(
            f"{clip(name, 200)} is hidden, or is not below the folder of the input that names it"
        )
        if table and is_bucket(table.name):
            if name.startswith(folder_uri := posixpath.dirname(table.name) + "/"):
                name = name.removeprefix(folder_uri)
            if is_bucket(name) or _is_hidden(name := posixpath.normpath(name)):
                raise outside
            found = self._bucket.head(f"{folder_uri}{name}".removeprefix(f"{self._bucket.uri}/"))
            return found and File(name, found["size"], partial(self._bucket.open, found), "named"), None
        local = self._local(table) if table else self._home / "items"
        if not local or "\0" in name or max(map(len, name.encode().split(b"/"))) > 255:
            return None, None
        folder = local.parent.resolve()
        if not (path := (folder / name).resolve()).is_relative_to(folder):
            if _is_base64(name):  # That of a JPEG starts with a slash.
                return None, None
            raise outside
        # A ConfigMap's files are links into a hidden folder, so only the name itself has to be visible.
        if _is_hidden(posixpath.normpath(name).removeprefix(str(folder))):
            raise outside
        if not path.is_file():
            return None, None
        stat = path.stat()
        return File(name, stat.st_size, partial(open, path, "rb"), "named", mask=mask_of(stat)), path

    def _local(self, file: File) -> Path | None:
        uri = self._source.uri or ""
        return None if "://" in uri or is_repository(uri) or self._source.ref else self._home / file.name

    @cached_property
    def _bucket(self) -> Bucket:
        return Bucket(self._source.uri or "", self._source.credentials_secret_ref)

    def _keep(self, content: bytes, path: Path | None) -> str:
        return self._folder.add(content, path) if self._folder else content_hash(content)


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") for part in name.split("/"))


def _is_base64(text: str) -> bool:
    with suppress(ValueError):
        return bool(_inline_bytes(text))
    return False


def _inline_bytes(text: str) -> bytes:
    encoded = text.partition(";base64,")[2] if text.startswith("data:") else text
    with suppress(ValueError):
        if len(encoded) >= _SHORTEST_BASE64:
            return base64.b64decode(encoded, validate=True)
    raise ValueError(f"cannot attach {clip(text, 200)}: there is no such file in the input's folder")


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(each, old, new) for key, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, old, new) for each in value]
    return new if value == old else value
