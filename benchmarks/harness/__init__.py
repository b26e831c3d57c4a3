"""What the scenarios share: isolation, measuring, the mock model, and the way from figures to the docs."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Options(NamedTuple):
    """What a scenario's `run` is given."""

    scale: float = 1
    peers: bool = True
    only: str = ""

    def sized(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def chosen(self, cases: Iterable[str]) -> list[str]:
        return [case for case in cases if re.search(self.only, case)]
