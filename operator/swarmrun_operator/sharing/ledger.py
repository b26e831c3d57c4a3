"""A quota's ledger: what has been spent in this period, and what is leased to runs.

The spend plus the leased slices never passes the cap, and a blackboard never spends more than its slice. A
grant is stored here before the blackboard has it, and a return is made there before it is stored here. All
counts only grow, so a step that is repeated or lost does no harm.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

from swarmrun.blackboard.meter import UNITS, Amounts, MeterReading
from swarmrun.common.money import NANODOLLARS, cap_in_nanodollars
from swarmrun.common.times import epoch_seconds
from swarmrun.spec.quota import Charge, PeriodSpend, QuotaSpec, QuotaStatus, Slice
from swarmrun.spec.status import Spend
from swarmrun_operator.sharing.periods import empty_period

OTHERS, UNKNOWN = "(others)", "(unknown)"
# This keeps the status far below the size of the largest object that Kubernetes stores.
MAX_CHARGES = 1000
_COUNTS = "calls", "tokens", "cost", "estimated", "estimated_cost"
# No useful call fits in a smaller part of a cap, so a new run would only hold pods.
_EXHAUSTED_SHARE = 0.01

S = TypeVar("S", bound=Spend)


class Spender(NamedTuple):
    """A run, as the ledger names it."""

    name: str
    uid: str
    models: Mapping[str, str]
    """By tier, the name under which its spend is charged."""


@dataclass(frozen=True)
class Quota:
    """One SwarmQuota. Each change gives a new one."""

    name: str
    spec: QuotaSpec
    status: QuotaStatus
    version: str = ""
    """The resourceVersion that it was read at."""
    generation: int = 1

    @property
    def caps(self) -> Amounts:
        """The cap in each unit that has one."""
        usd, tokens = self.spec.usd, self.spec.tokens
        cost = None if usd is None else cap_in_nanodollars(usd)
        return {unit: cap for unit, cap in (("tokens", tokens), ("cost", cost)) if cap is not None}

    @property
    def spent(self) -> PeriodSpend:
        assert self.status.spent, "call at() first"
        return self.status.spent

    @property
    def left(self) -> Amounts:
        """What is not yet spent of each cap, leased or not."""
        spent = {"tokens": self.spent.tokens, "cost": round(self.spent.usd * NANODOLLARS)}
        return {unit: cap - spent[unit] for unit, cap in self.caps.items()}

    @property
    def is_exhausted(self) -> bool:
        return any(self.left[unit] <= _EXHAUSTED_SHARE * cap for unit, cap in self.caps.items())

    @property
    def balance(self) -> str:
        """Says what is left, and when there will be more."""
        amounts = (
            f"{max(0, left):,} of {self.spec.tokens:,} tokens"
            if unit == "tokens"
            else f"${max(0, left) / NANODOLLARS:,.4f} of ${self.spec.usd:,.10g}"
            for unit, left in self.left.items()
        )
        return f"the SwarmQuota {self.name} has {' and '.join(amounts)} left until {self.spent.end}"

    def slice_of(self, uid: str) -> Slice | None:
        return next((each for each in self.status.slices if each.uid == uid), None)

    def but(self, **changes: Any) -> Self:
        return replace(self, status=self.status.model_copy(update=changes))

    def at(self, now: float) -> Self:
        """Starts a new period if one is due. The slices carry over, and count against the new one."""
        current = self.status.spent
        if current and now < epoch_seconds(current.end):
            return self
        return self.but(spent=empty_period(self.spec.period, now), previous=current)

    def with_reading(self, spender: Spender, reading: MeterReading) -> Self:
        """Charges what a blackboard has used since its last reading."""
        quota, held = self, self.slice_of(spender.uid)
        used = _used(reading)
        if held and not continues(held, reading):
            quota, held = self.without_slice(spender.uid), None
        # What a meter used before this quota knew it was spent under another quota, or is charged already.
        held = held or Slice(
            run=spender.name, uid=spender.uid, meter=reading.id, granted={}, returned={}, charged=used
        )
        for tier, counts in used.items():
            added = {name: counts[name] - held.charged.get(tier, {}).get(name, 0) for name in _COUNTS}
            quota = quota._charged(spender.name, spender.models.get(tier, tier), added)
        counts_now = {
            "granted": _highest(held.granted, reading.granted),
            "returned": _highest(held.returned, reading.returned),
            "charged": used,
        }
        return quota._with_slice(held.model_copy(update=counts_now))

    def with_grant(self, uid: str, granted: Amounts) -> Self:
        held = self.slice_of(uid)
        assert held
        return self._with_slice(held.model_copy(update={"granted": _highest(held.granted, granted)}))

    def without_slice(self, uid: str) -> Self:
        """For a blackboard that can spend no more. What it did not return may be spent, so it is charged."""
        held = self.slice_of(uid)
        assert held
        lost = unspent(held)
        estimate = lost | {"calls": 0, "estimated": lost["tokens"], "estimated_cost": lost["cost"]}
        others = [each for each in self.status.slices if each is not held]
        return self._charged(held.run, UNKNOWN, estimate).but(slices=others)

    def _with_slice(self, held: Slice) -> Self:
        slices = {each.uid: each for each in (*self.status.slices, held)}
        return self.but(slices=list(slices.values()))

    def _charged(self, run: str, model: str, counts: dict[str, int]) -> Self:
        if not any(counts.values()):
            return self
        added = Spend(
            calls=counts["calls"],
            tokens=counts["tokens"],
            usd=counts["cost"] / NANODOLLARS,
            estimated_tokens=counts["estimated"],
            estimated_usd=counts["estimated_cost"] / NANODOLLARS,
        )
        charges = {(each.run, each.model): each for each in self.spent.charges}
        charges[run, model] = _plus(charges.get((run, model)) or Charge(run=run, model=model), added)
        rest = charges.pop((OTHERS, OTHERS), None)
        largest = sorted(charges.values(), key=lambda each: (-each.usd, -each.tokens, each.run, each.model))
        for small in largest[MAX_CHARGES:]:
            rest = _plus(rest or Charge(run=OTHERS, model=OTHERS), small)
        listed = [*largest[:MAX_CHARGES], *([rest] if rest else [])]
        return self.but(spent=_plus(self.spent, added).model_copy(update={"charges": listed}))


def continues(held: Slice | None, reading: MeterReading) -> bool:
    """False for a new meter, and for one that has gone back, as when Redis is restored from an older file."""
    if not held or held.meter != reading.id:
        return False
    used = _used(reading)
    return all(
        used.get(tier, {}).get(name, 0) >= count
        for tier, counts in held.charged.items()
        for name, count in counts.items()
    )


def unspent(held: Slice) -> Amounts:
    """What the blackboard may still spend, its calls in flight included."""
    return {unit: max(0, balance(held, unit)) for unit in UNITS}


def balance(held: Slice, unit: str) -> int:
    """It is negative if calls were billed above the worst case that they reserved."""
    return held.granted[unit] - held.returned[unit] - sum(each[unit] for each in held.charged.values())


def _used(reading: MeterReading) -> dict[str, dict[str, int]]:
    return {each.tier: {name: getattr(each, name) for name in _COUNTS} for each in reading.used}


def _highest(one: Amounts, other: Amounts) -> Amounts:
    return {unit: max(one.get(unit, 0), other.get(unit, 0)) for unit in UNITS}


def _plus(spend: S, added: Spend) -> S:
    # Nine decimals of a dollar are exact in a float, up to the largest cap.
    sums = {name: round(getattr(spend, name) + getattr(added, name), 9) for name in Spend.model_fields}
    return spend.model_copy(update=sums)
