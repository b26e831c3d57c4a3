"""Which models can be called through a batch API, and what the status says of a run's batches."""

from pydantic import Field

from swarmrun.common.urls import host_of
from swarmrun.spec.base import CamelModel

# A run has this reason while it has nothing for an agent to do until a batch ends.
WAITING_FOR_BATCHES = "WaitingForBatches"
# These vendors copy OpenAI's API for live calls, but have batch APIs of their own design.
_OTHER_BATCH_APIS = {"together.ai": "Together", "together.xyz": "Together", "mistral.ai": "Mistral"}


def batch_obstacle(provider: str, auth: str | None, addresses: list[str]) -> str | None:
    """Why such a model cannot have `batch: true`."""
    if len(addresses) > 1:
        return "a batch goes to one server, so set baseURL in place of baseURLs"
    is_vertex = addresses[0].rstrip("/").endswith("/publishers/anthropic")
    if auth in ("aws", "google") or is_vertex or (auth and provider == "anthropic"):
        return "that cloud has neither OpenAI's nor Anthropic's batch API for this model"
    domain = ".".join(host_of(addresses[0]).rstrip(".").split(".")[-2:])
    if vendor := _OTHER_BATCH_APIS.get(domain):
        return f"{vendor}'s batch API differs from OpenAI's and is not supported; remove `batch: true`"
    return None


class BatchesStatus(CamelModel):
    """The batches that the run has open at providers."""

    open: int = 0
    """How many have yet to be collected and removed."""
    ids: list[str] = Field(default_factory=list)
    """The providers' ids of the first ten."""
    since: str | None = None
    """When the oldest was sent."""
    calls: int = 0
    finished_calls: int = 0
    """Of those calls, the ones that the providers report as done. Anthropic reports none before the end."""
    waiting_tasks: int = 0
    """The part of tasks.unclaimed that waits for a batch, and needs no agent."""
    reserved_tokens: int = 0
    reserved_usd: float = 0
    """The most that the open batches can add to the usage."""
