"""Runs a stdio MCP server, and ends it with all that it started once it exits or its agent does.

It is run as `python mcp_supervisor.py AGENT_PID MAX_BYTES COMMAND...`, at the head of a new process group.
The SDK stops a server only if the agent lives to close the session, which it does not after `kill -9`.
Nor does it limit the size of a message, so the server's output passes through here.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

TOO_LARGE = "It was stopped for a message that is too large."
_POLL_SECONDS, _GRACE_SECONDS, _READ_BYTES = 0.2, 1, 2**16


def _outlive(agent: int) -> None:
    while os.getppid() == agent:
        time.sleep(_POLL_SECONDS)
    time.sleep(_GRACE_SECONDS)  # Its input has closed, on which a good server exits by itself.
    os.killpg(0, signal.SIGKILL)


def _relay(output: int, max_bytes: int) -> None:
    line_bytes = 0
    with suppress(BrokenPipeError):
        while chunk := os.read(output, _READ_BYTES):
            first, *others = chunk.split(b"\n")
            if (line_bytes := line_bytes + len(first)) > max_bytes:
                print(f"\n{TOO_LARGE}", file=sys.stderr, flush=True)
                os.killpg(0, signal.SIGKILL)
            if others:
                line_bytes = len(others[-1])
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


def _supervise(agent: int, max_bytes: int, command: list[str]) -> None:
    # The SDK sends this to the whole group, and the server may ignore it.
    signal.signal(signal.SIGTERM, lambda *_: None)
    threading.Thread(target=_outlive, args=[agent], daemon=True).start()
    try:
        server = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert server.stdout
        relay = threading.Thread(target=_relay, args=[server.stdout.fileno(), max_bytes], daemon=True)
        relay.start()
        code = server.wait()
        relay.join(_GRACE_SECONDS)  # A child of the server may keep its output open.
        if code:
            print(f"It exited with code {code}.", file=sys.stderr, flush=True)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _supervise(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
