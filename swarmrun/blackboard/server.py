"""How a run's own Redis is set up, on a laptop and on a cluster alike."""

SETTINGS = {
    "appendonly": "yes",
    # What Redis has confirmed is on disk. Agents work in batches, so one sync covers many tasks.
    "appendfsync": "always",
    "save": "",
    "maxmemory-policy": "noeviction",
    # Small hashes are lists by default, which makes a batch of claims cost its size squared.
    "hash-max-listpack-entries": "0",
    "loglevel": "warning",
}


def server_arguments(**more: str) -> list[str]:
    """The arguments of redis-server, with further settings such as dir and port."""
    return [word for name, value in (SETTINGS | more).items() for word in (f"--{name}", value)]
