"""What the batch APIs have in common. No request is ever repeated here, since creation is not idempotent."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import aiohttp
import msgspec

from swarmrun.blackboard.messages import OpenBatch
from swarmrun.common.text import clip
from swarmrun.models import call_errors
from swarmrun.models.auth.shared.credential import NoCredential
from swarmrun.models.auth.shared.identity import CloudIdentity
from swarmrun.models.call_errors import Blame, CallError
from swarmrun.models.connection import ModelAccess, ModelConnection
from swarmrun.models.prepared_post import MAX_REPLY_BYTES, Response
from swarmrun.models.providers import PROVIDERS, Completion
from swarmrun.spec import Model

T = TypeVar("T")
# When a batch is looked for by its time, this allows for a clock that differs from the provider's.
CLOCK_MARGIN_SECONDS = 3600
# The end of a line that is too long is sought this far, for the sake of the lines after it.
_MAX_SKIPPED_BYTES = 2**30


class BatchApiError(Exception):
    """A request to a batch API failed. The status is 0 if there was no response."""

    def __init__(self, error: CallError, status: int = 0) -> None:
        super().__init__(error.message)
        self.reason, self.status = error.reason, status
        self.is_lasting = error.blame is Blame.RUN or error.refusal
        self.was_not_sent = not status and not error.maybe_billed


class MalformedBatchReply(BatchApiError):
    """The server's reply is not what its API would give."""

    def __init__(self, message: str) -> None:
        super().__init__(CallError(Blame.UNKNOWN, "MalformedReply", message, maybe_billed=True))


class UnreadableResults(MalformedBatchReply):
    """Some of a batch's results cannot be read. It is raised after all the others have been given."""

    def __init__(self, problem: str, readable: int) -> None:
        super().__init__(f"a batch's results cannot be read: {problem}")
        # This counts the lines of the same file that could be read.
        self.readable = readable


class BatchState(NamedTuple):
    """How far the provider has come with a batch."""

    is_accepted: bool
    """Whether it has passed validation."""
    has_ended: bool
    finished_calls: int = 0
    files: tuple[str, ...] = ()
    """The ids of the files that hold its results."""
    rejection: str = ""
    """Why it failed as a whole."""


class BatchResult(NamedTuple):
    """What came of one request of a batch."""

    custom_id: str
    outcome: Completion | CallError


class Search(NamedTuple):
    """The outcome of looking for a batch whose id was never learnt."""

    found: str = ""
    is_undecided: bool = False


def unanswered(message: str) -> CallError:
    """The error of a request that expired or was cancelled, which costs nothing."""
    return CallError(Blame.TRANSIENT, "Unanswered", clip(message))


def custom_id(batch: OpenBatch, number: int) -> str:
    return f"{batch.name}-{number}"


class BatchApi(ABC):
    """Creates, follows and removes the batches of one model."""

    max_calls: int
    max_bytes: int

    def __init__(self, model: Model, access: ModelAccess) -> None:
        self.provider = PROVIDERS[model.provider](model)
        self._identity = CloudIdentity(model.auth) if model.auth else None
        self._connection = ModelConnection(self.provider, access, self._identity)
        self.redact = self._connection.redact

    @abstractmethod
    def encode(self, requests: Iterable[tuple[str, bytes]]) -> Iterable[bytes]:
        """What to send for these custom ids and bodies."""

    async def upload(self, batch: OpenBatch, content: Path) -> str:
        """Returns the id of the file, if this API takes its requests as one. Nothing is billed yet."""
        return ""

    @abstractmethod
    async def create(self, batch: OpenBatch, content: Path) -> str:
        """Returns the provider's id for the batch."""

    @abstractmethod
    async def find(self, batch: OpenBatch, others: Collection[str]) -> Search:
        """Looks for a batch that may have been created. `others` are ids that are known not to be its."""

    @abstractmethod
    async def state(self, batch: OpenBatch) -> BatchState: ...

    @abstractmethod
    def results(self, batch: OpenBatch, state: BatchState) -> AsyncIterator[BatchResult]: ...

    @abstractmethod
    async def cancel(self, batch: OpenBatch) -> None: ...

    @abstractmethod
    async def remove(self, batch: OpenBatch) -> None:
        """Deletes the requests and the results from the provider. It may be called again."""

    async def close(self) -> None:
        if self._identity:
            self._identity.close()
        await self._connection.close()

    def _outcome(self, status: int, body: bytes) -> Completion | CallError:
        response = Response(status, {}, body)
        if status != 200:
            return call_errors.of_response(response, time.time())._replace(maybe_billed=False)
        try:
            return self.provider.parse(body)
        except (ValueError, RecursionError) as error:
            return call_errors.of_malformed(response, error, time.time())

    async def _json(self, method: str, url: str, shape: type[T], body: Any = None) -> T:
        async with self._request(method, url, body) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise MalformedBatchReply(f"its reply has over {MAX_REPLY_BYTES >> 20} MiB")
            return msgspec.json.decode(content, type=shape)

    async def _lines(self, url: str, shape: type[T]) -> AsyncGenerator[T]:
        decode, problem, count, readable = msgspec.json.Decoder(shape).decode, "", 0, 0
        async with self._request("GET", url) as response:
            async for line in _split(response.content):
                if (count := count + 1) > 2 * self.max_calls:  # A blank line may follow each result.
                    raise UnreadableResults("there are more lines than a batch can have calls", readable)
                if line is None:
                    problem = f"a line has over {MAX_REPLY_BYTES >> 20} MiB"
                elif line.strip():
                    try:
                        yield decode(line)
                        readable += 1
                    except (msgspec.DecodeError, ValueError, RecursionError) as error:
                        problem = clip(str(error), 200)
        if problem:
            raise UnreadableResults(problem, readable)

    async def _delete(self, url: str) -> None:
        try:
            async with self._request("DELETE", url):
                pass
        except BatchApiError as error:
            if error.status != 404:
                raise

    @asynccontextmanager
    async def _request(
        self, method: str, url: str, body: Any = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with await self._connection.request(method, url, body) as response:
                if not 200 <= response.status < 300:
                    text = self.redact((await response.content.read(2**16)).decode(errors="replace"))
                    failed = Response(response.status, response.headers, text.encode())
                    raise BatchApiError(call_errors.of_response(failed, time.time()), response.status)
                yield response
        except aiohttp.ClientError as error:
            raise BatchApiError(call_errors.of_error(error)) from None
        except NoCredential as error:
            raise BatchApiError(call_errors.of_no_credential(error)) from None
        except msgspec.DecodeError as error:
            raise MalformedBatchReply(f"its reply cannot be read: {error}") from None


async def _split(content: aiohttp.StreamReader) -> AsyncIterator[bytes | None]:
    """Yields each line, or None in place of one that is too long to hold."""
    pieces: list[bytes] = []
    size = 0
    async for chunk in content.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*pieces, end]) if size + len(end) <= MAX_REPLY_BYTES else None
            pieces, size = [], 0
        if (size := size + len(rest)) <= MAX_REPLY_BYTES:
            pieces.append(rest)
        elif size > _MAX_SKIPPED_BYTES:
            break
    yield b"".join(pieces) if size <= MAX_REPLY_BYTES else None
