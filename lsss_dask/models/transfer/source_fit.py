"""Learning the source: boosted trees beside a network, or beside a linear model if it is wide."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.transfer.learners.boosting import Boosting, Shape, suits_trees
from lsss_dask.models.transfer.learners.features import features_of
from lsss_dask.models.transfer.learners.linear import ridge, topics_of, total_variance
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin
from lsss_dask.models.transfer.learners.network import train_network
from lsss_dask.models.transfer.learners.stacking import stack
from lsss_dask.models.transfer.rows import LARGE, Effort, Rows, some_of
from lsss_dask.models.transfer.sites import unfold, with_site_column
from lsss_dask.models.transfer.source import Heads, SourceModel, ranks_of
from lsss_dask.models.trees import CompiledTrees, Trees
from lsss_dask.seeding import derive_seed

_RANKED_SITES, _MIXED_SITES = 250, 32
_HELD_SHARES, _ENOUGH_HELD = (0.03, 0.1), 300
_FEWEST_ROWS = 100  # from which any are held out
_N_TOPICS = 64
_HALF_SHARE = 100  # rows, with which a site counts half as much as a large one

_USUAL, _SHALLOW = Shape(200, 20, 0.07, bag=0.8), Shape(200, 6, 0.15, least_rows=10)
_GREEDY = Shape(120, 31, 0.08, columns=1, penalty=1)
_RANDOM = Shape(130, 40, 0.13, columns=0.8, least_rows=5, random_cuts=True)
_DEEP = Shape(150, 63, 0.12, columns=0.6)
_LIGHT = Shape(100, 20, 0.12)


def fit_source(
    X: Matrix,
    y: Floats | Ints,
    sites: Ints | None,
    n_classes: int,
    categorical: Sequence[int] = (),
    weights: Floats | None = None,
    seed: int = 0,
    threads: int = 1,
    effort: Effort = "full",
) -> SourceModel:
    """Learn from a sample of the source. Light effort is quicker, here and in all that follows."""
    sites = np.zeros(len(y), np.intp) if sites is None else sites
    sizes = np.bincount(sites)
    ranked = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _RANKED_SITES)]
    rows = Rows.of(X, y, weights, ranks_of(sites, ranked), n_classes, tuple(map(int, categorical)))
    rows = rows[rows.usable(seed)]
    fold = rows.holdout(_held_share(rows, effort), seed) if len(rows) >= _FEWEST_ROWS else None
    train, held = (rows[fold.train], rows[fold.test]) if fold else (rows, rows)

    ensembles = _ensembles(train, held if fold else None, seed, threads, effort)
    heads = _heads(train, seed) if effort == "full" or rows.is_wide or not ensembles else None
    shares, bias = _blend(ensembles, heads, train, held)
    kept = [
        replace(trees, values=share * trees.values)
        for trees, share in zip(ensembles, shares, strict=False)
        if share > 0
    ]
    if heads:
        heads = replace(heads, weights=shares[-1] * heads.weights, bias=shares[-1] * heads.bias)

    largest = sizes[ranked[: min(_MIXED_SITES, max(256 // rows.n_outputs, 1))]]
    mixed = largest / (largest + _HALF_SHARE)
    trees = Trees.join(kept) if kept else None
    unfolded = unfold(trees, len(mixed)) if trees else None
    model = SourceModel(
        n_classes, rows.categorical, effort, len(rows), ranked, mixed / mixed.sum(), rows.level,
        bias, trees, unfolded, heads,
    )  # fmt: skip
    seen = train[some_of(len(train), 20_000, seed)]
    return replace(model, loss=_loss(model, held), training_loss=_loss(model, seen))


def _held_share(rows: Rows, effort: Effort) -> float:
    """Few, since they teach more in training; but wide data's learners are hard to weigh."""
    least, most = _HELD_SHARES
    if effort == "light" or rows.is_wide:
        return most
    return min(max(_ENOUGH_HELD / len(rows), least), most)


def _ensembles(
    train: Rows, held: Rows | None, seed: int, threads: int, effort: Effort
) -> list[Trees]:
    if train.has_many_classes or not suits_trees(train):
        return []
    shapes = (
        [_USUAL, _SHALLOW, _GREEDY, _RANDOM] if train.n_classes else [_USUAL, _SHALLOW, _RANDOM]
    )
    if effort == "light" or train.is_wide:
        shapes = [_LIGHT]
    elif len(train) * train.n_outputs >= LARGE:
        shapes = [_DEEP]
    boosting = Boosting(_with_sites(train), train.level, seed, threads)
    watched = (_with_sites(held), train.level) if held else None
    return [boosting.fit(shape, watched) for shape in shapes]


def _with_sites(rows: Rows) -> Rows:
    assert rows.groups is not None
    X = with_site_column(rows.X, rows.groups)
    return replace(rows, X=X, categorical=(*rows.categorical, rows.X.shape[1]))


def _heads(rows: Rows, seed: int) -> Heads:
    """One model of all the sites, and then a step from it towards each site's own rows."""
    shared = _wide_model(rows) if rows.is_wide else train_network(rows, seed)
    (body,) = shared.maps
    assert rows.groups is not None
    n_heads = min(rows.groups.max() + 1, max(4_000_000 // (body.weights.size + 1), 1))
    weights, bias = np.tile(body.weights, (n_heads, 1, 1)), np.tile(shared.bias, (n_heads, 1))
    for head in range(n_heads if n_heads > 1 else 0):
        own = np.flatnonzero(np.minimum(rows.groups, n_heads - 1) == head)
        if len(own):
            step, shift = _site_step(shared, rows[own[some_of(len(own), 10_000, seed)]])
            weights[head] += step
            bias[head] += shift
    topics: Floats = np.empty((len(body.weights), 0), np.float32)
    if rows.is_wide:
        sample = body.features.transform(rows.X[some_of(len(rows), 20_000, seed)])
        topics = topics_of(sample, _N_TOPICS, derive_seed(seed, "topics"))
    return Heads(body.features, weights, bias, topics)


def _wide_model(rows: Rows) -> Margin:
    features = features_of(rows, least_count=5)
    values = features.transform(rows.X)
    weights, bias = ridge(values, _linear_outputs(rows), rows.weights, total_variance(values))
    return Margin(bias, maps=(LinearMap(features, weights),))


def _linear_outputs(rows: Rows) -> Floats:
    """Classes as numbers whose least-squares fit is of the size of log odds."""
    return (rows.outputs - 0.5) * 8 if rows.n_classes else rows.outputs


def _site_step(shared: Margin, rows: Rows) -> tuple[Floats, Floats]:
    (body,) = shared.maps
    values = body.features.transform(rows.X)
    margins = values @ body.weights + shared.bias
    errors, penalty = _linear_outputs(rows) - margins, 2.0
    if rows.n_classes and not rows.is_wide:  # a Newton step, with the mean curvature
        shares = expit(margins)
        curvature = np.maximum((shares * (1 - shares)).mean(axis=0), 0.1)
        errors, penalty = (rows.outputs - shares) / curvature, 20.0
    step, shift = ridge(values, errors, rows.weights, penalty * total_variance(values))
    trust = len(rows) / (len(rows) + 20)
    return trust * step, trust * shift


def _blend(
    ensembles: list[Trees], heads: Heads | None, train: Rows, held: Rows
) -> tuple[Floats, Floats]:
    """A weight for each ensemble and then for the heads, and a bias."""
    assert held.groups is not None
    X = with_site_column(held.X, held.groups)
    margins = [CompiledTrees(trees).sums(X) for trees in ensembles]
    margins += [heads.margins(held.X, held.groups)] if heads else []
    expected = np.ones(len(margins))
    if heads and train.n_classes and not train.is_wide:
        expected[-1] = 0.5  # with classes, a network is mostly the weaker model
    doubt = 1e-3 if held is train else 0.5 if train.is_wide else 0.1
    return stack(
        margins, held, list(expected / expected.sum()), [doubt] * len(margins), train.level
    )


def _loss(model: SourceModel, rows: Rows) -> float:
    assert rows.groups is not None
    return rows.loss(model.margins(rows.X, rows.groups))
