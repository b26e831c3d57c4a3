"""HTTP as servers and gateways really speak it, byte for byte."""

import asyncio
import gzip
import re
from contextlib import asynccontextmanager

import aiohttp
import pytest
from yarl import URL

from swarmrun.models.prepared_post import MAX_REPLY_BYTES, PreparedPost

PLAIN = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"
UNTIL_CLOSED = b"HTTP/1.0 200 OK\r\n\r\nhello"


def compressed(body):
    packed = gzip.compress(body)
    return b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (
        len(packed),
        packed,
    )


async def read_request(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))


@asynccontextmanager
async def posting_to(serve, headers=None):
    """Yields the request, and the server's side of each connection."""
    connections = []

    async def accept(reader, writer):
        connections.append(writer)
        try:
            await serve(reader, writer)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async with await asyncio.start_server(accept, "127.0.0.1") as server, aiohttp.ClientSession() as session:
        url = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
        yield PreparedPost(session, url, headers or {}, None), connections


def answering(response, piece=2**16, then_close=False):
    async def serve(reader, writer):
        while True:
            await read_request(reader)
            for start in range(0, len(response), piece):
                writer.write(response[start : start + piece])
                await asyncio.sleep(0.001)
            if then_close:
                return

    return serve


@pytest.mark.parametrize("piece", [3, 2**16])
@pytest.mark.parametrize(
    "response",
    [PLAIN, CHUNKED, compressed(b"hello"), b"HTTP/1.1 100 Continue\r\n\r\n" + PLAIN],
    ids=["plain", "chunked", "gzip", "interim"],
)
async def test_each_framing_is_read_whole_and_its_connection_is_used_again(response, piece):
    async with posting_to(answering(response, piece)) as (post, connections):
        assert [(await post.send(b"{}")).body for _ in range(3)] == [b"hello"] * 3
    assert len(connections) == 1


@pytest.mark.parametrize("response", [UNTIL_CLOSED, PLAIN.replace(b"OK", b"OK\r\nConnection: close")])
async def test_a_connection_that_the_server_ends_is_not_used_again(response):
    async with posting_to(answering(response, then_close=True)) as (post, connections):
        assert [(await post.send(b"{}")).body for _ in range(3)] == [b"hello"] * 3
    assert len(connections) == 3


@pytest.mark.parametrize(
    "response",
    [
        b"",
        b"SSH-2.0-OpenSSH\r\n\r\n",
        PLAIN[:20],
        PLAIN[:-1],
        CHUNKED[:-5],
        compressed(b" " * (MAX_REPLY_BYTES + 1)),
    ],
    ids=["nothing", "not HTTP", "cut head", "cut body", "cut chunks", "too large"],
)
async def test_a_broken_response_is_a_client_error(response):
    async with posting_to(answering(response, then_close=True)) as (post, _):
        with pytest.raises(aiohttp.ClientError):
            await post.send(b"{}")


async def test_a_late_reply_to_a_cancelled_call_never_reaches_the_next():
    async def echo(reader, writer):
        while True:
            body = await read_request(reader)
            await asyncio.sleep(0.1)
            writer.write(PLAIN.replace(b"hello", body))

    async with posting_to(echo) as (post, _):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(post.send(b"first"), 0.02)
        assert (await post.send(b"again")).body == b"again"


async def test_the_unsent_rest_of_a_refused_request_does_not_spoil_the_next():
    finished = asyncio.Event()

    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        await finished.wait()

    async with posting_to(refuse) as (post, connections):
        assert [(await post.send(b" " * 2**25)).status for _ in range(2)] == [413, 413]
        finished.set()
    assert len(connections) == 2


async def test_a_line_break_in_a_key_adds_no_header():
    async with posting_to(answering(PLAIN), {"Authorization": "key\r\nX-Other: 1"}) as (post, _):
        with pytest.raises(ValueError, match="line break"):
            await post.send(b"{}")


async def test_a_proxy_gets_the_headers_as_written_and_no_password_in_the_request_line():
    heads = []

    async def proxy(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(PLAIN)
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1") as server, aiohttp.ClientSession() as session:
        address = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        url = address.with_user("me").with_password("secret") / "v1"
        await PreparedPost(session, url, {"X-Title": "My\u00a0App"}, address).send(b"")
    assert heads[0].startswith(f"POST {address}/v1 HTTP/1.1\r\n")
    assert "X-Title: My\u00a0App\r\n" in heads[0]
