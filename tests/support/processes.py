"""Looks at processes, any of which may die while it is looked at."""

from contextlib import suppress

import psutil


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def children(role, parent=None):
    """The running agents, monitor or redis-server, by default of a run that this process started."""
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            # A copy of the launcher has its command line, and a name of its own.
            word = role if role == "redis-server" else f"swarmrun_agent.{role}"
            if is_alive(child.pid) and (child.name().startswith(role) or word in " ".join(child.cmdline())):
                found.append(child)
    return found
