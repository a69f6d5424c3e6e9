"""The models that a target's blend chooses among, each with margins for rows that it never saw."""

from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.models.transfer.correction import corrected
from lsss_dask.models.transfer.learners.boosting import Boosting, Shape
from lsss_dask.models.transfer.learners.features import Features, features_of
from lsss_dask.models.transfer.learners.forest import Forest, grow_forest, with_guide
from lsss_dask.models.transfer.learners.linear import tuned_ridge
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin, weighted_sum
from lsss_dask.models.transfer.rows import LARGE, Effort, Rows, some_of
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.tasks.folds import Fold, make_folds

_SMALL_TREES = Shape(60, 8, 0.1, least_rows=10)
_N_FOLDS = 4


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
        if not self.holdout:
            return corrected(source, self.rows)
        used = self._training_rows(most_rows)
        model, held_out = corrected(source, self.rows[used])
        margins = model(self.rows.X)
        margins[used] = held_out
        return model, margins

    def forest(self, guide: Margin | None = None) -> tuple[Forest, Floats]:
        """It may also split on the margins of a `guide`, and so learn where to believe them."""
        most = min(20_000, 4_000_000 // self.rows.n_outputs)
        takes_all = len(self.rows) <= most or not self.holdout
        rows = self.rows if takes_all else self.rows[self._training_rows(most)]
        if guide:
            rows = replace(rows, X=with_guide(rows.X, guide(rows.X)))
        size = (24, 100) if self.effort == "light" else (100 if len(rows) <= 500 else 64, 500)
        model, out_of_bag = grow_forest(rows, *size, self.seed)
        if takes_all:
            return model, out_of_bag[self.held_rows]
        X = self.rows.X[self.held_rows]
        return model, model(X, guide(X) if guide else None)

    def boosted(self, start: tuple[Margin, Floats] | None = None) -> tuple[Margin, Floats]:
        """Trees from nothing, or that go on from a model with held-out margins for every row."""
        rows = self.rows
        model, margins = start or (Margin(rows.level), np.tile(rows.level, (len(rows), 1)))
        shape, held_out = _SMALL_TREES, margins.copy()
        if self.holdout:
            leaves = int(np.clip(len(rows) ** 0.5 / 3, 8, 63))
            shape = Shape(*((60, leaves, 0.15) if self.effort == "light" else (400, leaves, 0.08)))
        for train, test in self._folds():
            watched = (rows[test], margins[test]) if self.holdout else None
            trees = Boosting(rows[train], margins[train], self.seed).fit(shape, watched)
            held_out[test] += Margin(0 * model.bias, (trees,))(rows.X[test])
        if not self.holdout:
            trees = Boosting(rows, margins, self.seed).fit(shape)
        elif len(rows) < LARGE and self.effort == "full":
            n_rounds = trees.n_trees // rows.n_outputs
            trees = Boosting(rows, margins, self.seed).fit(shape, stop_after=n_rounds)
        return replace(model, trees=(*model.trees, trees)), held_out[self.held_rows]

    def fixed(self, model: Margin) -> tuple[Margin, Floats]:
        """A model that has seen no target row. A wide one is too sure of itself on a new site."""
        margins = model(self.rows.X[self.held_rows])
        return self._scaled(model, margins, 1) if self.rows.is_wide else (model, margins)

    def linear(
        self, features: Features | None = None, topics: Floats | None = None
    ) -> tuple[Margin, Floats]:
        """Least squares on the target's own features, or on others, or on their topics."""
        features = features or features_of(self.rows, least_count=2)
        values = features.transform(self.rows.X)
        values = values if topics is None else values @ topics
        weights, bias, held_out = tuned_ridge(values, self.rows, self.holdout)
        weights = weights if topics is None else topics @ weights
        return self._scaled(Margin(bias, maps=(LinearMap(features, weights),)), held_out, 1e-3)

    def _scaled(self, model: Margin, margins: Floats, least: float) -> tuple[Margin, Floats]:
        """For classes, divided by the margins' spread or by `least`, so that priors are alike."""
        spread = max(float(margins.var(axis=0).mean()) ** 0.5, least) if self.rows.n_classes else 1
        return weighted_sum([(1 / spread, model)]), margins / spread

    def _folds(self) -> list[Fold]:
        if self.holdout:
            return [self.holdout]
        rows = self.rows
        return make_folds(len(rows), self.seed, _N_FOLDS, strata=rows.strata, subjects=rows.groups)

    def _training_rows(self, most: int) -> Ints:
        assert self.holdout
        return self.holdout.train[some_of(len(self.holdout.train), most, self.seed)]
