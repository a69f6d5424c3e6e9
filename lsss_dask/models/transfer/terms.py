"""The ways in which a target's margin may differ from the source's, each as a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners.features import Features, features_of
from lsss_dask.models.transfer.learners.gaussian_process import Block
from lsss_dask.models.transfer.learners.linear import gram, total_variance
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin, weighted_sum
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.training import Training

_BORROWED = 4.0  # times the leaves' variance, for a class that the source lacks


@dataclass(frozen=True)
class Term:
    kernels: list[Floats]  # one per output
    margin: Callable[[Floats], Margin]  # from the duals, times the term's variance


def terms_of(
    source: SourceModel | None, rows: Rows, margins: Floats, training: Training
) -> dict[str, Term]:
    """Return the terms by their names in `Priors`. `margins` are the rows' first guess."""
    n_outputs = training.likelihood.n_outputs
    ones = np.ones((len(rows), len(rows)))
    terms = {
        "level": Term([ones] * n_outputs, lambda duals: Margin(duals.sum(axis=0))),
        "linear": _linear_term(features_of(rows, training, least_count=2), rows, n_outputs),
    }
    if (subjects := rows.extra.get("subject")) is not None:
        # What a subject's rows share says nothing of a new subject.
        same = np.asarray(subjects[:, None] == subjects, float)
        terms["subject"] = Term([same] * n_outputs, lambda duals: Margin(0 * duals[0]))
    if source:
        terms["slope"] = _slope_term(source.first_guess, margins)
        if len(source.shares) > 1:
            terms["sites"] = _sites_term(source, rows)
        if source.pooled:
            difference = weighted_sum([(1, source.pooled), (-1, source.first_guess)])
            terms["pooled"] = _slope_term(difference, source.pooled(rows.X) - margins)
        if source.unfolded:
            terms["leaves"] = _leaf_term(source, rows)
        if source.heads:
            terms["hidden"] = _linear_term(source.heads.features, rows, n_outputs)
    return terms


def blocks_of(terms: dict[str, Term], offsets: Floats, outputs: Floats, rows: Rows) -> list[Block]:
    """What the process is given for each output."""
    return [
        Block(
            [term.kernels[c] for term in terms.values()],
            offsets[:, c],
            outputs[:, c],
            rows.weights,
            rows.extra.get("subject"),
        )
        for c in range(outputs.shape[1])
    ]


def _slope_term(guess: Margin, margins: Floats) -> Term:
    mean = margins.mean(axis=0)
    centred = margins - mean

    def margin(duals: Floats) -> Margin:
        slopes = (centred * duals).sum(axis=0)
        return weighted_sum([(slopes, guess), (-slopes, Margin(mean))])

    return Term([np.outer(each, each) for each in centred.T], margin)


def _sites_term(source: SourceModel, rows: Rows) -> Term:
    """A pull towards each site's margin, or away from it."""
    n_sites = len(source.shares)
    contrasts = (np.eye(n_sites) - source.shares) * min(1, 5 / n_sites) ** 0.5
    values = np.tensordot(contrasts, source.site_margins(rows.X), 1)
    means = values.mean(axis=1)
    values = values - means[:, None]

    def margin(duals: Floats) -> Margin:
        slopes = (values * duals).sum(axis=1)
        mixture = source.mixture(contrasts.T @ slopes)
        return replace(mixture, bias=mixture.bias - (slopes * means).sum(axis=0))

    return Term([gram(each) for each in values.T], margin)


def _linear_term(features: Features, rows: Rows, n_outputs: int) -> Term:
    values = features.transform(rows.X).astype(float)
    mean, variance = values.mean(axis=0), total_variance(values)
    values -= mean

    def margin(duals: Floats) -> Margin:
        weights = values.T @ duals / variance
        return Margin(-mean @ weights, maps=(LinearMap(features, weights),))

    return Term([gram(values) / variance] * n_outputs, margin)


def _leaf_term(source: SourceModel, rows: Rows) -> Term:
    """A shift of each leaf. Its kernel is the share of trees in which two rows meet."""
    unfolded, n_outputs = source.unfolded, len(source.bias)
    assert unfolded
    sizes = (unfolded.applies @ source.shares) ** 2 / unfolded.n_rounds
    own = unfolded.output[:, None] == np.arange(n_outputs)
    lacking = own.sum(axis=0) <= unfolded.n_rounds  # such a class borrows the others' leaves
    variances = sizes[:, None] * (own + lacking * _BORROWED / n_outputs)
    leaves = source.leaves(rows.X).tocsc()

    def margin(duals: Floats) -> Margin:
        shifts = leaves.T @ duals * variances
        return Margin(np.zeros(n_outputs), (replace(unfolded.trees, values=shifts),))

    return Term([_leaf_kernel(leaves, each) for each in variances.T], margin)


def _leaf_kernel(leaves: Matrix, variances: Floats) -> Floats:
    """Rows x rows: the summed variances of the leaves that two rows share."""
    used = np.flatnonzero(variances)
    scaled = (leaves[:, used] @ sp.diags(np.sqrt(variances[used]))).tocsc()
    crowded = np.diff(scaled.indptr) > leaves.shape[0] / 12  # quicker as a dense matrix
    return gram(scaled[:, crowded].toarray()) + gram(scaled[:, ~crowded].tocsr())
