"""The run's shared state in Redis: Lua scripts, one for each change, and their typed client."""

from swarmrun.blackboard.client import UNAVAILABLE, Blackboard, Evicted, Forgot, Superseded

__all__ = ["UNAVAILABLE", "Blackboard", "Evicted", "Forgot", "Superseded"]
