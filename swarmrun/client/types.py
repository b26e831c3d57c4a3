"""What the client gives back. Fields are the JSON's, in snake_case."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from swarmrun.outputs.records import TaskError, TaskUsage


class Record(Struct, rename="camel", frozen=True):
    task_id: str
    task_type: str
    position: int
    status: Literal["complete", "failed", "unfinished"]
    payload: dict[str, Any]
    attempts: int
    usage: TaskUsage
    result: Any = None
    error: TaskError | None = None
    claimed_by: str | None = None
    claimed_at: datetime | None = None
    completed_at: datetime | None = None
    stigmergy: dict[str, Any] | None = None
    parent: str | None = None
    depth: int = 0
    child_swarms: dict[str, Any] = {}
    corrections: int = 0
    review: dict[str, Any] | None = None
    consensus: dict[str, Any] | None = None


class Decision(Struct, frozen=True):
    """On a proposal. It is true if that was approved."""

    approved: bool
    reason: str
    """That of one replica which voted so."""
    record: Record

    def __bool__(self) -> bool:
        return self.approved


class AgentRecord(Struct, rename="camel", frozen=True):
    id: str
    type: str | None
    """The one worker whose tasks it takes, or None for any."""
    status: Literal["idle", "busy", "offline"]
    current_task: str | None
    """One of the tasks that it holds."""
    completed_tasks: int
    failed_tasks: int
    last_heartbeat: datetime


class Event(Struct, frozen=True):
    type: str
    at: int
    """Milliseconds since 1970, on the blackboard's clock."""
    agent: str | None = None
    keys: list[str] = []
    """The tasks: an input by its position, another as worker:id."""
    by: str | None = None
    """The queen, where she made the choice."""
    group: str | None = None
    areas: list[str] = []
    topology: str | None = None
    reason: str | None = None
    details: list[dict[str, Any]] = []
    """Of a consensus event, one for each key: its replica, view or reason."""
