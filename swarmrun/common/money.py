"""Money is counted in whole nanodollars, so that sums are exact."""

import math

NANODOLLARS = 10**9


def cap_in_nanodollars(usd: float) -> int:
    """Rounds down, so that a cap is never exceeded, but first removes the error of binary fractions."""
    return math.floor(round(usd * NANODOLLARS, 3))


def dollars(usd: float) -> str:
    return f"{'-' if usd < 0 else ''}${abs(usd):,.{2 if abs(usd) >= 1 else 4}f}"
