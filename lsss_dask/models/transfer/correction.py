"""The source's model, corrected by the target's rows.

The target is either one more site, and differs as little or as much as the sites do, or it is like
none of them. Both hypotheses are Gaussian processes over the same `terms`; the rows weigh them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.gaussian_process import fit_process
from lsss_dask.models.transfer.learners.margin import Margin, weighted_sum
from lsss_dask.models.transfer.priors import Priors
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.terms import blocks_of, terms_of
from lsss_dask.models.transfer.training import Training

_LEAST_CHANCE_UNLIKE = 0.05
_ALIKE_LOG_SD, _UNLIKE_LOG_SD = 0.5, 1.0  # of each term's own standard deviation
_UNLIKE_SLOPE = 0.75
_LINEAR_SD_ALONE = 0.7  # when that term is all there is
_FEWEST_FOR_NOISE = 10  # rows; fewer could seem to have none
_SELF_SUFFICIENT = 500  # rows, which choose the terms' sizes without the sites' help


class Correction(NamedTuple):
    margin: Margin
    held_out: Floats  # margins with each row or subject left out
    chance_alike: float  # that the target is one more site


class _Hypothesis(NamedTuple):
    chance: float
    slope: float  # the correction starts from the first guess times this, plus `shift`
    shift: Floats
    priors: Priors
    log_sd: float


def corrected(source: SourceModel | None, rows: Rows, training: Training) -> Correction:
    """The mean of the hypotheses' posteriors, each weighed by how well it explains the rows."""
    guess = source.first_guess if source else Margin(training.level(rows))
    margins, outputs = guess(rows.X), training.outputs(rows)
    terms = terms_of(source, rows, margins, training)
    # Laplace's rule of succession: the more sites there are, the fewer surprises are left.
    chance = max(1 / (len(source.sites) + 2), _LEAST_CHANCE_UNLIKE) if source else 1
    hypotheses = [_unlike(chance, source, margins, rows, training)]
    if source and len(rows) < _SELF_SUFFICIENT:
        no_shift = np.zeros(margins.shape[1])
        hypotheses.append(_Hypothesis(1 - chance, 1, no_shift, source.priors, _ALIKE_LOG_SD))
    posteriors = [
        fit_process(
            blocks_of(terms, each.slope * margins + each.shift, outputs, rows),
            each.priors.of(terms),
            each.log_sd,
            training.likelihood,
        )
        for each in hypotheses
    ]
    logs = np.log([each.chance for each in hypotheses]) + [p.log_evidence for p in posteriors]
    chances = np.exp(logs - np.logaddexp.reduce(logs))

    def mean(values: list[Floats] | list[float]) -> Floats:
        return np.tensordot(chances, np.array(values), 1)

    duals = mean([np.multiply.outer(p.variances, np.column_stack(p.duals)) for p in posteriors])
    margin = weighted_sum(
        [
            (mean([each.slope for each in hypotheses]), guess),
            (1, Margin(mean([each.shift for each in hypotheses]))),
            *((1, term.margin(own)) for term, own in zip(terms.values(), duals, strict=True)),
        ]
    )
    held_out = mean([np.column_stack(each.held_out) for each in posteriors])
    return Correction(margin, held_out, 1 - float(chances[0]))


def _unlike(
    chance: float, source: SourceModel | None, margins: Floats, rows: Rows, training: Training
) -> _Hypothesis:
    """The hypothesis that starts near the target's own level, with priors from its own noise."""
    likelihood, outputs = training.likelihood, training.outputs(rows)
    mean = margins.mean(axis=0)
    start = _UNLIKE_SLOPE * margins + (1 - _UNLIKE_SLOPE) * mean
    shift = likelihood.shift(start, outputs, rows.weights)
    fitted = start + shift
    if likelihood.is_additive and source:  # the target's labels may be in another unit
        fitted += (margins - mean) @ np.linalg.lstsq(margins - mean, outputs - fitted)[0]
    dispersion = likelihood.dispersion(fitted, outputs, rows.weights)
    if source and len(rows) < _FEWEST_FOR_NOISE:
        dispersion = max(dispersion, source.dispersion)
    unit = max(dispersion**0.5, 0.02 * training.unit(rows))
    priors = Priors.broad(training.tuning, unit)
    if not source:
        priors = replace(priors, linear=_LINEAR_SD_ALONE * unit)
    # The level's own term goes the last of the way, so that a far level is unlikely but possible.
    shift = shift - np.clip(shift, -priors.level, priors.level) + (1 - _UNLIKE_SLOPE) * mean
    return _Hypothesis(chance, _UNLIKE_SLOPE, shift, priors, _UNLIKE_LOG_SD)
