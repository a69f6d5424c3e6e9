"""The models that a target's blend chooses among, each with margins for rows that it never saw."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.correction import Correction, corrected
from lsss_dask.models.transfer.learners.boosting import Boosting, BoostingParams
from lsss_dask.models.transfer.learners.features import Features, features_of
from lsss_dask.models.transfer.learners.forest import Forest, grow_forest, with_guide
from lsss_dask.models.transfer.learners.linear import tuned_ridge
from lsss_dask.models.transfer.learners.margin import LinearMap, Margin, weighted_sum
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.training import LARGE, Training, is_wide, sample_indices
from lsss_dask.tasks.folds import Fold

_SMALL_TREES = BoostingParams(60, 8, 0.1, least_rows=10)
_N_FOLDS = 4


@dataclass(frozen=True)
class Members:
    """Fits a blend's members, each with held-out margins.

    A small target holds out each row or subject in turn. A large one has a `holdout`.
    """

    rows: Rows
    holdout: Fold | None
    training: Training

    @property
    def test_rows(self) -> Ints:
        return self.holdout.test if self.holdout else np.arange(len(self.rows))

    @cached_property
    def test(self) -> Rows:
        return self.rows[self.holdout.test] if self.holdout else self.rows

    def correction(self, source: SourceModel | None, most_rows: int) -> Correction:
        """The corrected source model, with held-out margins for every row."""
        if not self.holdout:
            return corrected(source, self.rows, self.training)
        used = self._training_rows(most_rows)
        found = corrected(source, self.rows[used], self.training)
        margins = found.margin(self.rows.X)
        margins[used] = found.held_out
        return found._replace(held_out=margins)

    def forest(self, guide: Margin | None = None) -> tuple[Forest, Floats]:
        """A forest, which may split on the margins of a `guide` and learn where to believe them."""
        most = min(20_000, 4_000_000 // self.training.likelihood.n_outputs)
        takes_all = len(self.rows) <= most or not self.holdout
        rows = self.rows if takes_all else self.rows[self._training_rows(most)]
        if guide:
            rows = replace(rows, X=with_guide(rows.X, guide(rows.X)))
        is_light = self.training.effort == "light"
        size = (24, 100) if is_light else (100 if len(rows) <= 500 else 64, 500)
        model, out_of_bag = grow_forest(rows, self.training, *size)
        if takes_all:
            return model, out_of_bag[self.test_rows]
        return model, model(self.test.X, guide(self.test.X) if guide else None)

    def boosted(self, start: tuple[Margin, Floats] | None = None) -> tuple[Margin, Floats]:
        """Boost from the level, or from a `start` model with held-out margins for every row."""
        rows, training, level = self.rows, self.training, self.training.level(self.rows)
        model, margins = start or (Margin(level), np.tile(level, (len(rows), 1)))
        params, held_out, is_light = _SMALL_TREES, margins.copy(), training.effort == "light"
        if self.holdout:
            leaves = int(np.clip(len(rows) ** 0.5 / 3, 8, 63))
            params = BoostingParams(*((60, leaves, 0.15) if is_light else (400, leaves, 0.08)))
        for train, test in [self.holdout] if self.holdout else training.folds(rows, _N_FOLDS):
            validation = (rows[test], margins[test]) if self.holdout else None
            trees = Boosting(rows[train], margins[train], training).fit(params, validation)
            held_out[test] += Margin(0 * model.bias, (trees,))(rows.X[test])
        if not self.holdout:
            trees = Boosting(rows, margins, training).fit(params)
        elif len(rows) < LARGE and not is_light:
            n_rounds = trees.n_trees // training.likelihood.n_outputs
            trees = Boosting(rows, margins, training).fit(params, stop_after=n_rounds)
        return replace(model, trees=(*model.trees, trees)), held_out[self.test_rows]

    def fixed(self, model: Margin) -> tuple[Margin, Floats]:
        """Return a model that saw no target row, and its margins on the test rows.

        A wide one is scaled down, since it is too sure of itself on a new site.
        """
        margins = model(self.test.X)
        return self._scaled(model, margins, 1) if is_wide(self.rows) else (model, margins)

    def linear(
        self, features: Features | None = None, topics: Floats | None = None
    ) -> tuple[Margin, Floats]:
        """Fit a ridge regression on the target's own features, on others, or on their topics."""
        features = features or features_of(self.rows, self.training, least_count=2)
        values = features.transform(self.rows.X)
        values = values if topics is None else values @ topics
        outputs = self.training.outputs(self.rows)
        weights, bias, held_out = tuned_ridge(values, outputs, self.rows, self.holdout)
        weights = weights if topics is None else topics @ weights
        return self._scaled(Margin(bias, maps=(LinearMap(features, weights),)), held_out, 1e-3)

    def _scaled(self, model: Margin, margins: Floats, least: float) -> tuple[Margin, Floats]:
        """Log odds divided by their spread or by `least`, so that their priors are alike."""
        if self.training.likelihood.is_additive:
            return model, margins
        spread = max(float(margins.var(axis=0).mean()) ** 0.5, least)
        return weighted_sum([(1 / spread, model)]), margins / spread

    def _training_rows(self, most: int) -> Ints:
        assert self.holdout
        return self.holdout.train[sample_indices(len(self.holdout.train), most, self.training.seed)]
