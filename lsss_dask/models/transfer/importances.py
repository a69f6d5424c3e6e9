"""Which columns move a model's predictions most."""

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.transfer.target import TargetModel
from lsss_dask.models.transfer.training import sample_indices

_MOST_SHUFFLED = 200  # columns


def column_importances(
    model: TargetModel, X: Matrix, seed: int = 0, owners: Ints | None = None
) -> Floats:
    """Each column's share of how far predictions move when one column of `X` is shuffled.

    Columns that have one `owners` entry are shuffled together, and their share is that column's.
    Of wide data, only the columns that the model leans on most are tried.
    """
    X = X[sample_indices(X.shape[0], 500, seed)]
    order, moves = np.random.default_rng(seed).permutation(X.shape[0]), np.zeros(X.shape[1])
    before, shuffled = model.predict(X), X[order]
    owners = np.arange(X.shape[1]) if owners is None else owners
    for column in np.unique(owners[_candidates(model, X)]):
        if sp.issparse(X):
            own = np.flatnonzero(owners == column)
            only = sp.csr_matrix((np.ones(len(own)), (own, own)), (X.shape[1],) * 2, X.dtype)
            changed = X + (shuffled - X) @ only
        else:
            changed = np.where(owners == column, shuffled, X)
        moves[column] = abs(model.predict(changed) - before).mean()
    return moves / (moves.sum() or 1)


def _candidates(model: TargetModel, X: Matrix) -> Ints:
    if X.shape[1] <= _MOST_SHUFFLED:
        return np.arange(X.shape[1])
    uses = []
    for each in model.margin.maps:
        features, sizes = each.features, np.ones(len(each.features.columns))
        if not features.layers:
            sizes = np.asarray(abs(features.transform(X)).mean(axis=0)).ravel()
            sizes = sizes * abs(each.weights).sum(axis=1)
        uses.append(np.bincount(features.columns, sizes, X.shape[1]))
    for trees in (*model.margin.trees, *(forest.trees for _, forest in model.forests)):
        splits = trees.left >= 0
        uses.append(
            np.bincount(trees.feature[splits], trees.gain[splits], X.shape[1])[: X.shape[1]]
        )
    shares = np.sum([use / (use.sum() or 1) for use in uses], axis=0)
    return np.argsort(-shares, kind="stable")[:_MOST_SHUFFLED]
