"""What tokens cost. Money is counted in whole nanodollars, so that sums are exact."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from swarmrun.errors import ManifestError
from swarmrun.spec import Model, Spec

NANODOLLARS = 10**9


class Rates(NamedTuple):
    """Dollars per million tokens, for prompts of more than `above` tokens."""

    above: int
    input: float
    output: float
    cached: float
    cache_write: float

    def cost(self, prompt: int, output: int, cached: int = 0, cache_write: int = 0) -> int:
        fresh = max(0, prompt - cached - cache_write)
        return _nanodollars(
            fresh * self.input + output * self.output + cached * self.cached + cache_write * self.cache_write
        )

    def worst_cost(self, prompt: int, output: int) -> int:
        return _nanodollars(prompt * max(self.input, self.cached, self.cache_write) + output * self.output)


def _nanodollars(microdollars: float) -> int:
    """Rounded up, but floating-point dust is not charged as a whole unit."""
    return math.ceil(microdollars * 1000 - 0.0005)


Tariff = list[Rates]
FREE: Tariff = [Rates(0, 0, 0, 0, 0)]


def rates_for(tariff: Tariff, prompt_tokens: int) -> Rates:
    for rates in reversed(tariff):
        if prompt_tokens > rates.above:
            return rates
    return tariff[0]


def tariffs(spec: Spec) -> dict[str, Tariff]:
    """Each tier's prices, from the manifest or the public price list."""
    found = {}
    for number, model in enumerate(spec.models):
        surcharge = next(_surcharges(model), None)
        tariff = _stated(model) or ([] if surcharge else _listed(model))
        if not tariff and spec.budget and spec.budget.usd:
            which = f" with its params.{surcharge}" if surcharge else ", which is not a well-known model"
            raise ManifestError(
                f"spec.models[{number}].price: budget.usd needs the price of {model.model!r}{which}; "
                "add price: {inputPerMillion: ..., outputPerMillion: ...}"
            )
        found[model.name] = tariff or FREE
    return found


def _surcharges(model: Model) -> Iterator[str]:
    """The params that buy a service which the listed prices do not cover."""
    params = model.params
    if params.get("service_tier") in ("priority", "fast", "scale"):
        yield "service_tier"
    if params.get("speed") == "fast":
        yield "speed"
    if isinstance(cache := params.get("cache_control"), dict) and cache.get("ttl") == "1h":
        yield "cache_control"


def _stated(model: Model) -> Tariff:
    if not (price := model.price):
        return []
    cached, write = (
        price.input_per_million if rate is None else rate
        for rate in (price.cached_input_per_million, price.cache_write_per_million)
    )
    return [Rates(0, price.input_per_million, price.output_per_million, cached, write)]


def _listed(model: Model) -> Tariff:
    from genai_prices import Usage, calc_price  # Slow to import, and often not needed.

    usage = Usage(input_tokens=1)
    if model.base_url:
        with suppress(LookupError):
            return _tariff(calc_price(usage, model.model, provider_api_url=model.base_url).model_price)
    with suppress(LookupError):
        return _tariff(calc_price(usage, model.model, provider_id=model.provider).model_price)
    return []


def _tariff(listed: Any) -> Tariff:
    names = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
    prices = [getattr(listed, name, None) for name in names]
    if prices[0] is None or prices[1] is None:
        return []
    prices = [prices[0] if price is None else price for price in prices]

    def at(price: Any, start: int) -> float:
        steps = [step.price for step in getattr(price, "tiers", ()) if step.start <= start]
        return float(steps[-1] if steps else getattr(price, "base", price))

    starts = {0, *(step.start for price in prices for step in getattr(price, "tiers", ()))}
    return [Rates(start, *(at(price, start) for price in prices)) for start in sorted(starts)]
