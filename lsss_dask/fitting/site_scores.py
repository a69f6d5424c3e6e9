"""Each site's score, and the range of scores to expect at a site that has no labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsss_dask.tasks.metrics import METRICS
from lsss_dask.validation.estimates import Estimate

RANGE_LEVEL = 0.9

#: Above `RANGE_LEVEL`, since sites' scores are not normally distributed, and the model of all
#: sites beats those that were tested.
_NOMINAL_LEVEL = 0.95
_LEAST_REAL_SHARE = 0.25  # of the scores' variance: errors are too rough to explain away more


@dataclass(frozen=True)
class SiteScore:
    """One site's scores. An estimate is None where the site has too few rows to measure it."""

    name: str
    n_rows: int
    estimate: Estimate | None  # of its own model; the gain is over `as_new_site`
    as_new_site: Estimate | None  # of a model that saw none of its rows
    model: int = 0  # its place among the sites' models


@dataclass(frozen=True)
class NewSiteScore:
    value: float  # the median over sites
    low: float  # this and the next bound the score of about `RANGE_LEVEL` of new sites
    high: float
    n_sites: int  # that were left out and measured


def worst_first(sites: Sequence[SiteScore]) -> tuple[SiteScore, ...]:
    """Sort the sites by their own models' scores. Those that have none come last."""

    def signed_score(site: SiteScore) -> float:
        own = site.estimate
        return METRICS[own.metric].sign * own.value if own else np.inf

    return tuple(sorted(sites, key=signed_score))


def new_site_score(sites: Sequence[SiteScore]) -> NewSiteScore | None:
    """Return a random-effects prediction interval, from two or more sites that were left out.

    It is made on the logarithm of each score's shortfall from a perfect one. Scores have a long
    tail on the bad side and a limit on the good one, and that scale evens them out.
    """
    from scipy.special import stdtrit

    scores = [site.as_new_site for site in sites if site.as_new_site]
    if len(scores) < 2:
        return None
    n, sign = len(scores), METRICS[scores[0].metric].sign
    perfect = float(sign > 0)
    values, errors = np.array([(each.value, each.error) for each in scores]).T
    shortfalls = np.maximum(sign * (perfect - values), np.maximum(errors, 1e-9))
    logs = np.log(shortfalls)
    variance, noise = logs.var(ddof=1), np.mean((errors / shortfalls) ** 2)
    between = max(variance - noise, _LEAST_REAL_SHARE * max(variance, noise))
    half_width = stdtrit(max(n - 1, 2), (1 + _NOMINAL_LEVEL) / 2) * np.sqrt(
        between + (between + noise) / n
    )
    found = perfect - sign * np.exp(logs.mean() + half_width * np.array([0, -1, 1]))
    found = found if scores[0].metric == "r2" else np.maximum(found, 0)
    return NewSiteScore(float(found[0]), float(found.min()), float(found.max()), n)
