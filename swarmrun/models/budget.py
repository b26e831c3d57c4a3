"""The budget's cap, its safety margins, and the message for a run that reaches it."""

from collections.abc import Iterable

from swarmrun.blackboard.messages import Shortfall, Usage
from swarmrun.common.money import NANODOLLARS, cap_in_nanodollars
from swarmrun.spec import Spec

# A call that is cut off is charged in full. The calls in flight are limited so that losing all of them twice
# takes no more than this share of the cap, and a job that needs half of its budget still finishes.
LOSS_SHARE = 0.45
# Until a model has answered, room is left for each call to take this many tokens more than it reserves.
UNSEEN_TOKENS = 16_384
# With less than this share of the cap left, ever smaller batches would take days, so no new task gets one.
LAST_SHARE = 0.05


def cap(spec: Spec) -> dict[str, int]:
    """The limit for each unit that has one: `tokens`, and `cost` in nanodollars."""
    budget, caps = spec.budget, {}
    if budget and budget.tokens:
        caps["tokens"] = budget.tokens
    if budget and budget.usd:
        caps["cost"] = cap_in_nanodollars(budget.usd)
    return caps


def may_finish(caps: dict[str, int], accounts: Iterable[Usage], complete: int, unsettled: int) -> bool:
    """Whether the budget would pay for the remaining tasks, at the average that replies have confirmed."""
    spent = Usage()
    for account in accounts:
        spent.add(account)
    confirmed = {"tokens": spent.tokens - spent.estimated, "cost": spent.cost - spent.estimated_cost}
    return not complete or all(
        unsettled * confirmed[unit] / complete <= limit - getattr(spent, unit) for unit, limit in caps.items()
    )


def describe(shortfall: Shortfall | None, spec: Spec) -> str:
    """Tells the user why the budget allows no further call."""
    if not shortfall:
        return "The budget is spent. Raise it to go on."
    needed, left = (
        f"{amount:,} tokens" if shortfall.unit == "tokens" else f"${amount / NANODOLLARS:.4f}"
        for amount in (shortfall.needed, max(0, shortfall.left))
    )
    if shortfall.calls > 1:
        calls = f"The {shortfall.calls:,} calls that wait"
        return f"{calls} would take about {needed}, and the budget has {left} left. Raise it to go on."
    if shortfall.share:
        return (
            f"A child swarm's next call may take {needed}, and its share has {left} left. Raise it to go on."
        )
    share = ", with the synthesis's share," if spec.synthesis else ""
    return f"The next call{share} may take {needed}, and the budget has {left} left. Raise it to go on."
