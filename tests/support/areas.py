"""A corpus in which a tenth of the areas hold four fifths of the hits."""

import random


def skewed_rows(seed, areas=50, per_area=60):
    chance = random.Random(seed)
    hot = set(chance.sample(range(areas), areas // 10))
    # 0.5 of one tenth, against 0.5 / 36 of nine tenths: four hits to one.
    rates = [0.5 if area in hot else 0.5 / 36 for area in range(areas)]
    return [
        {"id": f"{area}-{n}", "area": f"a{area}", "text": "bad" if chance.random() < rate else "fine"}
        for area, rate in enumerate(rates)
        for n in range(per_area)
    ]
