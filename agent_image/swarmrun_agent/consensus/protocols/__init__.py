"""The protocols, as state machines without I/O. replica.py has their interface."""

from swarmrun_agent.consensus.protocols.byzantine import Byzantine
from swarmrun_agent.consensus.protocols.crdt import Crdt
from swarmrun_agent.consensus.protocols.gossip import Gossip
from swarmrun_agent.consensus.protocols.majority import Majority
from swarmrun_agent.consensus.protocols.raft import Raft
from swarmrun_agent.consensus.protocols.replica import Replica

PROTOCOLS: dict[str, type[Replica]] = {
    "majority": Majority,
    "byzantine": Byzantine,
    "raft": Raft,
    "gossip": Gossip,
    "crdt": Crdt,
}
