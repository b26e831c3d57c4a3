"""Redis users, each confined to one blackboard."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.exceptions import ResponseError

from swarmrun.blackboard.connection import key_prefix

# Nothing that lists keys or users, or that reaches another client's scripts or connections.
_COMMANDS = """
    +@string +@hash +@list +@set +@sortedset +@stream -@dangerous +del +unlink +exists +rename +expire
    +pexpire +time +eval +evalsha +script|load +publish +subscribe +unsubscribe +ping
    +command +select +type +ttl +pttl +persist +pexpireat +asking +cluster|slots +cluster|shards
"""


def user_rules(board: str, passwords: Iterable[str]) -> list[str]:
    """What follows the user's name in ACL SETUSER, or in a `user` line of redis.conf."""
    hashes = [f"#{sha256(password.encode()).hexdigest()}" for password in passwords]
    own = f"{key_prefix(board)}*"
    return ["reset", "on", *hashes, f"~{own}", "resetchannels", f"&{own}", *_COMMANDS.split()]


async def grant(redis: Redis, board: str, passwords: Iterable[str]) -> None:
    """Makes the user, named as its board is. These passwords replace any others; connections stay open."""
    await _on_each_node(redis, "ACL SETUSER", board, *user_rules(board, passwords))


async def save_users(redis: Redis) -> None:
    with suppress(ResponseError):  # The server has no ACL file.
        await _on_each_node(redis, "ACL SAVE")


async def users(redis: Redis) -> set[str]:
    found = (name for names in await _on_each_node(redis, "ACL USERS") for name in names)
    return {name.decode() if isinstance(name, bytes) else name for name in found}


async def lock_out(redis: Redis, board: str) -> None:
    """Refuses the user's passwords, and closes its connections."""
    await _on_each_node(redis, "ACL SETUSER", board, "off", "resetpass")
    await _on_each_node(redis, "CLIENT KILL", "USER", board)


async def remove(redis: Redis, board: str) -> None:
    """Deletes the board and its user. The user goes last, since it is how a leftover board is found."""
    await lock_out(redis, board)
    async for key in redis.scan_iter(f"{key_prefix(board)}*", count=1000):
        await redis.unlink(key)
    await _on_each_node(redis, "ACL DELUSER", board)


async def _on_each_node(redis: Any, *command: str) -> list[Any]:
    """A cluster's nodes do not share their users."""
    if not isinstance(redis, RedisCluster):
        return [await redis.execute_command(*command)]
    await redis.initialize()
    return [await redis.execute_command(*command, target_nodes=node) for node in redis.get_nodes()]
