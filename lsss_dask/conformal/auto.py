"""How `auto` decides. See docs/auto.md.

A small target cannot tell close candidates apart, and the one that happens to validate best is
often a bad one. So the rule starts from a candidate that suits such a source in general, and
leaves it only for one that leads by more than the noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.conformal.auto_auc import Measured, auc, least_error, smoothed_auc
from lsss_dask.conformal.auto_candidates import (
    ALONE,
    BOLD,
    CANDIDATES,
    CAUTIOUS,
    POOLED,
    TIMID,
    Candidate,
    Offer,
    Plan,
)
from lsss_dask.conformal.auto_outcome import Estimate, Estimates

_ALONE, _POOLED = CANDIDATES.index(ALONE), CANDIDATES.index(POOLED)  # among joint plans too
_SCALES = (1, 1 / 16, 1 / 4, 4, 16)  # of several sources' weights together
_CLEAR_SHORTFALL, _CLEAR_P_VALUE = 2.0, 0.025  # both are two standard errors
_UNSTEADY_ERROR = 0.05  # a target whose own AUC is this uncertain has much to gain
_MARGIN, _MARGIN_IF_ALIKE = 1.0, 1.5  # standard errors by which a challenger must lead
_LEAST_GAIN = 0.001  # of AUC, that is worth using another data set for
_DRAWS = 256


@dataclass(frozen=True)
class Decision:
    plan: Plan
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
    if alike:
        start = BOLD
    else:
        start = CAUTIOUS if auc(beliefs[[_ALONE]], codes).errors[0] > _UNSTEADY_ERROR else TIMID
    plans = [(candidate,) for candidate in CANDIDATES]
    return _decide(plans, CANDIDATES.index(start), beliefs, codes, alike, 0.0, seed)


def joint_plans(decisions: Sequence[Decision], offers: Sequence[Offer]) -> list[Plan]:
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
    plans: Sequence[Plan], beliefs: Floats, codes: Ints, decisions: Sequence[Decision], seed: int
) -> Decision:
    """For several sources, from held-out beliefs by (one of `joint_plans`, row, class)."""
    start = len(plans) - len(_SCALES)
    used = [d for d, candidate in zip(decisions, plans[start], strict=True) if candidate.weight]
    alike = bool(used) and all(decision.alike for decision in used)
    inherited = max((decision.optimism for decision in used), default=0.0)
    return _decide(plans, start, beliefs, codes, alike, inherited, seed)


def _decide(
    plans: Sequence[Plan],
    start: int,
    beliefs: Floats,
    codes: Ints,
    alike: bool,
    inherited_optimism: float,
    seed: int,
) -> Decision:
    plain, smoothed = auc(beliefs, codes), smoothed_auc(beliefs, codes)
    margin = _MARGIN_IF_ALIKE if alike else _MARGIN
    contest = _Contest(start, plain.over(start), smoothed.over(start), margin)
    gain, chosen = plain.over(_ALONE), contest.winner()
    if not alike and gain.values[chosen] + gain.errors[chosen] < _LEAST_GAIN:
        chosen = _ALONE
    optimism = 0.0 if chosen == _ALONE else inherited_optimism + contest.optimism(seed)

    def estimate(plan: int, optimism: float = 0.0) -> Estimate:
        return Estimate(
            auc=float(plain.values[plan]) - optimism,
            error=math.hypot(plain.errors[plan], least_error(codes)),
            gain=float(gain.values[plan]) - optimism,
            gain_error=float(gain.errors[plan]),
        )

    estimates = Estimates(estimate(_ALONE), estimate(_POOLED), estimate(chosen, optimism))
    return Decision(plans[chosen], alike, estimates, optimism)


@dataclass(frozen=True)
class _Contest:
    """Each plan's lead over the start. A challenger must be clearly ahead in the smoothed AUC,
    which is the steadier of the two, and not behind in the plain one."""

    start: int
    plain: Measured
    smoothed: Measured
    margin: float

    def winner(self) -> int:
        return int(self._winners(self.plain.values, self.smoothed.values))

    def optimism(self, seed: int) -> float:
        """How much the winner owes to luck, by Efron's covariance penalty: add noise like the
        estimates' own, choose again, and average the noise that the winners had."""
        n_rows = self.plain.influence.shape[1]
        shocks = np.random.default_rng(seed).standard_normal((_DRAWS // 2, n_rows)) / n_rows
        shocks = np.concatenate([shocks, -shocks])
        luck, smoothed_luck = shocks @ self.plain.influence.T, shocks @ self.smoothed.influence.T
        winners = self._winners(self.plain.values + luck, self.smoothed.values + smoothed_luck)
        return max(float(luck[np.arange(_DRAWS), winners].mean()), 0.0)

    def _winners(self, plain: Floats, smoothed: Floats) -> Ints:
        assured = np.where(plain < 0, 0, smoothed - self.margin * self.smoothed.errors)
        return np.where(assured.max(axis=-1) > 0, assured.argmax(axis=-1), self.start)
