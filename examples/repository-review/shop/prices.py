def total(prices, discount=0):
    """The sum of the prices, less a discount in percent."""
    if not 0 <= discount <= 100:
        raise ValueError("a discount is from 0 to 100")
    return sum(prices) * (100 - discount) / 100


def distinct(items):
    seen = []
    for item in items:
        if item not in seen:
            seen.append(item)
    return seen
