"""The Python client: the same calls for a run on this machine and for one on a cluster."""

from swarmrun.client.swarm import Swarm
from swarmrun.client.types import AgentRecord, Decision, Event, Record

__all__ = ["AgentRecord", "Decision", "Event", "Record", "Swarm"]
