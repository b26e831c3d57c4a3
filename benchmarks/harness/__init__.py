"""What the scenarios share: isolation, measuring, the mock model, and the way from figures to the docs."""

from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Options(NamedTuple):
    """What a scenario's `run` is given."""

    scale: float = 1
    peers: bool = True

    def sized(self, full: int) -> int:
        return max(1, round(full * self.scale))
