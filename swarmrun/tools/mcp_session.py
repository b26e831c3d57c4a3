"""One session with an MCP server, over stdio or HTTP, through the official SDK."""

import asyncio
import logging
import os
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult

from swarmrun.models.connection import KEY_PLACEHOLDER
from swarmrun.models.prepared_post import MAX_REPLY_BYTES
from swarmrun.spec.models import SecretKeyRef
from swarmrun.spec.tools import McpServer
from swarmrun.tools import mcp_supervisor

IDEMPOTENCY_KEY = "dev.swarmrun/idempotencyKey"
_CONNECT_SECONDS, _KEPT_LINES, _READ_BYTES = 10, 5, 2**16
_MAX_PAGES = 1000
REPLY_TOO_LARGE = f"the server sent a message of over {MAX_REPLY_BYTES >> 20} MiB"
# The SDK's errors lack the HTTP status. It sends a request in its caller's context, where this can note it.
_responses: ContextVar[list[httpx2.Response]] = ContextVar("responses")
# The SDK logs a traceback for each failure that it also raises.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class HttpRefusal(Exception):
    """The server answered a call with an HTTP error."""

    def __init__(self, response: httpx2.Response, detail: str) -> None:
        super().__init__(f"{detail} (HTTP status {response.status_code})")
        self.status = response.status_code
        # The protocol says 404, but many servers answer 400 for a session that they have forgotten.
        self.may_be_lost_session = self.status in (400, 404) and "mcp-session-id" in response.request.headers


class ServerAccess(NamedTuple):
    """What a session needs from the machine that it runs on, besides the manifest."""

    home: Path
    secret: Callable[[SecretKeyRef], str]


class McpSession:
    """Holds the SDK's client open in an asyncio task of its own, so that any task may make calls."""

    def __init__(self, server: McpServer, access: ServerAccess) -> None:
        self._server, self._access = server, access
        self._opened: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._unused, self._calls = asyncio.Event(), 0
        self._printed: deque[str] = deque(maxlen=_KEPT_LINES)
        self.is_retired = False
        self.refusal: int | None = None
        """The HTTP status of the latest response, if that was an error."""
        self.holder = asyncio.create_task(self._hold())

    async def tools(self) -> list[mcp.Tool]:
        client, cursor, found = await asyncio.shield(self._opened), None, []
        for _ in range(_MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            found += page.tools
            if not (cursor := page.next_cursor):
                return found
        raise ValueError(f"its list of tools has over {_MAX_PAGES:,} pages")

    @property
    def has_sent_too_much(self) -> bool:
        """Whether a stdio server was stopped for the size of a message."""
        return mcp_supervisor.TOO_LARGE in self._printed

    async def call(self, name: str, arguments: dict[str, Any], key: str) -> CallToolResult:
        self._calls += 1
        responses: list[httpx2.Response] = []
        noting = _responses.set(responses)
        try:
            meta: Any = {IDEMPOTENCY_KEY: key}
            return await self._opened.result().call_tool(name, arguments, meta=meta)
        except mcp.MCPError as error:
            if responses and responses[-1].is_error:
                raise HttpRefusal(responses[-1], str(error)) from None
            raise
        finally:
            _responses.reset(noting)
            self._calls -= 1
            if self.is_retired:
                self.retire()

    def retire(self) -> None:
        """Closes the session once the calls under way have ended."""
        self.is_retired = True
        if not self._calls:
            self._unused.set()

    def abandon(self) -> None:
        """Closes the session now, even if it has not finished opening."""
        self.is_retired = True
        self._unused.set()
        if self._opened.cancel():
            self.holder.cancel()

    def describe(self, error: BaseException) -> str:
        """The most telling account of a failure: the server's own, or else the innermost error."""
        if self._printed:
            return " ".join(self._printed)
        if self.refusal:
            return f"it answered with HTTP status {self.refusal}"
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return str(error.__cause__ or "") or str(error) or "it did not answer in time"

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                transport = await (self._over_http if self._server.url else self._over_stdio)(stack)
                self._opened.set_result(await stack.enter_async_context(mcp.Client(transport, cache=None)))
                await self._unused.wait()
        except Exception as error:
            if not self._opened.done():
                self._opened.set_exception(error)
        finally:
            self.is_retired = True

    async def _over_http(self, stack: AsyncExitStack) -> Any:
        server = self._server
        key = self._access.secret(server.api_key_secret_ref) if server.api_key_secret_ref else ""
        placed = any(KEY_PLACEHOLDER in each for each in server.headers.values())
        headers = httpx2.Headers({"Authorization": f"Bearer {key}"} if key and not placed else {})
        headers.update({name: each.replace(KEY_PLACEHOLDER, key) for name, each in server.headers.items()})

        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self.refusal = None if response.is_success else response.status_code
                _responses.get([]).append(response)

        client = httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=1),
            event_hooks={"response": [note_status, _limit_body]},
        )
        await stack.enter_async_context(client)
        return streamable_http_client(
            str(server.url),
            http_client=client,
            max_sse_event_size=MAX_REPLY_BYTES,
            keep_open_on_network_error=True,
        )

    async def _over_stdio(self, stack: AsyncExitStack) -> Any:
        server = self._server
        # A server that is installed beside SwarmRun is found even if that environment is not activated.
        path = os.pathsep.join([os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)])
        secrets = {name: self._access.secret(each) for name, each in server.secret_env.items()}
        supervisor = [mcp_supervisor.__file__, str(os.getpid()), str(MAX_REPLY_BYTES)]
        parameters = mcp.StdioServerParameters(
            command=sys.executable,
            args=["-I", "-S", *supervisor, *(server.command or ())],
            env={"PATH": path} | server.env | secrets,
            cwd=self._access.home if self._access.home.is_dir() else None,
        )
        return self._started(parameters)

    @asynccontextmanager
    async def _started(self, parameters: mcp.StdioServerParameters) -> AsyncIterator[Any]:
        """Starts the server, and reads its standard error, whose end shows that the server has exited."""
        loop, (read_end, write_end) = asyncio.get_running_loop(), os.pipe()
        os.set_blocking(read_end, False)

        def read() -> None:
            if text := os.read(read_end, _READ_BYTES).decode(errors="replace"):
                self._printed.extend(filter(None, map(str.strip, text.splitlines())))
            else:
                loop.remove_reader(read_end)
                self.retire()

        loop.add_reader(read_end, read)
        try:
            with open(write_end, "w") as errors:
                async with stdio_client(parameters, errors) as streams:
                    errors.close()
                    yield streams
        finally:
            loop.remove_reader(read_end)
            os.close(read_end)


async def _limit_body(response: httpx2.Response) -> None:
    """The SDK limits each event of a stream, but reads any other body whole."""
    unpacked = response.aiter_bytes

    async def limited(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        size, chunks = 0, unpacked(chunk_size)
        try:
            async for chunk in chunks:
                if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                    raise httpx2.StreamError(
                        REPLY_TOO_LARGE
                    )  # On this error the SDK fails only the one call.
                yield chunk
        finally:
            await chunks.aclose()

    if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        response.aiter_bytes = limited  # type: ignore[method-assign, assignment]
