"""A Gaussian process whose kernel is a sum, with each term's amplitude learnt from the rows.

Classes use Laplace's approximation, one against the rest, and share their amplitudes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from lsss_dask.arrays import Floats, Ints

_N_STEPS = 6
_DOUBT = 1.0  # of the log of each amplitude
_NOISE = 0.8  # expected, in the unit of the outputs
_LEAST_NOISE = 1e-6


class Posterior(NamedTuple):
    variances: Floats  # of each term
    duals: Floats  # rows x outputs: a prediction is its offset plus its kernel row times these
    held_out: Floats  # rows x outputs: margins without the row, or without its subject


def fit_process(
    kernels: Sequence[Sequence[Floats]],
    amplitudes: Sequence[float],
    offsets: Floats,
    outputs: Floats,
    weights: Floats,
    subjects: Ints | None,
    logistic: bool,
) -> Posterior:
    """`kernels` has a list of terms for each output, whose amplitudes have log-normal priors.

    Each step is Newton's for the margins, and an average-information step for the log variances
    towards the peak of their posterior (Gilmour, Thompson and Cullis, 1995).
    """
    n_terms = len(amplitudes)
    prior = 2 * np.log([*amplitudes] if logistic else [*amplitudes, _NOISE])
    logs, margins = prior.copy(), np.clip(offsets, -2, 2)
    duals, held_out = np.empty((2, *offsets.shape))
    for step in range(1, _N_STEPS + 1):
        variances = np.exp(logs)
        gradient = (prior - logs) / (2 * _DOUBT) ** 2
        curvature = np.eye(len(logs)) * ((2 * _DOUBT) ** -2 + 0.25)  # the second damps the step
        for c, terms in enumerate(kernels):
            if logistic:
                working, noise = _working_outputs(margins[:, c], outputs[:, c])
            else:
                working, noise = outputs[:, c], np.full(len(outputs), variances[-1] + _LEAST_NOISE)
            noise = noise / weights
            covariance = np.diag(noise)
            for variance, term in zip(variances, terms, strict=False):
                covariance += variance * term
            precision = inverse(covariance)
            duals[:, c] = dual = precision @ (working - offsets[:, c])
            margins[:, c] += np.clip(working - noise * dual - margins[:, c], -3, 3)
            if step == _N_STEPS:
                held_out[:, c] = working - held_out_errors(precision, dual[:, None], subjects)[:, 0]
                continue
            parts = np.array([term @ dual for term in terms] + [noise * dual])
            traces = [np.vdot(term, precision) for term in terms] + [noise @ precision.diagonal()]
            scales = np.r_[variances[:n_terms], 1]
            parts = (parts * scales[:, None])[: len(logs)]
            gradient += (parts @ dual - (traces * scales)[: len(logs)]) / 2
            curvature += parts @ precision @ parts.T / 2
        if step < _N_STEPS and (step > 1 or not logistic):
            logs += np.clip(np.linalg.solve(curvature, gradient), -2, 2)
    return Posterior(variances[:n_terms], duals, held_out)


def inverse(covariance: Floats) -> Floats:
    """Of a positive definite matrix, which is overwritten."""
    covariance[np.diag_indices_from(covariance)] *= 1 + 1e-10
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    return np.ascontiguousarray(lower + np.tril(lower, -1).T)


def held_out_errors(precision: Floats, duals: Floats, subjects: Ints | None) -> Floats:
    """Rows x outputs: each row's error had it, or its whole subject, been left out of the fit."""
    errors: Floats = duals / precision.diagonal()[:, None]
    if subjects is not None:
        codes, counts = np.unique(subjects, return_counts=True)
        for code in codes[counts > 1]:
            own = np.flatnonzero(subjects == code)
            errors[own] = np.linalg.solve(precision[np.ix_(own, own)], duals[own])
    return errors


def _working_outputs(margins: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """The Gaussian observations and variances that match the logistic likelihood at `margins`."""
    shares = expit(margins)
    variances = 1 / np.maximum(shares * (1 - shares), 1e-3)
    return margins + (outputs - shares) * variances, variances
