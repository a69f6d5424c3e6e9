"""How `auto` decides. See docs/auto.md.

A small target cannot tell close candidates apart, and the one that happens to validate best is
often a bad one. So the rule starts from a candidate that suits such a source in general, and
leaves it only for one that leads by more than a standard error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.conformal.auto_auc import Measured, auc, smoothed_auc
from lsss_dask.conformal.auto_candidates import (
    ALONE,
    BOLD,
    CANDIDATES,
    CAUTIOUS,
    POOLED,
    Candidate,
    Offer,
)
from lsss_dask.conformal.auto_outcome import Estimate, Estimates
from lsss_dask.conformal.auto_trials import least_error

_ALONE, _POOLED = CANDIDATES.index(ALONE), CANDIDATES.index(POOLED)  # in joint plans too
_SCALES = (1, 1 / 16, 1 / 4, 4, 16)  # of several sources' weights together
_CLEAR_SHORTFALL, _CLEAR_P_VALUE = 2.0, 0.025  # both two standard errors
_LEAST_GAIN = 0.001  # of AUC, that is worth using another data set for
_DRAWS = 256


@dataclass(frozen=True)
class Decision:
    """One candidate for each source concerned."""

    plan: tuple[Candidate, ...]
    alike: bool
    estimates: Estimates
    optimism: float  # what choosing added to the estimated AUC, and has been taken off again

    @property
    def supported(self) -> bool:
        """Whether more speaks for the choice than that it does no visible harm."""
        chosen = self.estimates.chosen
        return self.plan != (ALONE,) and (self.alike or chosen.gain > chosen.gain_error)


def is_alike(p_value: float, shortfall: float) -> bool:
    """Neither the target's model nor the source's own finds a clear difference between them."""
    return p_value >= _CLEAR_P_VALUE and shortfall < _CLEAR_SHORTFALL


def decide(beliefs: Floats, codes: Ints, alike: bool, seed: int) -> Decision:
    """For one source, from held-out beliefs by (candidate, row, class)."""
    start = CANDIDATES.index(BOLD if alike else CAUTIOUS)
    return _decide([(each,) for each in CANDIDATES], start, beliefs, codes, alike, 0.0, seed)


def joint_plans(
    decisions: Sequence[Decision], offers: Sequence[Offer]
) -> list[tuple[Candidate, ...]]:
    """The target alone, everything pooled, and the sources' own choices at several scales.

    Fifty sources that each deserve the target's weight do not deserve fifty times it, so a
    source shares its weight with those that chose as much or more.
    """
    any_supported = any(decision.supported for decision in decisions)
    own = [d.plan[0] if d.supported or not any_supported else ALONE for d in decisions]
    weights = np.array([_finite_weight(*each) for each in zip(own, offers, strict=True)])
    shares = weights / (weights >= weights[:, None]).sum(axis=1)
    scaled = [
        tuple(c._replace(weight=scale * float(w)) for c, w in zip(own, shares, strict=True))
        for scale in _SCALES
    ]
    return [(ALONE,) * len(own), (POOLED,) * len(own), *scaled]


def _finite_weight(candidate: Candidate, offer: Offer) -> float:
    if candidate == POOLED:
        return max(BOLD.weight, offer.total_weight(POOLED) / offer.n_target)
    return candidate.weight


def decide_jointly(
    plans: Sequence[tuple[Candidate, ...]],
    beliefs: Floats,
    codes: Ints,
    decisions: Sequence[Decision],
    seed: int,
) -> Decision:
    """For several sources, from held-out beliefs by (one of `joint_plans`, row, class)."""
    start = len(plans) - len(_SCALES)
    used = [d for d, candidate in zip(decisions, plans[start], strict=True) if candidate.weight]
    alike = any(decision.alike for decision in used)
    inherited = max((decision.optimism for decision in used), default=0.0)
    return _decide(plans, start, beliefs, codes, alike, inherited, seed)


def _decide(
    plans: Sequence[tuple[Candidate, ...]],
    start: int,
    beliefs: Floats,
    codes: Ints,
    alike: bool,
    inherited_optimism: float,
    seed: int,
) -> Decision:
    plain, lead = auc(beliefs, codes), smoothed_auc(beliefs, codes).over(start)
    gain = plain.over(_ALONE)
    chosen = int(_surest(lead.values, lead.errors, start))
    if not alike and gain.values[chosen] + gain.errors[chosen] < _LEAST_GAIN:
        chosen = _ALONE
    optimism = 0.0 if chosen == _ALONE else inherited_optimism + _optimism(lead, gain, start, seed)

    def estimate(plan: int, optimism: float = 0.0) -> Estimate:
        return Estimate(
            auc=float(plain.values[plan]) - optimism,
            error=math.hypot(plain.errors[plan], least_error(codes)),
            gain=float(gain.values[plan]) - optimism,
            gain_error=float(gain.errors[plan]),
        )

    estimates = Estimates(estimate(_ALONE), estimate(_POOLED), estimate(chosen, optimism))
    return Decision(plans[chosen], alike, estimates, optimism)


def _surest(leads: Floats, errors: Floats, start: int) -> Ints:
    """The plan, along the last axis, whose lead over `start` is largest less its error."""
    assured = leads - errors
    return np.where(assured.max(axis=-1) > 0, assured.argmax(axis=-1), start)


def _optimism(lead: Measured, gain: Measured, start: int, seed: int) -> float:
    """How much the winner's gain owes to luck: add noise like the estimates' own, choose again,
    and average the noise that the winners had (Efron's covariance penalty)."""
    n_rows = lead.influence.shape[1]
    shocks = np.random.default_rng(seed).standard_normal((_DRAWS // 2, n_rows)) / n_rows
    shocks = np.concatenate([shocks, -shocks])
    winners = _surest(lead.values + shocks @ lead.influence.T, lead.errors, start)
    return max(float((shocks * gain.influence[winners]).sum(axis=1).mean()), 0.0)
