"""The model APIs."""

from swarmrun_agent.providers.anthropic import Anthropic
from swarmrun_agent.providers.base import Brief, Completion, Provider, Turn
from swarmrun_agent.providers.openai import OpenAI

PROVIDERS: dict[str, type[Provider]] = {"openai": OpenAI, "anthropic": Anthropic}

__all__ = ["PROVIDERS", "Brief", "Completion", "Provider", "Turn"]
