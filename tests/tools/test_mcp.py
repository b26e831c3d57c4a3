import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from mcp import Client

from swarmrun import ToolContext, ToolError
from swarmrun.common.failures import RunFailed
from swarmrun.tools.toolbox import Toolbox, ToolSources
from tests.support import local_run
from tests.support.ports import free_port
from tests.support.processes import is_alive
from tests.support.tools import CALL, spec_with
from tests.support.waiting import wait_for

SERVER = [sys.executable, str(Path(local_run.__file__).with_name("mcp_server.py"))]
KEY = {"name": "keys", "key": "SHOP"}


@asynccontextmanager
async def tools_of(mcp, key="the-right-key", **entry):
    spec = spec_with({"name": "s", "mcp": mcp, **entry})
    toolbox = Toolbox(spec, ToolSources(None, lambda _: key, Path.cwd()), queue=print)
    try:
        first, second = await asyncio.gather(*(toolbox.offered(["s"], spec.workers[0]) for _ in "ab"))
        assert first is second
        yield {each.name: each for each in first}
    finally:
        await toolbox.close()


async def pid_of(tools):
    pid, key = (await tools["s_pid"].call({}, CALL)).split()
    assert key == CALL.idempotency_key
    return int(pid)


async def test_a_stdio_server_is_shared_confined_restarted_and_stopped(monkeypatch, tmp_path):
    monkeypatch.setenv("MODEL_KEY", "not for the server")
    async with tools_of({"command": SERVER, "env": {"MODE": "a"}, "secretEnv": {"PIN": KEY}}) as tools:
        (pid,) = set(await asyncio.gather(*(pid_of(tools) for _ in range(10))))
        variables = json.loads(await tools["s_variables"].call({}, CALL))
        basic = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LC_CTYPE"}
        assert (variables.keys() - basic, variables["PIN"]) == ({"MODE", "PIN"}, "the-right-key")

        assert await tools["s_math_add"].call({"a": 2}, CALL) == "3"
        with pytest.raises(ToolError, match=r'invalid arguments: "a" is a required'):
            await tools["s_math_add"].call({}, CALL)
        with pytest.raises(ToolError, match="a is negative"):
            await tools["s_math_add"].call({"a": -1}, CALL)
        warnings = []
        shown = await tools["s_picture"].call({}, ToolContext("k", SimpleNamespace(warn=warnings.append)))
        assert "image is left out" in shown and warnings[0].startswith("toolMedia: s_picture")

        with pytest.raises(ToolError, match="outcome is unknown"):
            await tools["s_die_once"].call({"log": str(tmp_path / "log")}, CALL)
        assert (tmp_path / "log").read_text() == "x"
        restarted = await pid_of(tools)
        assert restarted != pid
    wait_for(lambda: not is_alive(restarted))


async def test_an_http_server_gets_its_key_and_a_repeatable_call_outlasts_its_restart(tmp_path, monkeypatch):
    port, log = free_port(), tmp_path / "log"
    mcp = {"url": f"http://127.0.0.1:{port}/mcp", "apiKeySecretRef": KEY}
    servers = [subprocess.Popen([*SERVER, str(port)])]
    try:
        async with tools_of(mcp, repeatable=True, allow=["pid", "die_once"]) as tools:
            assert list(tools) == ["s_die_once", "s_pid"]
            assert await pid_of(tools) == servers[0].pid
            call = asyncio.create_task(tools["s_die_once"].call({"log": str(log)}, CALL))
            await asyncio.to_thread(servers[0].wait)
            servers.append(subprocess.Popen([*SERVER, str(port)]))
            assert (await call, log.read_text()) == ("lived", "xx")
        async with tools_of(mcp) as tools:
            await tools["s_refuse_next"].call({"status": 429}, CALL)
            assert await pid_of(tools) == servers[1].pid
            await tools["s_refuse_next"].call({"status": 502}, CALL)
            with pytest.raises(ToolError, match=r"status 502\), so its outcome is unknown"):
                await pid_of(tools)
        # Only the older protocol has sessions, and many servers answer 400 for one that they have forgotten.
        monkeypatch.setattr("mcp.Client", partial(Client, mode="legacy"))
        async with tools_of(mcp) as tools:
            for status in (400, 404):
                await tools["s_refuse_next"].call({"status": status}, CALL)
                assert await pid_of(tools) == servers[1].pid
            # It sends each result as one event, and this one is larger than the SDK accepts by default.
            assert len(await tools["s_repeat"].call({"times": 2**20}, CALL)) == 2**20
        with pytest.raises(
            RunFailed, match="cannot use the MCP server 's': it answered with HTTP status 401"
        ):
            async with tools_of(mcp, key="wrong"):
                pass
        with pytest.raises(RunFailed, match="no tool 'pids': did you mean 'pid'"):
            async with tools_of(mcp, allow=["pids"]):
                pass
    finally:
        for server in servers:
            server.kill()
            server.wait()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-server"], "Cannot run no-such-server: No such file"),
        ([sys.executable, "-c", "raise SystemExit('set a zone')"], "set a zone It exited with code 1"),
    ],
)
async def test_a_server_that_does_not_start_says_why(command, cause):
    with pytest.raises(RunFailed, match=cause):
        async with tools_of({"command": command}):
            pass


AGENT = """
import asyncio, sys
from tests.tools.test_mcp import CALL, SERVER, tools_of

async def main():
    async with tools_of({"command": SERVER}) as tools:
        await tools["s_hang"].call({"log": sys.argv[1]}, CALL)

asyncio.run(main())
"""


def test_nothing_outlives_an_agent_that_is_killed(tmp_path):
    log = tmp_path / "log"
    with subprocess.Popen([sys.executable, "-c", AGENT, log], cwd=Path(__file__).parents[2]) as agent:
        try:
            pids = [*map(int, wait_for(lambda: log.exists() and log.read_text()).split())]
            assert all(map(is_alive, pids))
        finally:
            os.kill(agent.pid, signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, pids)))


def test_a_run_does_not_start_without_a_servers_key(swarm):
    swarm.spec["tools"] = [{"name": "s", "mcp": {"command": SERVER, "secretEnv": {"PIN": KEY}}}]
    swarm.worker["tools"] = ["s"]
    assert swarm.run() != 0 and "set the variable SHOP" in swarm.printed


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_reply_that_is_too_large_fails_and_the_next_call_works(transport, monkeypatch):
    monkeypatch.setattr("swarmrun.tools.mcp_session.MAX_REPLY_BYTES", 2**20)
    port, mcp, server = free_port(), {"command": SERVER}, None
    if transport == "http":
        mcp = {"url": f"http://127.0.0.1:{port}/mcp", "apiKeySecretRef": KEY}
        server = subprocess.Popen([*SERVER, str(port)])
    try:
        async with tools_of(mcp) as tools:
            with pytest.raises(ToolError, match="sent a message of over"):
                await tools["s_repeat"].call({"times": 2**21}, CALL)
            for _ in range(3):
                assert len(await tools["s_repeat"].call({"times": 2**18}, CALL)) == 2**18
    finally:
        if server:
            server.kill()
            server.wait()


async def test_a_list_of_tools_must_end(monkeypatch):
    async def list_tools(*_, cursor):
        return SimpleNamespace(tools=[], next_cursor="more")

    monkeypatch.setattr(Client, "list_tools", list_tools)
    with pytest.raises(RunFailed, match="over 1,000 pages"):
        async with tools_of({"command": SERVER}):
            pass


async def test_a_structured_result_reaches_the_model_once():
    cases = [
        (["Paid."], {"receipt": 42}, 'Paid.\n{"receipt":42}'),
        ([], {"receipt": 42}, '{"receipt":42}'),
        (["Paid.", '{ "receipt": 42 }'], {"receipt": 42}, 'Paid.\n{ "receipt": 42 }'),
        (["42"], {"result": 42}, "42"),
        (["42"], {"content": "42"}, "42"),
        (["a", '{"b": 1}'], {"result": ["a", {"b": 1}]}, 'a\n{"b": 1}'),
        (["Paid."], {"result": 42}, 'Paid.\n{"result":42}'),
    ]
    async with tools_of({"command": SERVER}) as tools:
        for texts, structured, shown in cases:
            assert await tools["s_answer"].call({"texts": texts, "structured": structured}, CALL) == shown


async def test_a_call_whose_reply_cannot_be_resumed_is_not_sent_again(monkeypatch):
    monkeypatch.setattr("mcp.Client", partial(Client, mode="legacy"))
    about = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
    results = {
        "initialize": about,
        "tools/list": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]},
    }

    async def answer(request):
        message = await request.json()
        if message["method"] != "tools/call":
            reply = {"jsonrpc": "2.0", "id": message.get("id"), "result": results.get(message["method"])}
            return web.json_response(reply) if "id" in message else web.Response(status=202)
        # The event's id makes the SDK ask for the rest of the stream, from a server that has gone by then.
        await site.stop()
        for connection in runner.server.connections:
            connection.close()
        return web.Response(text="id: 1\nretry: 10\ndata: \n\n", content_type="text/event-stream")

    (app := web.Application()).router.add_post("/mcp", answer)
    await (runner := web.AppRunner(app)).setup()
    await (site := web.TCPSite(runner, "127.0.0.1", port := free_port())).start()
    try:
        async with tools_of({"url": f"http://127.0.0.1:{port}/mcp"}, timeout="5s") as tools:
            with pytest.raises(ToolError, match="went away during the call, so its outcome is unknown"):
                await tools["s_pay"].call({}, CALL)
    finally:
        await runner.cleanup()
