"""Ports for servers that listen only later, or again. The system's own choices would go to other tests."""

import os
import socket
from contextlib import suppress
from itertools import count

# Below those that the system hands out, with a range for each process that runs tests.
_SIZE = 500
_FIRST = 20_000 + _SIZE * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 24)
_turns = count(os.getpid())


def free_port():
    for _ in range(_SIZE):
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", _FIRST + next(_turns) % _SIZE)) as listener,
        ):
            return listener.getsockname()[1]
    raise OSError(f"no port from {_FIRST} on is free")
