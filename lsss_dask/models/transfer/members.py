"""The models that a target's blend chooses among, each with margins for rows that it never saw."""

from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.transfer.boosting import Boosting, Shape
from lsss_dask.models.transfer.correction import corrected
from lsss_dask.models.transfer.features import Features, features_of
from lsss_dask.models.transfer.forest import Forest, grow_forest
from lsss_dask.models.transfer.linear import gram, ridge, total_variance
from lsss_dask.models.transfer.margin import LinearMap, Margin, weighted_sum
from lsss_dask.models.transfer.process import held_out_errors, inverse
from lsss_dask.models.transfer.rows import Effort, Rows, some_of
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.tasks.folds import Fold, make_folds

_PENALTIES = (
    0.5,
    0.05,
    5.0,
)  # times the features' variance; the first unless another is clearly better
_REFIT_BELOW = 100_000  # rows, beyond which the holdout is too small a share to miss


@dataclass(frozen=True)
class Member:
    model: Margin | Forest
    held_out: Floats
    expected: float  # weight
    doubt: float


@dataclass(frozen=True)
class Members:
    """A small target holds out each row or subject in turn. A large one has a `holdout`."""

    rows: Rows
    holdout: Fold | None
    effort: Effort
    seed: int

    @property
    def held_rows(self) -> Ints:
        return self.holdout.test if self.holdout else np.arange(len(self.rows))

    def process(self, source: SourceModel | None, most_rows: int) -> tuple[Margin, Floats]:
        """The corrected source model, and held-out margins for every row."""
        used = self._training_rows(most_rows)
        model, held_out = corrected(source, self.rows[used])
        if len(used) == len(self.rows):
            return model, held_out
        margins = model(self.rows.X)
        margins[used] = held_out
        return model, margins

    def forest(self) -> tuple[Forest, Floats]:
        used = self.rows[self._training_rows(min(20_000, 4_000_000 // self.rows.n_outputs))]
        n_trees = 32 if self.effort == "light" else 100 if len(used) <= 500 else 64
        model, out_of_bag = grow_forest(used, n_trees, self.seed)
        return model, model(self.rows.X[self.held_rows]) if self.holdout else out_of_bag

    def boosted(self, start: Margin, margins: Floats) -> tuple[Margin, Floats]:
        """Trees that go on from `start`, whose held-out `margins` they learn to improve."""
        rows, held_out = self.rows, margins.copy()
        shape = Shape(60, 8, 0.1, least_rows=10)
        if self.holdout:
            leaves = int(np.clip(len(rows) ** 0.5 / 4, 8, 63))
            shape = Shape(100 if self.effort == "light" else 400, leaves, 0.08)
        folds = (
            [self.holdout]
            if self.holdout
            else make_folds(len(rows), self.seed, 4, subjects=rows.groups)
        )
        for train, test in folds:
            watched = (rows[test], margins[test]) if self.holdout else None
            trees = Boosting(rows[train], margins[train], self.seed).fit(shape, watched)
            held_out[test] += Margin(0 * start.bias, (trees,))(rows.X[test])
        if self.holdout and trees.n_trees < shape.rounds:
            shape = replace(shape, rounds=trees.n_trees // rows.n_outputs)
        if len(rows) < _REFIT_BELOW:
            trees = Boosting(rows, margins, self.seed).fit(shape)
        return replace(start, trees=(*start.trees, trees)), held_out[self.held_rows]

    def linear(
        self, features: Features | None = None, topics: Floats | None = None
    ) -> tuple[Margin, Floats]:
        """Least squares on the features or their topics. For classes, scaled to unit variance."""
        rows, features = self.rows, features or features_of(self.rows, least_count=2)
        values = features.transform(rows.X)
        values = values if topics is None else values @ topics
        weights, bias, held_out = (
            self._ridge(values) if self.holdout else self._kernel_ridge(values)
        )
        model = Margin(
            bias, maps=(LinearMap(features, weights if topics is None else topics @ weights),)
        )
        scale = 1 / max(float(held_out.var(axis=0).mean()) ** 0.5, 1e-3) if rows.n_classes else 1
        return weighted_sum([(scale, model)]), scale * held_out

    def _ridge(self, values: Matrix) -> tuple[Floats, Floats, Floats]:
        assert self.holdout
        rows, (train, test), variance = self.rows, self.holdout, total_variance(values)
        known, trials = (values[train], rows.outputs[train], rows.weights[train]), []
        for penalty in _PENALTIES:
            weights, bias = ridge(*known, penalty * variance)
            trials.append(values[test] @ weights + bias)
        best = _best([trial - rows.outputs[test] for trial in trials])
        return *ridge(values, rows.outputs, rows.weights, _PENALTIES[best] * variance), trials[best]

    def _kernel_ridge(self, values: Matrix) -> tuple[Floats, Floats, Floats]:
        rows, variance = self.rows, total_variance(values)
        level, mean = (
            rows.outputs.mean(axis=0),
            np.asarray(values.mean(axis=0, dtype=float)).ravel(),
        )
        kernel = gram(values) / variance
        kernel -= kernel.mean(axis=0)
        kernel -= kernel.mean(axis=1, keepdims=True)
        duals, errors = [], []
        for penalty in _PENALTIES:  # a large constant in the kernel leaves the level free
            precision = inverse(kernel + 10 + np.diag(penalty / rows.weights))
            duals.append(precision @ (rows.outputs - level))
            errors.append(held_out_errors(precision, duals[-1], rows.groups))
        best = _best(errors)
        total = duals[best].sum(axis=0)
        weights = (values.T @ duals[best] - np.outer(mean, total)) / variance
        return weights, level + 10 * total - mean @ weights, rows.outputs - errors[best]

    def _training_rows(self, most: int) -> Ints:
        if not self.holdout:
            return np.arange(len(self.rows))
        return self.holdout.train[some_of(len(self.holdout.train), most, self.seed)]


def _best(errors: list[Floats]) -> int:
    """Which has the least squared error; the first, unless another wins by two standard errors."""
    losses = np.square(errors).sum(axis=2)
    excess = losses - losses[0]
    return int(np.argmin(excess.mean(axis=1) + 2 * excess.std(axis=1) / losses.shape[1] ** 0.5))
