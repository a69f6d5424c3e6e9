"""Labels that are no measurement: a row of totals, or a code such as -999."""

import re
from collections.abc import Sequence

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, Label, rows_by_value
from lsss_dask.data.rows import Rows
from lsss_dask.tasks.likelihood import Likelihood

_FEW_WILD_VALUES, _MOST_WILD_VALUES = 3, 10  # more of them are a population of their own
_ROWS_A_WILD_VALUE = 40  # at least, if they are more than a few
_TAIL_VALUES, _FEWEST_TAIL_VALUES = 30, 5
_FALSE_ALARMS = 1e-4  # the chance that a real tail has a gap that counts as wild
_FAR = 30  # times the size of a few labels, or the range of prices that end in 9
_LEAST_GAP, _WIDE_GAP = 3, 10  # times as far from the median as the next label
_SPREADS_OF_A_WILD_SITE = 20
_RANGES_BEYOND = 5  # times the range of the target's labels
_SEVERAL = 4  # rows; where so many are expected, the chance of none is 2%


def wild_labels(rows: Rows, likelihood: Likelihood) -> Bools:
    """Which rows have a label that the others' tail cannot explain. No class is wild."""
    if likelihood.n_classes:
        return np.zeros(len(rows), bool)
    y = np.asarray(rows.y, float)
    wild = np.isin(y, _codes(y))
    if len(y) <= _FEWEST_TAIL_VALUES:
        return wild
    if len(rest := y[~wild & (y != -1)]) > _TAIL_VALUES and rest.min() > np.ptp(rest):
        wild |= y == -1
    wild |= _are_totals(y)  # a spreadsheet's total includes the codes
    wild[~wild] = _are_totals(y[~wild])
    return wild | np.isin(y, _beyond_the_tail(y[~wild]))


def wild_classes(classes: Sequence[Label], counts: Ints) -> Bools:
    """Mark the numbered classes that are a code such as -999, or one row with the others' total."""
    if not all(isinstance(label, int) for label in classes):
        return np.zeros(len(classes), bool)
    values = np.array(classes, float)
    wild = np.isin(values, _codes(values)) & ((values < 0) | (values > 99))  # 99 may be "other"
    y = np.repeat(values, counts)
    wild |= np.isin(values, y[_are_totals(y)])
    return wild & (np.count_nonzero(~wild) >= 2)


def of_wild_sites(y: Floats, sites: Ints) -> Bools:
    """Mark the rows of a minority of sites whose labels lie far from all the others' together."""
    places, by_site = zip(*rows_by_value(sites).items(), strict=True)
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    low, *quartiles, high = np.transpose([np.quantile(y[own], levels) for own in by_site])
    # Labels around 0 keep their median in any unit, so the outer quartiles count too.
    distances = abs(quartiles - np.median(quartiles[1])).max(axis=0)
    spread = np.median(high - low)
    ordered = np.sort(distances)[len(places) // 2 :]
    apart = ordered[1:] > np.maximum(_WIDE_GAP * ordered[:-1], _SPREADS_OF_A_WILD_SITE * spread)
    if not (spread and apart.any()):
        return np.zeros(len(y), bool)
    return np.isin(sites, np.compress(distances > ordered[apart.argmax()], places))


def limits_set_by(target: Rows, y: Floats, sites: Ints) -> tuple[float, float] | None:
    """Return limits around the target's labels, if many source labels lie far outside; else None.

    They must be so many that the target would have had several, were they a real tail. A site that
    is mostly outside differs as a whole, which the model can allow for.
    """
    n_draws = min(
        len(np.unique(each)) for each in (target.y, target.extra.get("subject", target.y))
    )
    if n_draws < _TAIL_VALUES:
        return None
    low, high, width = float(target.y.min()), float(target.y.max()), float(np.ptp(target.y))
    beyond = np.maximum(low - y, y - high) / width
    are_many = np.mean(beyond > _RANGES_BEYOND) * n_draws >= _SEVERAL
    are_minorities = (2 * np.bincount(sites, beyond > 1) <= np.bincount(sites)).all()
    return (low - width, high + width) if are_many and are_minorities else None


def _codes(y: Floats) -> Floats:
    """The runs of nines that stand well apart at either end, however many rows have them."""
    values = np.unique(y)
    nines = [v for v in (*values[:2], *values[-2:]) if re.fullmatch(r"-?99+(\.9+|\.0)", str(v))]
    rest = np.setdiff1d(values, nines)
    if len(rest) < 2 or len(y) <= _FEWEST_TAIL_VALUES:  # their range says little
        reach = _FAR * abs(rest).max(initial=0) or np.inf
        return np.array([v for v in nines if abs(v) > reach])
    floor = 0 if rest[0] >= 0 else rest[0] - np.ptp(rest)
    are_prices = np.mean([str(v).removesuffix(".0").endswith("9") for v in rest[-10:]]) > 0.7
    ceiling = rest[-1] + np.ptp(rest) * (_FAR if are_prices else 1)
    return np.array([v for v in nines if not floor <= v <= ceiling])


def _are_totals(y: Floats) -> Bools:
    """Mark the largest labels if they add up to the others, as a total or subtotals do.

    Both together add up to twice the others.
    """
    ordered = y[np.argsort(-abs(y))]
    for n in np.flatnonzero(abs(ordered[:-1]) > 1.5 * abs(ordered[1:])) + 1:
        total, others = ordered[:n].sum(), ordered[n:]
        adds_up = min(abs(total - k * others.sum()) for k in (1, min(n, 2))) < 1e-4 * abs(total)
        if not adds_up or np.count_nonzero(others) < n * _FEWEST_TAIL_VALUES:
            continue
        if n == 1 or len(np.unique(others)) > 2 * _FEWEST_TAIL_VALUES:  # counts add up by chance
            return np.asarray(abs(y) > abs(others[0]))
    return np.zeros(len(y), bool)


def _beyond_the_tail(y: Floats) -> Floats:
    """The farthest values, if the gap below them is too wide for the tail that follows.

    In a power-law tail the gaps between the logarithms of the largest values, each times its rank,
    are independent and exponential (Rényi's representation). A lighter tail has narrower gaps.
    """
    values = np.unique(y[y != 0])  # zero is an amount, however far it lies
    median = np.median(y)
    values = values[values != median]
    order = np.argsort(-abs(values - median))
    farthest: Floats = values[order[: _MOST_WILD_VALUES + _TAIL_VALUES + 1]]
    gaps = -np.diff(np.log(abs(farthest - median)))
    spacings = gaps * np.arange(1, len(gaps) + 1)
    most = int(np.clip(len(y) // _ROWS_A_WILD_VALUE, _FEW_WILD_VALUES, _MOST_WILD_VALUES))
    n_tail = int(np.clip(len(y) // 4, 2 * _FEWEST_TAIL_VALUES, _TAIL_VALUES))
    for n_wild in range(most, 0, -1):
        tail = spacings[n_wild : n_wild + n_tail]
        least_gap = _LEAST_GAP if n_wild <= _FEW_WILD_VALUES else _WIDE_GAP
        if len(tail) < _FEWEST_TAIL_VALUES or gaps[n_wild - 1] < np.log(least_gap):
            continue
        false_alarms = _FALSE_ALARMS * (10 if gaps[n_wild - 1] > np.log(_FAR) else 1)
        if spacings[n_wild - 1] > tail.sum() * (false_alarms ** (-1 / len(tail)) - 1):
            return farthest[:n_wild]
    return farthest[:0]
