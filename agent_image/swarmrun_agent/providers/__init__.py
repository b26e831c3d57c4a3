"""The model APIs, each in the module that has its name."""

from swarmrun.spec.models import PROVIDER_NAMES
from swarmrun_agent.loading import implementations
from swarmrun_agent.providers.base import Brief, Completion, Provider, Turn

PROVIDERS: dict[str, type[Provider]] = implementations(__name__, PROVIDER_NAMES, Provider)

__all__ = ["PROVIDERS", "Brief", "Completion", "Provider", "Turn"]
