"""A POST that is built once, and then sent with one body after another.

A ClientSession builds and checks a new request for each call, which costs more than twice as much CPU. The
pool, TLS, proxies and the parser of responses are still aiohttp's.
"""

import asyncio
import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

MAX_REPLY_BYTES = 32 * 2**20
_INTERIM_STATUSES = set(range(100, 200)) - {101}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Response(NamedTuple):
    """A server's HTTP response, read in full."""

    status: int
    headers: Mapping[str, str]
    body: bytes


class PreparedPost:
    """Follows no redirect, which would carry the key and the task's data to an address that nobody chose."""

    def __init__(
        self, session: aiohttp.ClientSession, url: URL, headers: Mapping[str, str], proxy: URL | None
    ) -> None:
        assert session.connector
        self._connector, self._timeout = session.connector, session.timeout
        self._request = aiohttp.ClientRequest(
            "POST", url, headers=headers, proxy=proxy, loop=asyncio.get_running_loop()
        )

    async def send(self, body: bytes) -> Response:
        """Raises aiohttp.ClientError if no whole response comes."""
        try:
            connection = await self._connector.connect(self._request, [], self._timeout)
        except TimeoutError as error:
            raise aiohttp.ConnectionTimeoutError(
                f"Connection timeout to host {self._request.host}"
            ) from error
        except aiohttp.ClientError:
            raise
        except OSError as error:
            raise aiohttp.ClientOSError(*error.args) from error
        protocol, transport = connection.protocol, connection.transport
        try:
            if protocol is None or transport is None or transport.is_closing():
                raise aiohttp.ServerDisconnectedError
            protocol.set_response_params(read_until_eof=True)
            transport.write(b"%bContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body))
            message, content = await protocol.read()
            while message.code in _INTERIM_STATUSES:
                message, content = await protocol.read()
            reply = content.read_nowait()
            if not content.at_eof():
                reply = await _read_rest(content, bytearray(reply))
            # A server may refuse a request before it has read all of it, and the rest would spoil the next.
            if not transport.is_closing() and not transport.get_write_buffer_size():
                connection.release()
            return Response(message.code, message.headers, reply)
        except HttpProcessingError as error:
            raise aiohttp.ClientPayloadError(f"the response is not valid HTTP: {error.message}") from None
        finally:
            if transport and not connection.closed:
                transport.abort()
            connection.close()

    @cached_property
    def _head(self) -> bytes:
        """It is made after the first connection, since that is when aiohttp adds a proxy's credentials."""
        request = self._request
        target = (
            request.url.with_user(None) if request.proxy and not request.is_ssl() else request.url.raw_path_qs
        )
        lines = [f"POST {target} HTTP/1.1"]
        lines += (f"{name}: {value}" for name, value in request.headers.items() if name != "Content-Length")
        if any(map(_CONTROL_CHARACTER.search, lines)):
            raise ValueError("a header or the API key has a line break or another control character")
        return "".join(f"{line}\r\n" for line in lines).encode()


async def _read_rest(content: aiohttp.StreamReader, reply: bytearray) -> bytes:
    async for chunk in content.iter_any():
        reply += chunk
        if len(reply) > MAX_REPLY_BYTES:
            raise aiohttp.ClientPayloadError(f"the reply has over {MAX_REPLY_BYTES:,} bytes")
    return bytes(reply)
