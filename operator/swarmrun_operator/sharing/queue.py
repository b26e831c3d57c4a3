"""Decides which of a namespace's runs may start, and how many agents each may have.

A run is admitted only if its Redis, its monitor and its fewest agents all fit. Runs that each held a part of
what they need could wait for each other for ever.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from swarmrun.launch.cluster.pod_state import Obstacle

QUEUED, QUOTA_EXCEEDED = "Queued", "QuotaExceeded"
# A SwarmQuota limits these two, beside the resources of a ResourceQuota.
RUNS, AGENTS = "active runs", "agents"
# Once no run has been active for this long, the room that a run lacks is held by other things, such as
# kept volumes, and may never come free. Smaller runs may then go first.
_PATIENCE_SECONDS = 60
# Amounts of resources, by their names in a ResourceQuota. CPU is in thousandths.
Footprint = Counter[str]


@dataclass(frozen=True, kw_only=True)
class Demand:
    """What one run holds of its namespace, and what it wants."""

    uid: str
    priority: int = 0
    created: str = ""
    name: str = ""
    active: bool
    """Whether it has been admitted."""
    base: Footprint = field(default_factory=Counter)
    """What it needs apart from its agents."""
    per_agent: Footprint = field(default_factory=Counter)
    present: Footprint = field(default_factory=Counter)
    """What exists of it already, which a ResourceQuota counts as used."""
    fewest_agents: int = 0
    held_agents: int = 0
    leaving_agents: int = 0
    """Its pods that are finishing their tasks, beyond the agents that it holds."""
    wanted_agents: int = 0
    calls_models: bool = False
    unpriced_model: str | None = None
    batch_model: str | None = None

    def holding(self, earlier: "Allotment | None") -> "Demand":
        """What a run was allotted stays its own, since it may be acting on that at this moment."""
        if not earlier or earlier.waiting:
            return self
        allotted = self.wanted_agents if earlier.agents is None else min(earlier.agents, self.wanted_agents)
        return replace(self, active=True, held_agents=max(self.held_agents, allotted))

    def size(self, agents: int) -> Footprint:
        return self.base + Counter({name: each * agents for name, each in self.per_agent.items()})


class Room(NamedTuple):
    """The limits of one ResourceQuota or SwarmQuota."""

    source: str
    """Its kind and name."""
    hard: Mapping[str, int]
    used: Mapping[str, int]
    """What Kubernetes has counted, the objects of runs included."""


class Allotment(NamedTuple):
    """What a namespace allows one run. The default is that of a namespace with no limits."""

    agents: int | None = None
    """The most agents that it may have."""
    waiting: Obstacle | None = None
    """Why it may not start yet."""
    metered: bool = False
    """Whether a quota caps the namespace's spend. It must not depend on the run's demand, since a run acts on
    its last allotment until the queue has seen the new demand."""


def allot(
    demands: Iterable[Demand], rooms: Sequence[Room], barred: Mapping[str, Obstacle], idle_seconds: float = 0
) -> dict[str, Allotment]:
    """Returns each run's allotment by its uid. `barred` has the runs that wait for anything but room.

    `idle_seconds` is how long the namespace has had no active run.
    """
    ordered = sorted(demands, key=lambda each: (-each.priority, each.created, each.name))
    agents = {each.uid: max(each.held_agents, each.fewest_agents) for each in ordered if each.active}
    waiting: dict[str, Obstacle] = {}
    promised: Footprint = Counter()
    for each in ordered:
        if each.active:
            promised += each.size(agents[each.uid] + each.leaving_agents) - each.present

    first_in_line: Obstacle | None = None
    for each in (each for each in ordered if not each.active):
        size = each.size(each.fewest_agents)
        # A run that can never fit is passed over. Any other holds up those behind it, or it might starve.
        if why := barred.get(each.uid) or _too_large(size, rooms):
            waiting[each.uid] = why
        elif why := first_in_line or _lacking(size - each.present, promised, rooms):
            waiting[each.uid] = why
            first_in_line = why if agents or idle_seconds < _PATIENCE_SECONDS else None
        else:
            agents[each.uid] = each.fewest_agents
            promised += size - each.present

    # What is left goes to the runs that want more agents, one agent at a time, the smallest run first.
    growing = [each for each in ordered if each.uid in agents]
    while growing := [each for each in growing if agents[each.uid] < each.wanted_agents]:
        each = min(growing, key=lambda each: (-each.priority, agents[each.uid]))
        if _lacking(each.per_agent, promised, rooms):
            growing.remove(each)
        else:
            agents[each.uid] += 1
            promised += each.per_agent
    return {each.uid: Allotment(agents.get(each.uid), waiting.get(each.uid)) for each in ordered}


def _lacking(size: Footprint, promised: Footprint, rooms: Sequence[Room]) -> Obstacle | None:
    for room in rooms:
        for name, hard in room.hard.items():
            if size[name] and room.used.get(name, 0) + promised[name] + size[name] > hard:
                limit = f"{room.source} limits {name} to {_shown(name, hard)}"
                return Obstacle(QUEUED, f"Waiting for its turn, since the {limit}.")
    return None


def _too_large(size: Footprint, rooms: Sequence[Room]) -> Obstacle | None:
    for room in rooms:
        for name, hard in room.hard.items():
            if size[name] > hard:
                limit = f"{room.source} limits {name} to {_shown(name, hard)}"
                return Obstacle(QUOTA_EXCEEDED, f"the run needs {_shown(name, size[name])}, but the {limit}")
    return None


def _shown(name: str, amount: int) -> str:
    if name.endswith("cpu"):
        return f"{amount}m"
    return f"{amount / 2**20:,.0f}Mi" if name.endswith(("memory", "storage")) else f"{amount:,}"
