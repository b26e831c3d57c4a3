"""What a model call needs from the attempt at a task that it serves. The agent implements it."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, NoReturn, Protocol, TypeVar

from swarmrun.blackboard.messages import Reservation, Usage, Verdict
from swarmrun.models.call_errors import CallError
from swarmrun.models.call_keys import Request
from swarmrun.models.observations import Observations
from swarmrun.models.providers import Completion
from swarmrun.outputs.calls import WantedCall
from swarmrun.outputs.deferrals import DeferredCall

T = TypeVar("T")
ServerCheck = Callable[["CallingAttempt"], Coroutine[Any, Any, bool]]


class ServerFeedback(Protocol):
    """Passes what a call showed about a model's server to the blackboard, which paces the whole swarm."""

    observations: Observations

    def answered(
        self, reservation: Reservation, used: int, latency: float, timeout: float, rates: dict[str, float]
    ) -> None:
        """Reports a reply, with the tokens that it used and the rate limits in its headers."""

    def refused(self, model: str, sent_at: float, retry_after: float) -> None:
        """Reports that a call hit a rate limit."""

    def overloaded(self, model: str, sent_at: float) -> None:
        """Reports that the server had too many calls at once."""

    def divert(self, model: str) -> None:
        """Turns away the calls that wait for this model's budget, so that they can try a fallback."""


class CallingAttempt(Protocol):
    """An attempt at a task, as a model call sees it."""

    worker: str
    timeout: float
    seconds_left: float
    tokens_left: int | None
    """What maxTokensPerExecution still allows, or None if there is no such limit."""
    has_reply: bool
    """Whether a model has answered, so that dropping the attempt would waste a paid reply."""
    check_server: ServerCheck | None
    """Is asked whether the server is up if time runs out during a call, since an outage is no timeout."""

    @property
    def outbox(self) -> ServerFeedback: ...

    @property
    def retry_delay(self) -> float: ...

    async def pause(self, waiting: Awaitable[T]) -> T:
        """Awaits something that does not count against the task's timeout."""

    async def follow(self, leader: "CallingAttempt", waiting: Awaitable[T]) -> T:
        """Awaits a call that another attempt makes for both, under that attempt's timeout."""

    def add_usage(self, usage: Usage) -> None:
        """Adds to the usage in the task's record, without charging the budget."""

    def warn(self, line: str) -> None:
        """Adds a line to the record's warnings, unless it is there already."""

    def worst_growth(self, output_tokens: int) -> int:
        """Estimates the most that a reply of this length can add to what the synthesis has to read."""

    async def reserve(self, wanted: Reservation, *, urgent: bool = False) -> Reservation | Verdict:
        """Waits for budget for one call. Returns what was reserved, or the verdict DIVERTED or OUTDATED."""

    def settle_call(
        self,
        reservation: Reservation,
        usage: Usage,
        sent_at: float,
        request: bytes,
        max_tokens: int,
        outcome: Completion | CallError | None,
    ) -> None:
        """Replaces a call's reservation with what it used. The outcome is None if the call was cancelled."""


class LoggingAttempt(CallingAttempt, Protocol):
    """An attempt whose calls go through the call log."""

    may_replay: bool
    """Whether the call log may have replies for this task."""
    requests: int
    """How many calls it has begun."""

    @property
    def may_defer(self) -> bool:
        """Whether its calls may wait for a batch."""

    @property
    def refusals(self) -> Mapping[str, str]:
        """By the kind of request, the errors with which batches have refused the task's calls."""

    def wanted_call(self, request: Request) -> WantedCall:
        """The request's name in the call log."""

    async def defer(self, call: DeferredCall) -> NoReturn:
        """Ends the attempt, which counts as none. The task runs again once the call log has the reply."""

    async def logged_reply(self, request: Request) -> Completion | None:
        """The reply to this call, if it has been paid for already."""

    def log_reply(self, request: Request, reply: Completion) -> None:
        """Stores a reply, in the same step that charges for it."""

    def keep_spare(self, request: Request, reply: Completion) -> None:
        """Stores a reply only until the record that replaces it is committed."""

    def distrust_last_reply(self) -> None:
        """Has a later attempt make that call afresh."""
