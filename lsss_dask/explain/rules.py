"""Short rules on the user's columns that describe the rows that were dropped."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.data.rows import Rows
from lsss_dask.explain.bins import Binned
from lsss_dask.explain.evidence import design_effects, threshold, unequal_shares
from lsss_dask.explain.findings import Rule
from lsss_dask.explain.screening import affordable_rows, screened_columns
from lsss_dask.explain.terms import FEWEST_QUOTED, Terms, percent, rounded

_MOST_RULES, _MOST_CONDITIONS, _N_BINS = 3, 2, 100
_LEAST_COVERED = 0.1  # of the dropped rows
_LEAST_DROPPED = 0.15  # of the rows that meet a rule
_LEAST_ODDS = 4  # of being dropped, against those of the other rows
_LEAST_GAIN = 1.3  # in evidence, for which a rule may be one condition longer


class _Candidate(NamedTuple):
    evidence: float
    met: Bools
    conditions: tuple[tuple[int, str], ...]  # a column, and words for its values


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
    some = affordable_rows(sample.X)
    scales = np.broadcast_to(scale, len(sample))[some] * len(sample) / len(some)
    sample, dropped = replace(sample, frame=None)[some], dropped[some]
    columns = list(filter(terms.is_readable, screened_columns(sample.X, [dropped[:, None]])))
    if not columns:
        return ()
    rows = Binned.of(sample, np.array(columns), terms, _N_BINS)
    n_tests = 10 * (sample.X.shape[1] + 1) * n_sources  # a column's regions overlap
    needed, fewest = threshold(n_tests) * design_effects(rows).max(), _LEAST_COVERED * dropped.sum()
    found: list[Rule] = []
    while len(found) < _MOST_RULES and (best := _grown(rows, dropped, terms, needed, fewest)):
        found.append(_worded(best, dropped, scales, terms, fate, later=bool(found)))
        rows, dropped, scales = rows[~best.met], dropped[~best.met], scales[~best.met]
    return tuple(found)


def _grown(
    rows: Binned, dropped: Bools, terms: Terms, needed: float, fewest: float
) -> _Candidate | None:
    """The best rule, found one condition at a time; or None if it says too little."""
    best = _Candidate(0, np.ones(len(rows), bool), ())
    for _ in range(_MOST_CONDITIONS):
        longer = _narrowed(best, rows, dropped, terms, fewest)
        if not longer or longer.evidence < max(_LEAST_GAIN * best.evidence, best.evidence + needed):
            break
        best = longer
    if not best.conditions:
        return None
    inside, outside = dropped[best.met].mean(), dropped[~best.met].mean()
    high_odds = inside * (1 - outside) >= _LEAST_ODDS * outside * (1 - inside)
    return best if high_odds and inside >= _LEAST_DROPPED else None


def _narrowed(
    rule: _Candidate, rows: Binned, dropped: Bools, terms: Terms, fewest: float
) -> _Candidate | None:
    """The rule with the one further condition that best parts dropped rows from the others."""
    met, hits = (rows.in_regions(rows[each].counts) for each in (rule.met, rule.met & dropped))
    evidence = unequal_shares(hits, met, dropped.sum() - hits, len(rows) - met)
    evidence *= rows.valid_regions & (hits >= fewest) & (met >= FEWEST_QUOTED)
    evidence *= hits * len(rows) > dropped.sum() * met
    for flat in np.argsort(-evidence, axis=None, kind="stable")[: np.count_nonzero(evidence > 0)]:
        place, region = divmod(int(flat), evidence.shape[1])
        if words := rows.condition(place, region, terms, met[place, region]):
            conditions = (*rule.conditions, (rows.binnings[place].column, words))
            inside = rule.met & rows.within(place, region)
            return _Candidate(evidence[place, region], inside, conditions)
    return None


def _worded(
    rule: _Candidate, dropped: Bools, scales: Floats, terms: Terms, fate: str, later: bool
) -> Rule:
    counts = [scales[rule.met].sum(), scales[rule.met & dropped].sum()]
    exact = bool((scales == 1).all())
    n_rows, n_dropped = (round(count if exact else rounded(count)) for count in counts)
    condition = " and ".join(
        f"{terms.quoted(column)} is {what}" for column, what in rule.conditions
    )
    sentence = (
        f"Where {condition}, {'' if exact else 'about '}{n_dropped:,} {'more ' if later else ''}"
        f"rows were {fate} ({percent(counts[1] / counts[0])} of those rows)."
    )
    columns = tuple(dict.fromkeys(terms.name(column) for column, _ in rule.conditions))
    return Rule(condition, columns, n_rows, n_dropped, sentence)
