"""OpenAI's Batch API and those that copy it, where the requests and the results are files."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec
from msgspec import Raw, Struct
from yarl import URL

from swarmrun.blackboard.messages import OpenBatch
from swarmrun.common.text import as_text, clip
from swarmrun.models.batches.api import (
    CLOCK_MARGIN_SECONDS,
    BatchApi,
    BatchApiError,
    BatchResult,
    BatchState,
    MalformedBatchReply,
    Search,
    UnreadableResults,
    unanswered,
)
from swarmrun.models.connection import ModelAccess
from swarmrun.models.providers.shared.openai_apis import endpoint
from swarmrun.spec import Model

_ENDPOINTS = {
    "openai": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "openai-embeddings": "/v1/embeddings",
}
# Azure's guide has both spellings of cancelled.
_ENDED = ("completed", "expired", "cancelled", "canceled", "failed")
_KNOWN = (*_ENDED, "validating", "in_progress", "finalizing", "cancelling", "canceling")
_IMPORT_SECONDS = 300


class _Object(Struct):
    id: str
    created_at: float | str = 0


class _File(_Object):
    filename: str = ""
    status: str | None = None


class _Problem(Struct):
    code: str | None = None
    message: str | None = None

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.code, self.message)))


class _Problems(Struct):
    data: list[_Problem] | None = None


class _CallCounts(Struct):
    """Azure's are null until it has validated the batch."""

    completed: int | None = None
    failed: int | None = None


class _FileBatch(_Object):
    status: str = ""
    input_file_id: str | None = None
    output_file_id: str | None = None
    error_file_id: str | None = None
    errors: _Problems | list[_Problem] | None = None
    """Groq gives a plain list."""
    request_counts: _CallCounts | None = None


Listed = TypeVar("Listed", bound=_Object)


class _Paging(Struct):
    next_cursor: str | None = None


class _ObjectPage(Struct, Generic[Listed]):
    data: list[Listed]
    has_more: bool | None = False
    paging: _Paging | None = None
    """Groq gives this in place of `has_more`."""


class _LineResponse(Struct):
    status_code: int = 200
    body: Raw = Raw()


class _OutputLine(Struct):
    custom_id: str
    response: _LineResponse | None = None
    error: Any = None
    """It is untyped, since one line that cannot be read would keep the whole batch from being collected."""


class FileBatches(BatchApi):
    """A batch is recognized by its input file, and that file by its name."""

    max_calls = 50_000

    def __init__(self, model: Model, access: ModelAccess) -> None:
        super().__init__(model, access)
        self._endpoint = _ENDPOINTS[model.provider]
        # Some of the other servers take only half of OpenAI's size.
        self.max_bytes = 200 * 10**6 if self.provider.base_url == self.provider.DEFAULT_URL else 100 * 10**6

    def encode(self, requests: Iterable[tuple[str, bytes]]) -> Iterable[bytes]:
        for name, body in requests:
            line = {"custom_id": name, "method": "POST", "url": self._endpoint, "body": Raw(body)}
            yield msgspec.json.encode(line) + b"\n"

    async def upload(self, batch: OpenBatch, content: Path) -> str:
        with content.open("rb") as file:
            form = aiohttp.FormData({"purpose": "batch"})
            form.add_field("file", file, filename=_file_name(batch), content_type="application/jsonl")
            uploaded = await self._json("POST", self._url("files"), _File, form)
        # Azure may import a file in the background, and refuses a batch until it has.
        for _ in range(_IMPORT_SECONDS):
            if uploaded.status not in ("pending", "running"):
                break
            await asyncio.sleep(1)
            with suppress(BatchApiError):  # The caller needs the id in any case, to delete the file.
                uploaded = await self._json("GET", self._url("files", uploaded.id), _File)
        return uploaded.id

    async def create(self, batch: OpenBatch, content: Path) -> str:
        request = {"input_file_id": batch.files[0], "endpoint": self._endpoint, "completion_window": "24h"}
        return (await self._json("POST", self._url("batches"), _FileBatch, msgspec.json.encode(request))).id

    async def find(self, batch: OpenBatch, others: Collection[str]) -> Search:
        async for each in self._since(batch, URL(self._url("batches")), _ObjectPage[_FileBatch]):
            if each.input_file_id in batch.files:
                return Search(each.id)
        return Search()

    async def state(self, batch: OpenBatch) -> BatchState:
        found = await self._json("GET", self._url("batches", batch.id), _FileBatch)
        status, counts = found.status.lower(), found.request_counts or _CallCounts()
        if not status or (found.output_file_id and status not in _KNOWN):
            raise MalformedBatchReply(f"a batch has the unknown status {clip(status, 40)!r}")
        if status in _ENDED and counts.completed and not found.output_file_id:
            raise MalformedBatchReply("a batch has answered calls, but no file of results")
        listed = found.errors.data if isinstance(found.errors, _Problems) else found.errors
        problems = listed or [_Problem(message="no reason was given")]
        return BatchState(
            status != "validating",
            status in _ENDED,
            (counts.completed or 0) + (counts.failed or 0),
            tuple(filter(None, (found.output_file_id, found.error_file_id))),
            self.redact(str(problems[0])) if status == "failed" else "",
        )

    async def results(self, batch: OpenBatch, state: BatchState) -> AsyncIterator[BatchResult]:
        unreadable: list[UnreadableResults] = []
        for file in state.files:
            try:
                async for line in self._lines(self._url("files", file, "content"), _OutputLine):
                    if response := line.response:
                        outcome = self._outcome(response.status_code, bytes(response.body))
                    else:
                        outcome = unanswered(as_text(line.error))
                    yield BatchResult(line.custom_id, outcome)
            except UnreadableResults as error:
                unreadable.append(error)
        if unreadable:
            raise min(unreadable, key=lambda error: error.readable)

    async def cancel(self, batch: OpenBatch) -> None:
        await self._json("POST", self._url("batches", batch.id, "cancel"), _FileBatch)

    async def remove(self, batch: OpenBatch) -> None:
        files = batch.files
        if batch.uploads != 1 or not files:  # The reply to an upload was lost.
            listing = URL(self._url("files")).update_query(purpose="batch")
            listed = self._since(batch, listing, _ObjectPage[_File])
            files = [*files, *[each.id async for each in listed if each.filename == _file_name(batch)]]
        for file in dict.fromkeys(files):
            await self._delete(self._url("files", file))

    async def _since(
        self, batch: OpenBatch, url: URL, shape: type[_ObjectPage[Listed]]
    ) -> AsyncIterator[Listed]:
        """Lists objects, the newest first, until they are too old to belong to the batch."""
        url = url.update_query(limit=100)
        while True:
            page = await self._json("GET", str(url), shape)
            for each in page.data:
                yield each
            cursor = page.paging.next_cursor if page.paging else None
            if not ((page.has_more or cursor) and page.data):
                return
            last = page.data[-1]
            if (
                not isinstance(last.created_at, str)
                and 0 < last.created_at < batch.since - CLOCK_MARGIN_SECONDS
            ):
                return
            url = url.update_query({"cursor": cursor} if cursor else {"after": last.id})

    def _url(self, *parts: str) -> str:
        return endpoint(self.provider.base_url, "/".join(quote(part, safe="") for part in parts))


def _file_name(batch: OpenBatch) -> str:
    return f"swarmrun-{batch.name}.jsonl"
