"""The fitted model of the target, and what can be asked of it."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.errors import InputError
from lsss_dask.models.transfer.learners.forest import Forest
from lsss_dask.models.transfer.learners.margin import Margin
from lsss_dask.models.transfer.rows import predictions, some_of
from lsss_dask.models.transfer.source import SourceModel, ranks_of

_MOST_SHUFFLED = 200  # columns


@dataclass(frozen=True)
class TargetModel:
    n_classes: int  # 0 for regression
    margin: Margin  # and after its outputs, the source's margins if a forest is guided by them
    forests: tuple[tuple[float, Forest], ...]  # with their weights
    held_rows: Ints  # all of a small target, or the holdout of a large one
    held_out: Floats  # their predictions, by members that saw neither them nor their subjects
    errors: Floats  # for regression, the sizes of those predictions' errors, smallest first

    def predict(self, X: Matrix) -> Floats:
        """Rows x classes of probabilities, or rows x 1 of numbers."""
        margins, guide = np.hsplit(self.margin(X), [self.n_classes if self.n_classes > 2 else 1])
        for weight, forest in self.forests:
            margins = margins + weight * forest(X, guide)
        return predictions(margins, self.n_classes)

    def half_width(self, level: float) -> float:
        """The conformal bound on a new row's error: infinite, if too few rows were held out."""
        if self.n_classes:
            raise InputError("intervals are for regression; for classes, use the probabilities")
        if not 0 < level < 1:
            raise InputError(f"an interval's level must be between 0 and 1, as 0.9 is; got {level}")
        rank = max(math.ceil(round(level * (len(self.errors) + 1), 9)), 1)
        return float(self.errors[rank - 1]) if rank <= len(self.errors) else math.inf

    def interval(self, X: Matrix, level: float = 0.9) -> Floats:
        """Rows x 2: bounds that hold about `level` of the target's new labels."""
        sides = self.half_width(level) * np.array([-1, 1])
        return np.asarray(self.predict(X) + sides)


def likelihood_ratios(
    target: TargetModel,
    source: SourceModel,
    X: Matrix,
    y: Floats | Ints,
    sites: Ints | None = None,
    cap: float = 3.0,
) -> Floats:
    """How much likelier each source row's label is at the target than at its own site.

    Numbers are taken to be Gaussian, with the larger of the two models' variances.
    """
    ranks = np.zeros(len(y), np.intp) if sites is None else ranks_of(sites, source.sites)
    ours, theirs = target.predict(X), predictions(source.margins(X, ranks), source.n_classes)
    if source.n_classes:
        own = np.arange(len(y)), y.astype(np.intp, copy=False)
        return np.asarray(np.minimum(ours[own] / theirs[own], cap))
    variance = max(source.loss, float(np.mean(target.errors**2))) or 1.0
    logs = ((y - theirs[:, 0]) ** 2 - (y - ours[:, 0]) ** 2) / (2 * variance)
    return np.asarray(np.minimum(np.exp(np.minimum(logs, 700)), cap))


def column_importances(model: TargetModel, X: Matrix, seed: int = 0) -> Floats:
    """Each column's share of how far predictions move when one column of `X` is shuffled.

    Of wide data, only the columns that the model leans on most are tried.
    """
    X = X[some_of(X.shape[0], 500, seed)]
    order, moves = np.random.default_rng(seed).permutation(X.shape[0]), np.zeros(X.shape[1])
    before, shuffled = model.predict(X), X[order]
    for column in _candidates(model, X):
        if sp.issparse(X):
            only = sp.csr_matrix(([1], ([column], [column])), (X.shape[1],) * 2, X.dtype)
            changed = X + (shuffled - X) @ only
        else:
            changed = np.where(np.arange(X.shape[1]) == column, shuffled, X)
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
