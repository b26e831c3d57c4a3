"""How a run's own Redis is set up, on a laptop and on a cluster alike."""

SETTINGS = {
    "appendonly": "yes",
    # What Redis has confirmed is on disk. Agents work in batches, so one sync covers many tasks.
    "appendfsync": "always",
    "save": "",
    "maxmemory-policy": "noeviction",
    "loglevel": "warning",
}


def server_arguments(**more: str) -> list[str]:
    """The arguments of redis-server, with further settings such as dir and port."""
    return [word for name, value in (SETTINGS | more).items() for word in (f"--{name}", value)]
