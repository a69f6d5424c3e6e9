"""Short rules on the user's columns that describe the rows that were dropped."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.data.rows import Rows
from lsss_dask.explain.bins import N_BINS, N_ORDINARY, REGIONS, Binned, in_regions, round_edges
from lsss_dask.explain.evidence import design_effects, needed, unequal_shares
from lsss_dask.explain.findings import Rule
from lsss_dask.explain.screening import affordable, telling_columns
from lsss_dask.explain.terms import FEWEST_QUOTED, Terms, number, percent, rounded

_MOST_RULES, _MOST_CONDITIONS, _MOST_ROWS = 3, 2, 5000
_FINE_BINS = 100
_LEAST_COVERED = 0.1  # of the dropped rows
_LEAST_DROPPED = 0.15  # of the rows that meet a rule
_LEAST_ODDS = 4  # of being dropped, against those of the other rows
_LEAST_GAIN = 1.3  # in evidence, for which a rule may be one condition longer


class _Found(NamedTuple):
    evidence: float
    met: Bools
    conditions: tuple[tuple[int, str], ...]  # a column, and what holds for it


def rules(
    sample: Rows,
    dropped: Bools,
    terms: Terms,
    *,
    scale: float | Floats = 1,
    fate: str = "dropped",
    n_sources: int = 1,
) -> tuple[Rule, ...]:
    """Up to three rules, each for rows that the earlier ones leave. Chance gives none.

    Each row of the sample stands for `scale` rows of the source.
    """
    if not 0 < dropped.sum() < len(dropped):
        return ()
    some = affordable(sample.X, _MOST_ROWS)
    scales = np.broadcast_to(scale, len(sample))[some] * len(sample) / len(some)
    sample, dropped = replace(sample, frame=None)[some], dropped[some]
    rows = Binned.of(sample, telling_columns(sample.X, [dropped[:, None] * 1.0]), terms)
    threshold = needed(5 * (sample.X.shape[1] + 1) * n_sources) * design_effects(rows).max()
    fewest = _LEAST_COVERED * dropped.sum()
    found: list[Rule] = []
    while len(found) < _MOST_RULES and (best := _grown(rows, dropped, terms, threshold, fewest)):
        found.append(_rule(best, dropped, scales, terms, fate, later=bool(found)))
        rows, dropped, scales = rows[~best.met], dropped[~best.met], scales[~best.met]
    return tuple(found)


def _grown(
    rows: Binned, dropped: Bools, terms: Terms, threshold: float, fewest: float
) -> _Found | None:
    best = _Found(0, np.ones(len(rows), bool), ())
    for _ in range(_MOST_CONDITIONS):
        longer = _narrowed(best, rows, dropped, terms, fewest)
        if not longer or longer.evidence < max(
            _LEAST_GAIN * best.evidence, best.evidence + threshold
        ):
            break
        best = longer
    if not best.conditions:
        return None
    inside, outside = dropped[best.met].mean(), dropped[~best.met].mean()
    telling = inside * (1 - outside) >= _LEAST_ODDS * outside * (1 - inside)
    return best if telling and inside >= _LEAST_DROPPED else None


def _narrowed(
    rule: _Found, rows: Binned, dropped: Bools, terms: Terms, fewest: float
) -> _Found | None:
    """The rule with the one further condition that best parts dropped rows from the others."""
    met = in_regions(rows.sums(rule.met * 1.0))
    hits = in_regions(rows.sums((rule.met & dropped) * 1.0))
    evidence = unequal_shares(hits, met, dropped.sum() - hits, len(rows) - met)
    evidence *= rows.meaningful & (hits >= fewest) & (met >= FEWEST_QUOTED)
    evidence *= hits * len(rows) > dropped.sum() * met
    evidence[:, :N_BINS] *= 0.999  # of two equal regions, the open-ended reads better
    for flat in np.argsort(-evidence, axis=None, kind="stable")[:10].tolist():
        place, region = divmod(flat, evidence.shape[1])
        if evidence[place, region] <= 0:
            break
        binning, inside = rows.binnings[place], rows.within(place, region)
        words = binning.condition(region, terms, met[place, region])
        if region >= N_BINS and len(binning.marks) > N_ORDINARY / 2:
            words, inside = _exact(rows, place, region, rule.met, dropped) or (words, inside)
        if words:
            conditions = (*rule.conditions, (binning.column, words))
            return _Found(evidence[place, region], rule.met & inside, conditions)
    return None


def _exact(
    rows: Binned, place: int, region: int, met: Bools, dropped: Bools
) -> tuple[str, Bools] | None:
    """An open-ended region with its edge moved to the best place, which may be within a bin."""
    values, upward = rows.values[:, place], not REGIONS[region, 0]
    ordinary = rows.bins(place) < N_ORDINARY
    order = np.flatnonzero(met & ordinary)
    order = order[np.argsort(values[order], kind="stable")]
    edges = round_edges(values[order], _FINE_BINS)
    counts = np.searchsorted(values[order], edges, "right")
    hits = np.append(0, np.cumsum(dropped[order]))[counts]
    if upward:
        counts, hits = len(order) - counts, dropped[order].sum() - hits
    evidence = unequal_shares(hits, counts, dropped.sum() - hits, len(rows) - counts)
    evidence *= (hits * len(rows) > dropped.sum() * counts) & (counts >= FEWEST_QUOTED)
    if not evidence.any():
        return None
    edge = edges[evidence.argmax()]
    words = f"is {'above' if upward else 'at most'} {number(edge)}"
    return words, ordinary & ((values > edge) == upward)


def _rule(
    found: _Found, dropped: Bools, scales: Floats, terms: Terms, fate: str, later: bool
) -> Rule:
    counts = [scales[found.met].sum(), scales[found.met & dropped].sum()]
    exact = bool((scales == 1).all())
    n_rows, n_dropped = (round(count if exact else rounded(count)) for count in counts)
    condition = " and ".join(
        f"{terms.quoted(column)} {words}" for column, words in found.conditions
    )
    sentence = (
        f"Where {condition}, {'' if exact else 'about '}{n_dropped:,} {'more ' if later else ''}"
        f"rows were {fate} ({percent(counts[1] / counts[0])} of those rows)."
    )
    columns = tuple(dict.fromkeys(terms.name(column) for column, _ in found.conditions))
    return Rule(condition, columns, n_rows, n_dropped, sentence)
