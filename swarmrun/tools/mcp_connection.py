"""An agent's connection to one MCP server: a session that its tasks share, renewed when it is lost."""

import asyncio
import time
from typing import Any

import httpx2
import mcp
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import CallToolResult

from swarmrun.common.failures import RunFailed
from swarmrun.common.text import clip
from swarmrun.common.times import seconds
from swarmrun.errors import SwarmError
from swarmrun.spec.tools import McpServer, ToolEntry
from swarmrun.tools.mcp_session import REPLY_TOO_LARGE, HttpRefusal, McpSession, ServerAccess
from swarmrun.tools.tool import ToolError

# A server may have to download itself first, so a short timeout for its calls does not apply to its start.
_START_SECONDS = 60
_RETRY_SECONDS = 0.5
_SENDS = 3


class McpConnection:
    """Opens a session on first use, and another whenever the server has exited or forgotten it."""

    def __init__(self, entry: ToolEntry, server: McpServer, access: ServerAccess, *, patient: bool) -> None:
        """If `patient`, it waits for an HTTP server that is down, for as long as the entry's timeout."""
        self._entry, self._server, self._access = entry, server, access
        self._timeout = seconds(str(entry.time_limit))
        self._patience = self._timeout if patient and server.url else 0
        self._opening: asyncio.Task[McpSession] | None = None
        self._sessions: list[McpSession] = []
        self.listed: list[mcp.Tool] = []

    async def session(self) -> McpSession:
        """Raises RunFailed if the server cannot be used."""
        opening = self._opening
        if not opening or (opening.done() and (opening.exception() or opening.result().is_retired)):
            self._opening = opening = asyncio.create_task(self._open())
        return await asyncio.shield(opening)

    async def call(self, name: str, arguments: dict[str, Any], key: str) -> CallToolResult:
        """Sends a call again only if the server cannot have run it, or is repeatable."""
        for tries in range(_SENDS):
            await asyncio.sleep(tries * _RETRY_SECONDS)
            session = await self.session()
            try:
                return await session.call(name, arguments, key)
            except HttpRefusal as refusal:
                problem, may_have_run = str(refusal), refusal.status >= 500
                if refusal.may_be_lost_session or refusal.status == 401:
                    session.retire()
                elif not (may_have_run or refusal.status == 429):
                    break
            except ConnectionClosedError as error:
                problem = "the server went away during the call"
                if session.has_sent_too_much:
                    problem = f"{REPLY_TOO_LARGE} and was stopped during the call"
                may_have_run = not _was_never_sent(error.__cause__)
                session.retire()
            except Exception as error:  # The SDK raises several kinds for a reply that breaks the protocol.
                raise ToolError(str(error) or type(error).__name__) from None
            if may_have_run and not self._entry.repeatable:
                raise ToolError(f"{problem}, so its outcome is unknown")
        raise ToolError(problem)

    async def close(self) -> None:
        if self._opening:
            self._opening.cancel()
        for session in self._sessions:
            session.abandon()
        await asyncio.gather(*(each.holder for each in self._sessions), return_exceptions=True)

    async def _open(self) -> McpSession:
        give_up_at = time.monotonic() + self._patience
        while True:
            session = McpSession(self._server, self._access)
            self._sessions = [*(each for each in self._sessions if not each.holder.done()), session]
            try:
                async with asyncio.timeout(max(_START_SECONDS, self._timeout)):
                    self.listed = await session.tools()
                return session
            except SwarmError as error:
                raise RunFailed(error.reason, str(error)) from None
            except Exception as error:
                session.abandon()
                await asyncio.wait([session.holder])
                may_pass = not session.refusal or session.refusal >= 500 or session.refusal == 429
                if not may_pass or time.monotonic() >= give_up_at:
                    problem = f"cannot use the MCP server {self._entry.name!r}: {session.describe(error)}"
                    raise RunFailed("ToolUnavailable", clip(problem)) from None
            await asyncio.sleep(_RETRY_SECONDS)


def _was_never_sent(cause: BaseException | None) -> bool:
    """The SDK resumes a broken reply with a GET, whose failure to connect says nothing about the call."""
    return isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) and cause.request.method == "POST"
