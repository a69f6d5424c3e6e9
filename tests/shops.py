"""Small seeded tables of sales, in which each site has its own level."""

import numpy as np
import pandas as pd

EFFECTS = {"red": 1.0, "green": 0.0, "blue": -1.0}


def sales(n_rows, seed, level=0.0):
    rng = np.random.default_rng(seed)
    size, age, noise = rng.normal(size=(3, n_rows))
    colour = rng.choice(list(EFFECTS), n_rows)
    amount = level + 2 * np.sin(2 * size) + age * size + pd.Series(colour).map(EFFECTS) + noise / 2
    ids = [f"{seed:02}{i:05}" for i in range(n_rows)]
    return pd.DataFrame(
        {"order_id": ids, "size": size, "age": age, "colour": colour, "amount": amount}
    )


def classes(table, names=("low", "high")):
    return table.assign(amount=np.take(names, (table.amount > 0).astype(int)))
