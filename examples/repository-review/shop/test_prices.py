from shop.prices import total

assert total([40, 60], discount=10) == 90
