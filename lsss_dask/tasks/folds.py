"""Which rows are trained on and which are tested. Every fold and holdout is made here."""

import math
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, earlier_alike
from lsss_dask.seeding import derive_seed

_TESTED_IN_TIME = 0.5  # the later half: before it, a model would have too little to learn from


class Fold(NamedTuple):
    train: Ints
    test: Ints


def make_folds(
    n_rows: int,
    seed: int,
    n_folds: int = 5,
    holdout: float = 0,
    strata: Ints | None = None,
    subjects: Ints | None = None,
    times: Floats | None = None,
) -> list[Fold]:
    """At most `n_folds` folds, or with `holdout` one that tests on that share.

    No subject is on both sides of a fold. With `times`, each fold tests only on rows that are
    later than all it trains on. Otherwise `strata` are spread evenly, and one that has a single
    row or subject is never tested, so that every model knows it.
    """
    units = np.arange(n_rows) if subjects is None else np.unique(subjects, return_inverse=True)[1]
    order = np.random.default_rng(derive_seed(seed, "target order")).permutation(units.max() + 1)
    if times is not None:
        splits = _forward_in_time(
            times, n_folds, holdout, None if subjects is None else order[units]
        )
    else:
        unit_strata = None if strata is None else _rarest_stratum(strata, units)
        parts = (
            _holdout_parts(order, holdout, unit_strata)
            if holdout
            else _fold_parts(order, n_folds, unit_strata)
        )
        splits = [(parts[units] != part, parts[units] == part) for part in range(parts.max() + 1)]
    folds = (Fold(*(np.flatnonzero(side).astype(np.int32) for side in each)) for each in splits)
    return [fold for fold in folds if len(fold.train) and len(fold.test)]


def _rarest_stratum(strata: Ints, units: Ints) -> Ints:
    """Return each unit's stratum: the rarest among its rows, which needs it most."""
    rarest_first = np.argsort(np.bincount(strata)[strata], kind="stable")
    return strata[rarest_first[np.unique(units[rarest_first], return_index=True)[1]]]


def _fold_parts(order: Ints, n_folds: int, strata: Ints | None) -> Ints:
    """Each unit's fold, or -1."""
    if strata is None:
        return order % n_folds
    order = order[np.bincount(strata)[strata[order]] > 1]
    parts = np.full(len(strata), -1)
    parts[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(order)) % n_folds
    return parts


def _holdout_parts(order: Ints, share: float, strata: Ints | None) -> Ints:
    """Return 0 for the units that are held out, and -1 for the others."""
    n_held_out = max(math.ceil(round(share * len(order), 6)), 1)
    if strata is not None:
        # In proportion, except that a stratum's first unit goes first and its last one never.
        rank, size = earlier_alike(strata[order]), np.bincount(strata)[strata[order]]
        turn = np.where(rank == 0, 0, (rank + 0.5) / size)
        order = order[rank < size - 1][np.argsort(turn[rank < size - 1], kind="stable")]
    parts = np.full(len(order) if strata is None else len(strata), -1)
    parts[order[:n_held_out]] = 0
    return parts


def _forward_in_time(
    times: Floats, n_folds: int, holdout: float, subjects: Ints | None
) -> list[tuple[Bools, Bools]]:
    """Return train and test masks that run forward in time.

    Subjects may be present throughout, so each period tests half of them at a time.
    """
    n_sides = 1 if subjects is None else 2
    n_periods = 1 if holdout else math.ceil(n_folds / n_sides)
    shares = np.linspace(1 - (holdout or _TESTED_IN_TIME), 1, n_periods + 1)[:-1]
    times = np.nan_to_num(times, nan=-np.inf)  # a row with no time is never tested
    starts = np.unique(np.quantile(times, shares, method="higher"))
    periods, splits = np.searchsorted(starts, times, "right") - 1, []
    for period in range(len(starts)):
        before, during = periods < period, periods == period
        if subjects is None:
            splits.append((before, during))
            continue
        for side in range(1 if holdout else n_sides):
            test = during & (subjects % n_sides == side)
            splits.append((before & ~np.isin(subjects, subjects[test]), test))
    return splits
