"""A Gaussian process whose kernel is a sum, with each term's size learnt from the rows.

Likelihoods other than the Gaussian use Laplace's approximation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.tasks.likelihood import Likelihood

_N_STEPS = 6
_DAMPING = 0.25  # added to the curvature in each log variance
_LEAST_NOISE = 1e-6  # of the variance expected


class Block(NamedTuple):
    """One output of some rows. Blocks are independent, but share the terms' variances."""

    kernels: list[Floats]  # one per term
    offsets: Floats
    outputs: Floats
    weights: Floats
    subjects: Ints | None


class Posterior(NamedTuple):
    variances: Floats  # of each term
    duals: list[Floats]  # by block: a prediction is its offset plus its kernel row times these
    held_out: list[Floats]  # by block: margins without the row, or without its subject
    log_evidence: float


class _Step(NamedTuple):
    """A block's Gaussian approximation, and the margins that it gives."""

    margins: Floats
    working: Floats  # outputs
    noise: Floats  # their variances
    precision: Floats
    log_determinant: float  # of the covariance
    duals: Floats


def fit_process(
    blocks: Sequence[Block], prior_sds: Sequence[float], log_sd: float, likelihood: Likelihood
) -> Posterior:
    """The posterior at the likeliest sizes of the terms and, last in `prior_sds`, of the noise.

    Each size has a log-normal prior. A step is Newton's for the margins, and an average-information
    step for the log variances (Gilmour, Thompson and Cullis, 1995).
    """
    prior = 2 * np.log(prior_sds)
    learnt = slice(None if likelihood.has_dispersion else -1)
    if not likelihood.has_dispersion:
        prior[-1] = 0
    logs, precision = prior.copy(), (2 * log_sd) ** -2
    margins = [_start(block, likelihood) for block in blocks]
    for number in range(1, _N_STEPS + 1):
        variances = np.exp(logs)
        variances[-1] += _LEAST_NOISE * np.exp(prior[-1])
        steps = [_step(*each, variances, likelihood) for each in zip(blocks, margins, strict=True)]
        margins = [step.margins for step in steps]
        if number < _N_STEPS and (number > 1 or likelihood.is_additive):
            slopes, curvatures = zip(
                *(_derivatives(*each, variances) for each in zip(blocks, steps, strict=True)),
                strict=True,
            )
            slope = np.sum(slopes, axis=0) + precision * (prior - logs)
            curvature = np.sum(curvatures, axis=0) + np.eye(len(logs)) * (precision + _DAMPING)
            logs[learnt] += np.linalg.solve(curvature[learnt, learnt], slope[learnt]).clip(-2, 2)
    pairs = list(zip(blocks, steps, strict=True))
    evidence = sum(_log_evidence(*pair, variances[-1], likelihood) for pair in pairs)
    return Posterior(
        variances[:-1],
        [step.duals for step in steps],
        [
            s.working - held_out_errors(s.precision, s.duals[:, None], b.subjects)[:, 0]
            for b, s in pairs
        ],
        evidence - precision * float(np.square(logs - prior).sum()) / 2,
    )


def _start(block: Block, likelihood: Likelihood) -> Floats:
    """Margins at or near the outputs: Newton's method fails from those that are sure and wrong."""
    if likelihood.is_additive:
        return block.outputs
    return likelihood.link((likelihood.mean(block.offsets) + block.outputs) / 2)


def _step(block: Block, margins: Floats, variances: Floats, likelihood: Likelihood) -> _Step:
    slopes, curvatures = likelihood.derivatives(margins, block.outputs)
    working, noise = margins - slopes / curvatures, variances[-1] / (curvatures * block.weights)
    covariance = np.diag(noise)
    for variance, kernel in zip(variances, block.kernels, strict=False):
        covariance += variance * kernel
    precision, log_determinant = inverse(covariance)
    duals = precision @ (working - block.offsets)
    change = np.clip(
        working - noise * duals - margins, -likelihood.longest_step, likelihood.longest_step
    )
    return _Step(margins + change, working, noise, precision, log_determinant, duals)


def _derivatives(block: Block, step: _Step, variances: Floats) -> tuple[Floats, Floats]:
    """The slope and the average curvature of the log evidence, in the log variances."""
    scales = np.r_[variances[:-1], 1]
    parts = np.array([kernel @ step.duals for kernel in block.kernels] + [step.noise * step.duals])
    parts *= scales[:, None]
    traces = [np.vdot(kernel, step.precision) for kernel in block.kernels]
    traces.append(np.vdot(step.noise, step.precision.diagonal()))
    return (parts @ step.duals - traces * scales) / 2, parts @ step.precision @ parts.T / 2


def _log_evidence(block: Block, step: _Step, dispersion: float, likelihood: Likelihood) -> float:
    """The logarithm of the chance of the outputs, up to a constant."""
    loss = block.weights @ likelihood.output_losses(step.margins, block.outputs) / dispersion
    penalty = (step.working - step.noise * step.duals - block.offsets) @ step.duals
    complexity = step.log_determinant - np.log(step.noise / dispersion).sum()
    return float(-loss - (penalty + complexity) / 2)


def inverse(covariance: Floats) -> tuple[Floats, float]:
    """The inverse and the log determinant of a positive definite matrix, which is overwritten."""
    from scipy.linalg import lapack

    covariance[np.diag_indices_from(covariance)] *= 1 + 1e-10
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    whole = np.add(lower, lower.T, order="C")
    whole[np.diag_indices_from(whole)] /= 2
    return whole, log_determinant


def held_out_errors(precision: Floats, duals: Floats, subjects: Ints | None) -> Floats:
    """Rows x outputs: each row's error had it, or its whole subject, been left out of the fit."""
    errors: Floats = duals / precision.diagonal()[:, None]
    if subjects is not None:
        codes, counts = np.unique(subjects, return_counts=True)
        for code in codes[counts > 1]:
            own = np.flatnonzero(subjects == code)
            errors[own] = np.linalg.solve(precision[np.ix_(own, own)], duals[own])
    return errors
