"""The source's model, corrected by the target's rows.

The target's margin is a level, plus a slope on the source's margin, plus a pull towards some sites
and away from others, plus a shift of each leaf, of each of the network's last weights, and a linear
term in the columns. Each has a Gaussian prior, whose width the target's rows choose.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.models.transfer.learners.features import Features, features_of
from lsss_dask.models.transfer.learners.linear import gram, total_variance
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin, weighted_sum
from lsss_dask.models.transfer.learners.process import fit_process
from lsss_dask.models.transfer.rows import Rows
from lsss_dask.models.transfer.source import SourceModel

# Expected amplitudes, in log odds or in standard deviations of the source model's error.
_LEVEL, _SLOPE_DOUBT, _SITE_DOUBT, _SUBJECT, _HIDDEN = 1.0, 0.3, 0.3, 0.3, 0.2
_LEAVES, _LINEAR = (0.25, 0.7), (0.15, 0.25)  # for numbers, and for classes
_ALONE = 0.7  # the linear term's, when it is all there is
_BORROWED = 4.0  # times the leaves' variance, for a class that the source lacks
_SLOPE = 0.9  # expected


@dataclass(frozen=True)
class _Term:
    amplitude: float
    kernels: list[Floats]  # one per output
    margin: Callable[[Floats], Margin]  # from the duals, times the term's variance


def corrected(source: SourceModel | None, rows: Rows) -> tuple[Margin, Floats]:
    """The model, and its margins for these rows with each row or subject left out."""
    start, offsets, unit = Margin(rows.level), np.tile(rows.level, (len(rows), 1)), rows.spread
    ones = np.ones((len(rows), len(rows)))
    linear = _LINEAR[rows.n_classes > 0] if source else _ALONE
    terms = [
        _Term(_LEVEL, [ones] * rows.n_outputs, lambda duals: Margin(duals.sum(axis=0))),
        _linear_term(features_of(rows, least_count=2), rows, linear),
    ]
    if source:
        by_site = source.site_margins(rows.X)
        start, offsets, unit = _first_guess(source, np.tensordot(source.shares, by_site, 1), rows)
        terms += _source_terms(source, by_site, rows, unit)
    if rows.groups is not None:  # what a subject's rows share says nothing of a new subject
        same = np.asarray(rows.groups[:, None] == rows.groups, float)
        terms.append(_Term(_SUBJECT, [same] * rows.n_outputs, lambda duals: Margin(0 * duals[0])))

    origin = 0 if rows.n_classes else rows.level
    posterior = fit_process(
        list(zip(*(term.kernels for term in terms), strict=True)),
        [term.amplitude for term in terms],
        (offsets - origin) / unit,
        (rows.outputs - origin) / unit,
        rows.weights,
        rows.groups,
        logistic=rows.n_classes > 0,
    )
    parts = [
        (unit * variance, term.margin(posterior.duals))
        for term, variance in zip(terms, posterior.variances, strict=True)
    ]
    return weighted_sum([(1, start), *parts]), posterior.held_out * unit + origin


def _first_guess(source: SourceModel, margins: Floats, rows: Rows) -> tuple[Margin, Floats, float]:
    """The source's margin at about the target's level; its values; and the unit of its errors."""
    mean = margins.mean(axis=0)
    centred, level, unit = margins - mean, rows.level, 1.0
    if rows.n_classes:
        level = (level + np.clip(mean, level - 1, level + 1)) / 2
    else:
        errors = rows.outputs - level
        errors = errors - centred @ np.linalg.lstsq(centred, errors)[0]
        unit = max(float(errors.std()), 0.02 * rows.spread)
    mixture = source.mixture(_SLOPE * source.shares[:, None])
    start = replace(mixture, bias=mixture.bias + level - _SLOPE * mean)
    return start, level + _SLOPE * centred, unit


def _source_terms(source: SourceModel, by_site: Floats, rows: Rows, unit: float) -> list[_Term]:
    shares = source.shares
    terms = [_mixture_term(source, by_site, shares[None] / unit, _SLOPE_DOUBT)]
    if len(shares) > 1:
        contrasts = (np.eye(len(shares)) - shares) * min(1, 5 / len(shares)) ** 0.5
        terms.append(_mixture_term(source, by_site, contrasts / unit, _SITE_DOUBT))
    if source.unfolded:
        terms.append(_leaf_term(source, rows))
    if source.heads:
        terms.append(_linear_term(source.heads.features, rows, _HIDDEN))
    return terms


def _mixture_term(source: SourceModel, by_site: Floats, mixes: Floats, amplitude: float) -> _Term:
    """A slope on each of some mixtures (mixes x sites) of the sites' margins."""
    values = np.tensordot(mixes, by_site, 1)
    means = values.mean(axis=1)
    values = values - means[:, None]

    def margin(duals: Floats) -> Margin:
        slopes = (values * duals).sum(axis=1)
        mixture = source.mixture(mixes.T @ slopes)
        return replace(mixture, bias=mixture.bias - (slopes * means).sum(axis=0))

    return _Term(amplitude, [gram(each) for each in values.T], margin)


def _linear_term(features: Features, rows: Rows, amplitude: float) -> _Term:
    values = features.transform(rows.X).astype(float)
    mean, variance = values.mean(axis=0), total_variance(values)
    values -= mean

    def margin(duals: Floats) -> Margin:
        weights = values.T @ duals / variance
        return Margin(-mean @ weights, maps=(LinearMap(features, weights),))

    return _Term(amplitude, [gram(values) / variance] * rows.n_outputs, margin)


def _leaf_term(source: SourceModel, rows: Rows) -> _Term:
    """The kernel is the share of trees in which two rows meet, at the sites' mixture."""
    unfolded = source.unfolded
    assert unfolded
    sizes = (unfolded.applies @ source.shares) ** 2 / unfolded.n_rounds
    own = unfolded.output[:, None] == np.arange(rows.n_outputs)
    lacking = own.sum(axis=0) <= unfolded.n_rounds  # such a class borrows the others' leaves
    variances = sizes[:, None] * (own + lacking * _BORROWED / rows.n_outputs)
    leaves = source.leaves(rows.X).tocsc()

    def margin(duals: Floats) -> Margin:
        shifts = leaves.T @ duals * variances
        return Margin(np.zeros(rows.n_outputs), (replace(unfolded.trees, values=shifts),))

    kernels = [_meetings(leaves, each) for each in variances.T]
    return _Term(_LEAVES[rows.n_classes > 0], kernels, margin)


def _meetings(leaves: Matrix, variances: Floats) -> Floats:
    """Crowded leaves are multiplied as a dense matrix, which is quicker for them."""
    used = np.flatnonzero(variances)
    scaled = (leaves[:, used] @ sp.diags(np.sqrt(variances[used]))).tocsc()
    crowded = np.diff(scaled.indptr) > leaves.shape[0] / 12
    return gram(scaled[:, crowded].toarray()) + gram(scaled[:, ~crowded].tocsr())
