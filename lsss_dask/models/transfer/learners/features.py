"""Columns as a linear model needs them: scaled, one-hot and finite, then through any layers.

Dense products are our own loops, since BLAS may round a row differently in a different batch.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, Matrix, to_dense
from lsss_dask.compiled import kernel
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners import dense
from lsss_dask.models.transfer.training import Training, is_wide, sample_indices
from lsss_dask.models.trees import Trees
from lsss_dask.standardising import Standardiser

_MOST_LEVELS = 200
_CUTS_IN_ALL, _CUTS_OF_A_COLUMN = 120, (2, 20)  # shared out by what the columns gain
_REACH = 4.0  # standard deviations, which far values approach but never pass


@dataclass(frozen=True)
class Layer:
    weights: Floats  # inputs x units, float32
    bias: Floats


@dataclass(frozen=True)
class Features:
    """A fitted transform: first the scaled columns, then an indicator for each of `codes`."""

    columns: Ints
    centre: Floats
    scale: Floats
    bend: Floats  # float32: a scaled value approaches 1 / sqrt(bend), but never passes it
    codes: Floats
    sparse: bool  # then nothing is centred or bounded
    layers: tuple[Layer, ...] = ()  # each followed by max(0, x)

    def transform(self, X: Matrix) -> Matrix:
        if self.sparse:
            chosen = sp.csr_matrix(X)[:, self.columns]
            chosen.data = np.nan_to_num(chosen.data * self.scale[chosen.indices])
            chosen.sort_indices()
            return chosen
        by_row = np.ascontiguousarray(self._tiles(X).transpose(0, 2, 1))
        return by_row.reshape(len(by_row) * dense.TILE, by_row.shape[2])[: X.shape[0]]

    def add_product(self, X: Matrix, weights: Floats, margins: Floats) -> None:
        """Add `transform(X) @ weights` to `margins`."""
        if self.sparse:
            margins += self.transform(X) @ weights
        else:
            dense.add_product(self._tiles(X), np.ascontiguousarray(weights, float), margins)

    def _tiles(self, X: Matrix) -> Floats:
        by_column = np.ascontiguousarray(to_dense(X).T)
        n_tiles = -(-X.shape[0] // dense.TILE)
        tiles = np.empty((n_tiles, len(self.columns), dense.TILE), np.float32)
        dense.encode(by_column, self.columns, self.centre, self.scale, self.bend, self.codes, tiles)
        for layer in self.layers:
            inputs, tiles = tiles, np.empty((n_tiles, len(layer.bias), dense.TILE), np.float32)
            dense.apply_layer(inputs, layer.weights, layer.bias, tiles)
        return tiles


def features_of(
    rows: Rows, training: Training, least_count: int, guide: Trees | None = None, n_steps: int = 0
) -> Features:
    """Fit scales to these rows, and indicators of categories with `least_count` rows or more.

    With a `guide`, numbers also give features that rise between the places where those trees cut.
    With `n_steps`, they give up to so many that rise between their quantiles.
    """
    if sp.issparse(rows.X):
        return _sparse_features(rows.X, min(100_000, 20_000_000 // training.likelihood.n_outputs))
    X = rows.X[sample_indices(len(rows), min(50_000, 10_000_000 // rows.X.shape[1]), 0)].astype(
        float
    )
    moments = Standardiser.of(X)
    centre, spread = moments.mean, moments.sd
    numeric = np.setdiff1d(np.flatnonzero(spread), training.categorical)
    spread = spread[numeric]
    if is_wide(rows) and len(numeric):  # or a column that is seldom set would drown the others
        spread = np.hypot(spread, np.median(spread))
    owners, codes = _levels(X, training.categorical, least_count)
    numbers = [np.c_[numeric, centre[numeric], 1 / spread, np.full(len(numeric), _REACH**-2)]]
    if guide:
        numbers += [_steps(column, _best_cuts(column, X[:, column], guide)) for column in numeric]
    if n_steps:
        shares = np.linspace(0.02, 0.98, n_steps + 1)
        numbers += [_steps(column, np.nanquantile(X[:, column], shares)) for column in numeric]
    columns, centre, scale, bend = np.concatenate(numbers).T.copy()
    columns = np.r_[columns, owners].astype(int)
    return Features(columns, centre, scale, bend.astype(np.float32), codes, False)


def product(features: Matrix, weights: Floats) -> Floats:
    """`features @ weights`, with each row rounded the same whichever rows come with it."""
    if sp.issparse(features):
        return np.asarray(features @ weights)
    out = np.empty((len(features), weights.shape[1]))
    _product(features, np.array(weights.T, float, order="C"), out)
    return out


def _best_cuts(column: int, values: Floats, guide: Trees) -> Floats:
    """Where the trees gain most from cutting a column, and the ends of its usual range."""
    splits = (guide.feature == column) & (guide.category_set < 0)
    cuts, which = np.unique(guide.threshold[splits], return_inverse=True)
    gains, (fewest, most) = np.bincount(which, guide.gain[splits]), _CUTS_OF_A_COLUMN
    n_cuts = min(int(_CUTS_IN_ALL * gains.sum() / (guide.gain.sum() or 1)) + fewest, most)
    best = cuts[np.argsort(-gains)[:n_cuts]].clip(np.nanmin(values), np.nanmax(values))
    return np.append(np.nanquantile(values, [0.02, 0.98]), best)


def _steps(column: int, edges: Floats) -> Floats:
    """Rows of column, centre, scale and bend: a smooth step between each pair of edges."""
    edges = np.unique(edges.astype(np.float32)).astype(float)
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    return np.column_stack(np.broadcast_arrays(column, middles, 2 / widths, 2.0))


def _levels(X: Floats, categorical: tuple[int, ...], least_count: int) -> tuple[Ints, Floats]:
    """The commonest categories' columns and codes."""
    found = [
        (-count, column, code)
        for column in categorical
        for code, count in zip(*np.unique(X[:, column], return_counts=True), strict=True)
        if least_count <= count < len(X) and code == code
    ]
    kept = np.array(sorted(found)[:_MOST_LEVELS], float).reshape(-1, 3)
    return kept[:, 1].astype(int), kept[:, 2].copy()


def _sparse_features(X: Matrix, most: int) -> Features:
    """Keep the `most` commonest columns unscaled, but shrink those far larger than the rest."""
    counts, largest = np.bincount(X.indices, minlength=X.shape[1]), np.zeros(X.shape[1])
    np.fmax.at(largest, X.indices, abs(X.data).astype(float))
    commonest = np.argsort(-counts, kind="stable")[:most]
    columns = np.sort(commonest[largest[commonest] > 0])
    usual = 10 * np.median(largest[columns]) if len(columns) else 1.0
    none = np.empty(0)
    return Features(columns, none, 1 / np.maximum(largest[columns], usual), none, none, True)


@kernel
def _product(features: Floats, weights: Floats, out: Floats) -> None:
    n_features = features.shape[1]
    whole = n_features - n_features % 4
    for row in range(len(features)):
        for output in range(len(weights)):
            x, w = features[row], weights[output]
            a = b = c = d = 0.0  # four sums, so that no addition waits for the one before
            for j in range(0, whole, 4):
                a, b = a + x[j] * w[j], b + x[j + 1] * w[j + 1]
                c, d = c + x[j + 2] * w[j + 2], d + x[j + 3] * w[j + 3]
            for j in range(whole, n_features):
                a += x[j] * w[j]
            out[row, output] = (a + b) + (c + d)
