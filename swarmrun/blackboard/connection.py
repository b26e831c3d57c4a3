"""A connection to one Redis or to a Redis Cluster, with or without TLS."""

import socket
from pathlib import Path
from typing import Any, cast

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.connection import DefaultParser
from redis.credentials import CredentialProvider
from redis.exceptions import AuthenticationError, TryAgainError

# The files in a folder of credentials. Only the password is required.
USERNAME, PASSWORD, CERTIFICATES = "username", "password", "ca.crt"
# As in rediss+cluster://host:6379.
_CLUSTER = "+cluster://"
_SOCKET_TIMEOUT = 5
# A new Service may drop the first connection without a word, and only a new one gets through.
_CONNECT_TIMEOUT = 2

# Redis is slow, has a full disk, waits for its replicas, or has stopped being the primary. redis-py has no
# class for these, and would raise them as it does our own mistakes.
DefaultParser.EXCEPTION_CLASSES.update(
    dict.fromkeys(("BUSY", "MISCONF", "NOREPLICAS", "UNBLOCKED"), TryAgainError)
)


class _FileCredentials(CredentialProvider):
    """Reads the files for each new connection, so that credentials can rotate under a running process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get_credentials(self) -> tuple[str, str]:
        user = self._folder / USERNAME
        name = user.read_text().strip() if user.exists() else "default"
        return name, (self._folder / PASSWORD).read_text().strip()

    async def get_credentials_async(self) -> tuple[str, str]:
        return self.get_credentials()


def connect(url: str, credentials: Path | str | None = None) -> Redis:
    """`credentials` is a folder of them, or the default user's password."""
    options: dict[str, Any] = {
        "protocol": 2,
        "driver_info": None,  # A run's user may not send CLIENT SETINFO.
        "socket_timeout": _SOCKET_TIMEOUT,
        "socket_connect_timeout": _CONNECT_TIMEOUT,
    }
    if isinstance(credentials, Path):
        options["credential_provider"] = _FileCredentials(credentials)
        if url.startswith("rediss") and (credentials / CERTIFICATES).exists():
            options["ssl_ca_certs"] = str(credentials / CERTIFICATES)
    else:
        options["password"] = credentials
    if _CLUSTER not in url:
        return Redis.from_url(url, **options)
    # A run's keys are all in one slot, so it need not wait for the others.
    cluster = RedisCluster.from_url(url.replace(_CLUSTER, "://"), require_full_coverage=False, **options)
    return cast(Redis, cluster)


def is_removed(error: BaseException) -> bool:
    """Whether the run's Redis was taken away for good, and is not just restarting or moving to another node.

    A run's own Redis then loses its name, and a shared one refuses the run's user.
    """
    cause = error.__cause__ or error.__context__
    if isinstance(error, socket.gaierror):
        return error.errno == socket.EAI_NONAME
    return isinstance(error, AuthenticationError) or (cause is not None and is_removed(cause))


def key_prefix(board: str) -> str:
    return f"swarmrun:{{{board}}}:"


REDIS_URL_VARIABLE = "SWARMRUN_REDIS_URL"

# On a cluster: a folder with the credentials, and a name for the board that no other run has.
REDIS_CREDENTIALS_VARIABLE = "SWARMRUN_REDIS_CREDENTIALS"

BOARD_VARIABLE = "SWARMRUN_BOARD"
