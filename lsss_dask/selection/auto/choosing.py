"""How `auto` decides. See docs/auto.md.

A small target cannot tell close candidates apart, and the one that happens to validate best is
often a bad one. So the rule starts from a candidate that suits such a source in general, and
leaves it only for one that leads by more than the noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.selection.auto.auc import Measured, auc, least_error, smoothed_auc
from lsss_dask.selection.auto.candidates import (
    ALONE,
    CANDIDATES,
    CAUTIOUS,
    EVEN,
    POOLED,
    Candidate,
    Mixture,
)
from lsss_dask.selection.outcome import Estimate, Estimates

_ALONE, _POOLED = CANDIDATES.index(ALONE), CANDIDATES.index(POOLED)  # among joint plans too
_SCALES = (1, 1 / 16, 1 / 4, 4, 16)  # of several sources' weights together
_OWN, _LIGHTEST = 2, 3  # the joint plans at the first two scales
_POOLED_WEIGHT = 16  # where pooling stands on the ladder of weights, when it is scaled down
_SLIGHT, _LIKELY, _CLEAR = 1.0, 1.5, 2.0  # differences, in standard errors
_CLEAR_P_VALUE = 0.025
_LEAST_GAIN, _SMALL_ERROR = 0.001, 0.005  # of AUC
_DRAWS = 256


@dataclass(frozen=True)
class Decision:
    """About one source, as if it were the only one."""

    candidate: Candidate
    start: Candidate
    estimates: Estimates
    optimism: float  # what choosing added to the estimated AUC, and has been taken off again

    @property
    def supported(self) -> bool:
        """Whether the source has something to teach. Its typical rows only echo the target."""
        chosen = self.estimates.chosen
        proven = self.candidate.rows != CAUTIOUS.rows and chosen.gain > chosen.gain_error
        return self.candidate != ALONE and (self.start != CAUTIOUS or proven)


def decide(beliefs: Floats, codes: Ints, p_value: float, shortfall: float, seed: int) -> Decision:
    """For one source, from held-out beliefs by (candidate, row, class)."""
    plain, smoothed = auc(beliefs, codes), smoothed_auc(beliefs, codes)
    start = _starting_point(plain, p_value, shortfall)
    contest = _Contest(CANDIDATES.index(start), start == POOLED, plain, smoothed)
    chosen, estimates, optimism = _settle(contest, codes, 0.0, seed)
    return Decision(CANDIDATES[chosen], start, estimates, optimism)


def _starting_point(plain: Measured, p_value: float, shortfall: float) -> Candidate:
    """The set test and the shortfall compare the two data sets through each one's own model."""
    harmless = dict(zip(CANDIDATES, _harmless(plain), strict=True))
    if p_value >= _CLEAR_P_VALUE and shortfall < _SLIGHT and harmless[POOLED]:
        return POOLED
    return EVEN if shortfall < _CLEAR and harmless[EVEN] else CAUTIOUS


def _harmless(plain: Measured) -> Bools:
    gain = plain.over(_ALONE)
    return gain.values + _LIKELY * gain.errors >= 0


def joint_plans(decisions: Sequence[Decision]) -> list[Mixture]:
    """The target alone, everything pooled, the sources' own choices, and those scaled.

    Fifty sources that each deserve the target's weight do not deserve fifty times it, so a
    source shares its weight with those that chose as much or more. One that chose pooling is
    more of the target, however many others are.
    """
    any_supported = any(decision.supported for decision in decisions)
    own = [d.candidate if d.supported or not any_supported else ALONE for d in decisions]
    weights = np.minimum([candidate.weight for candidate in own], _POOLED_WEIGHT)
    shares = (weights / (weights >= weights[:, None]).sum(axis=1)).tolist()

    def scaled(scale: float) -> Mixture:
        return tuple(
            POOLED if each == POOLED and scale >= 1 else Candidate(each.rows, scale * share)
            for each, share in zip(own, shares, strict=True)
        )

    return [(ALONE,) * len(own), (POOLED,) * len(own), *map(scaled, _SCALES)]


def decide_jointly(
    plans: Sequence[Mixture], beliefs: Floats, codes: Ints, decisions: Sequence[Decision], seed: int
) -> tuple[Mixture, Estimates]:
    """For several sources, from held-out beliefs by (one of `joint_plans`, row, class)."""
    plain = auc(beliefs, codes)
    start = _OWN if _harmless(plain)[_OWN] else _LIGHTEST
    used = [d for d, candidate in zip(decisions, plans[start], strict=True) if candidate.weight]
    alike = start == _OWN and {decision.start for decision in used} == {POOLED}
    contest = _Contest(start, alike, plain, smoothed_auc(beliefs, codes))
    inherited = max((decision.optimism for decision in used), default=0.0)
    chosen, estimates, _ = _settle(contest, codes, inherited, seed)
    return plans[chosen], estimates


@dataclass(frozen=True)
class _Contest:
    """To beat the start, a plan must be clearly ahead in the smoothed AUC, which is the steadier
    of the two, and not behind in the plain one."""

    start: int
    alike: bool
    plain: Measured
    smoothed: Measured

    def winner(self) -> int:
        return int(self._winners(0, 0))

    def beats_keeping_nothing(self, plan: int) -> bool:
        """A noisy estimate below zero says little: such plans still help more often than not."""
        gain, smoothed = self.plain.over(_ALONE), self.smoothed.over(_ALONE)
        harmful = smoothed.values[plan] + _CLEAR * smoothed.errors[plan] < 0
        idle = gain.values[plan] < _LEAST_GAIN and gain.errors[plan] < _SMALL_ERROR
        return not harmful and (self.alike or not idle)

    def optimism(self, seed: int) -> float:
        """How much the winner owes to luck, by Efron's covariance penalty: add noise like the
        estimates' own, choose again, and average the noise that the winners had."""
        n_rows = self.plain.influence.shape[1]
        shocks = np.random.default_rng(seed).standard_normal((_DRAWS // 2, n_rows)) / n_rows
        shocks = np.concatenate([shocks, -shocks])
        luck = [shocks @ each.over(self.start).influence.T for each in (self.plain, self.smoothed)]
        return max(float(luck[0][np.arange(_DRAWS), self._winners(*luck)].mean()), 0.0)

    def _winners(self, plain_luck: Floats | int, smoothed_luck: Floats | int) -> Ints:
        plain, smoothed = self.plain.over(self.start), self.smoothed.over(self.start)
        margin = (_LIKELY if self.alike else _SLIGHT) * smoothed.errors
        assured = (smoothed.values + smoothed_luck - margin) * (plain.values + plain_luck >= 0)
        assured[..., _ALONE] = 0  # whether to keep anything is settled afterwards
        return np.where(assured.max(axis=-1) > 0, assured.argmax(axis=-1), self.start)


def _settle(
    contest: _Contest, codes: Ints, inherited_optimism: float, seed: int
) -> tuple[int, Estimates, float]:
    """The plan to use, what to expect of it, and the optimism taken off that."""
    plain, gain, chosen = contest.plain, contest.plain.over(_ALONE), contest.winner()
    if not contest.beats_keeping_nothing(chosen):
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
    return chosen, estimates, optimism
