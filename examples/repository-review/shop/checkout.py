from shop import prices
from shop.users import find_user


def checkout(db, name, basket):
    """What a customer owes. Members pay a tenth less."""
    discount = 10 if find_user(db, name) else 0
    return prices.total([price for _, price in prices.distinct(basket)], discount)
