"""What a record says of how its answer came about."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType

from swarmrun.consensus.statements import Statement
from swarmrun.outputs.records import TaskError


class Vote(Struct, omit_defaults=True):
    replica: int
    agent: str
    model: str | None = None
    result: Any = UNSET
    error: TaskError | UnsetType = UNSET


class Certificate(Struct):
    run: str
    commits: tuple[Statement, ...]


class Proceedings(Struct, rename="camel", omit_defaults=True):
    protocol: str
    replicas: int
    quorum: int
    # vote, adjudicator, certificate, leader or merge; null without a decision.
    decided_by: str | None
    # The share of the votes, abstentions included, for the result or else for the commonest answer.
    agreement: float | None
    votes: list[Vote]
    adjudication: Vote | None = None
    view: int | None = None
    faulty: list[int] = []
    certificate: Certificate | None = None


def subject_of(run: str, task_id: str) -> str:
    return f"{run}/{task_id}"
