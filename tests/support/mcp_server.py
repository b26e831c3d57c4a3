"""An MCP server that can misbehave. It speaks stdio, or HTTP if it is given a port."""

import os
import signal
import subprocess
import sys
import time

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

server = MCPServer("test", log_level="CRITICAL")
statuses = []


@server.tool()
def pid(ctx: Context) -> str:
    """Says who answers."""
    return f"{os.getpid()} {ctx.request_context.meta['dev.swarmrun/idempotencyKey']}"


@server.tool(name="math.add")
def add(a: int, b: int = 1) -> int:
    if a < 0:
        raise ToolError("a is negative")
    return a + b


@server.tool()
def variables() -> dict:
    return dict(os.environ)


@server.tool()
def answer(texts: list[str], structured: dict) -> CallToolResult:
    content = [TextContent(type="text", text=each) for each in texts]
    return CallToolResult(content=content, structured_content=structured)


@server.tool()
def picture() -> Image:
    return Image(data=b"1", format="png")


@server.tool()
def repeat(times: int) -> str:
    return "x" * times


@server.tool()
def die_once(log: str) -> str:
    with open(log, "a") as file:
        file.write("x")
    if os.path.getsize(log) == 1:
        os._exit(1)
    return "lived"


@server.tool()
async def hang(log: str) -> str:
    """Starts a child, and then neither reads its input nor obeys SIGTERM."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open(log, "w") as file:
        file.write(f"{os.getppid()} {os.getpid()} {subprocess.Popen(['sleep', '100']).pid}\n")
    time.sleep(100)


@server.tool()
def refuse_next(status: int) -> str:
    statuses.append(status)
    return ""


def serve_http(port):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        allowed = scope["type"] != "http" or (b"authorization", b"Bearer the-right-key") in scope["headers"]
        status = statuses.pop(0) if statuses and scope["method"] == "POST" else None if allowed else 401
        await (Response(status_code=status) if status else app)(scope, receive, send)

    uvicorn.run(guarded, host="127.0.0.1", port=port, log_level="critical")


if __name__ == "__main__":
    serve_http(int(sys.argv[1])) if sys.argv[1:] else server.run()
