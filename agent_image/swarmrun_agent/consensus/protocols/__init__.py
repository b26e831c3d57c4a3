"""The protocols, as state machines without I/O, each in the module that has its name.

replica.py has their interface.
"""

from typing import get_args

from swarmrun.spec.consensus import Protocol
from swarmrun_agent.consensus.protocols.replica import Replica
from swarmrun_agent.loading import implementations

PROTOCOLS: dict[str, type[Replica]] = implementations(__name__, get_args(Protocol), Replica)
