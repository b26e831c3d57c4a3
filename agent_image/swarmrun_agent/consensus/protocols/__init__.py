"""The protocols, as state machines without I/O, each in the module that has its name.

replica.py has their interface.
"""

from swarmrun.spec.consensus import PROTOCOL_NAMES
from swarmrun_agent.consensus.protocols.replica import Replica
from swarmrun_agent.loading import implementations

PROTOCOLS: dict[str, type[Replica]] = implementations(__name__, PROTOCOL_NAMES, Replica)
