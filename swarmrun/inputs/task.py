"""What the inputs hand to the monitor."""

from msgspec import Struct

from swarmrun.spec.workers import Priority


class InputTask(Struct, array_like=True, gc=False):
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
