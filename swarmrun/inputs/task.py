"""What the inputs hand to the monitor."""

from typing import NamedTuple

from swarmrun.spec.workers import Priority


class InputTask(NamedTuple):
    id: str
    worker: str
    payload: str
    """As JSON."""
    problem: str | None
    area: str = ""
    """What the task's markers attach to."""
    priority: Priority | None = None
    model: str | None = None
    ttl_ms: int | None = None
    max_tokens: int | None = None
