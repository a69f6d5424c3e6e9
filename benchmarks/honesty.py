"""Do the score, its error and the intervals that `fit` states hold on new rows?

    python benchmarks/honesty.py [DRAWS] [SCENARIO ...]

Each draw makes a target, a source and many new rows from a random rule, in which the source's
slopes differ somewhat from the target's. The truth is the model's score on the new rows.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

import lsss_dask

N_COLUMNS, N_TARGET, N_SOURCE, N_NEW = 5, 200, 1000, 4000


class World:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.slopes = self.rng.normal(0, 0.6, N_COLUMNS)
        self.source_slopes = self.slopes + self.rng.normal(0, 0.25, N_COLUMNS)

    def rows(self, n, is_source=False, looks=0.0, shift=0.0):
        """Rows whose column y is their margin, to which a scenario adds noise."""
        X = self.rng.normal(size=(n, N_COLUMNS)) + looks
        margin = X @ (self.source_slopes if is_source else self.slopes) + np.sin(2 * X[:, 0])
        return pd.DataFrame(X).add_prefix("x").assign(y=margin + shift)

    def numbers(self, rows):
        return rows.assign(y=rows.y + self.rng.normal(0, 0.8, len(rows)))

    def classes(self, rows):
        return rows.assign(y=1 * (rows.y + self.rng.logistic(size=len(rows)) > 0))

    def parts(self, n_target=N_TARGET):
        return self.rows(n_target), self.rows(N_SOURCE, is_source=True), self.rows(N_NEW)


def numbers(world):
    return *map(world.numbers, world.parts()), {}


def classes(world):
    return *map(world.classes, world.parts()), {}


def rare(world):
    """The target has 3 to 12 positive rows."""
    n_positive = world.rng.integers(3, 13)
    pool, source, new = (world.classes(each.assign(y=each.y - 4)) for each in world.parts(20_000))
    target = pd.concat([pool[pool.y == 1][:n_positive], pool[pool.y == 0][:N_TARGET]])
    return target, source, pd.concat([new, pool[pool.y == 1][n_positive:]]), {}


def subjects(world):
    """The target has five visits of 40 people, and the source has more of the same people's."""
    looks, levels = world.rng.normal(0, 1.5, (N_NEW, N_COLUMNS)), world.rng.normal(0, 1.2, N_NEW)

    def visits(who, is_source=False):
        rows = world.rows(len(who), is_source, looks[who], levels[who])
        return world.numbers(rows).assign(person=who)

    target, source = visits(np.arange(N_TARGET) % 40), visits(np.arange(N_SOURCE) % 60, True)
    return target, source, visits(np.arange(60, N_NEW)), {"subject": "person"}


def time(world):
    """The label's level and one column both wander. New rows are of the next 20 days."""
    level, stock = np.cumsum(world.rng.normal(0, [[0.1], [0.2]], (2, 220)), axis=1)

    def on(days, is_source=False):
        rows = world.numbers(world.rows(len(days), is_source, shift=level[days]))
        return rows.assign(stock=stock[days], day=np.datetime64("2024-01-01") + days)

    target, source = on(np.arange(N_TARGET) % 200), on(np.arange(N_SOURCE) % 200, True)
    return target, source, on(200 + np.arange(N_NEW) % 20), {"time": "day"}


SCENARIOS = {each.__name__: each for each in (numbers, classes, rare, subjects, time)}


def draw(scenario, seed):
    """Return the stated score less the truth, the stated error, and the intervals' coverage."""
    target, source, new, options = scenario(World(seed))
    model = lsss_dask.fit(target, source, label="y", seed=seed, **options)
    stated = model.estimates.chosen
    if model.task == "classification":
        truth = roc_auc_score(new.y, model.predict_proba(new)[:, 1])
        return stated.value - truth, stated.error, np.nan
    lower, upper = model.predict_interval(new, 0.9).T
    covered = np.mean((lower <= new.y) & (new.y <= upper))
    return stated.value - r2_score(new.y, model.predict(new)), stated.error, covered


def main(n_draws="30", *names):
    warnings.simplefilter("ignore")  # of new rows beyond a column's range
    print("| rows | bias | typical miss | stated error | within two errors | 90% intervals hold |")
    for name in names or SCENARIOS:
        draws = [draw(SCENARIOS[name], seed) for seed in range(int(n_draws))]
        misses, errors, covered = np.transpose(draws)
        bias = f"{misses.mean():+.3f} ± {misses.std(ddof=1) / len(misses) ** 0.5:.3f}"
        sizes = f"{np.sqrt(np.mean(misses**2)):.3f} | {errors.mean():.3f}"
        holds = "" if np.isnan(covered[0]) else f"{covered.mean():.0%}"
        print(f"| {name} | {bias} | {sizes} | {np.mean(abs(misses) < 2 * errors):.0%} | {holds} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
