"""A model's prediction, or a class's log odds, as a base and a part for each of the user's columns.

Slopes are passed back from the prediction through its link to the margin and the forests, and each
of those splits its own change. So one walk of the trees serves any class.
"""

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix, to_dense
from lsss_dask.models.attribution.margin_parts import MarginParts
from lsss_dask.models.attribution.rescaling import adding_up, secant
from lsss_dask.models.attribution.tree_shap import TreeShap
from lsss_dask.models.transfer.learners.forest import Forest, with_guide
from lsss_dask.models.transfer.target import TargetModel

_CELLS_AT_ONCE, _MOST_ROWS = 1 << 20, 1024
_FAINT_GUIDE = 0.1  # of its spread: a slope measured over a smaller change would be noise


class ModelParts:
    """Splits a model's predictions by column, measured from the `typical` rows if any.

    `owners` gives each feature's column.
    """

    def __init__(self, model: TargetModel, owners: Ints, typical: Floats | None) -> None:
        self._model, self._width = model, int(owners.max()) + 1
        self._margin = MarginParts(model.margin, owners, typical)
        self._forests = [_ForestParts(*each, owners) for each in model.forests]
        n_outputs = model.likelihood.n_outputs
        margins, self._usual_guide = np.split(self._margin.expected[None], [n_outputs], axis=1)
        self._usual = margins + sum(forest.expected for forest in self._forests)
        self._shift = np.zeros(self._width + 1)
        if typical is not None and not model.likelihood.n_classes:
            # Under a curved link, the mean prediction is not that of the mean margin.
            means = self(typical, np.zeros(len(typical), np.intp))[:, :-1].mean(axis=0)
            self._shift = np.r_[-means, means.sum()]

    def __call__(self, X: Matrix, classes: Ints) -> Floats:
        """Return rows x (columns, then the base). `classes` has each row's; 0 for numbers."""
        step = min(max(_CELLS_AT_ONCE // X.shape[1], 1), _MOST_ROWS)
        pieces = (np.s_[first : first + step] for first in range(0, X.shape[0], step))
        parts = np.vstack([self._of_piece(X[rows], classes[rows]) for rows in pieces])
        return np.asarray(parts + self._shift)

    def _of_piece(self, X: Matrix, classes: Ints) -> Floats:
        margins, guide = self._model.margins(X), self._model.margin(X)[:, self._usual.shape[1] :]
        X = to_dense(X)
        slopes = self._slopes(margins, classes)
        parts, guide_slopes = np.zeros((len(X), self._width)), np.zeros_like(guide)
        for forest in self._forests:
            own, passed_on = forest(X, guide, self._usual_guide, slopes)
            parts, guide_slopes = parts + own, guide_slopes + passed_on
        parts += self._margin(X, np.hstack([slopes, guide_slopes]))
        base = self._outcome(self._usual + 0 * margins, classes)
        return np.column_stack([adding_up(parts, self._outcome(margins, classes) - base), base])

    def _outcome(self, margins: Floats, classes: Ints) -> Floats:
        """Return what is being explained: the number, or the class's log odds."""
        predictions = self._model.likelihood.predictions(margins)
        if predictions.shape[1] == 1:
            return predictions[:, 0]
        is_own = classes[:, None] == np.arange(predictions.shape[1])
        return np.asarray(np.log(predictions[is_own] / (predictions * ~is_own).sum(axis=1)))

    def _slopes(self, margins: Floats, classes: Ints) -> Floats:
        """Return rows x outputs: how much of each margin's change reaches the outcome."""
        usual, mean = self._usual, self._model.likelihood.mean
        if margins.shape[1] == 1:
            return secant(lambda each: self._outcome(each, classes)[:, None], margins, usual)
        # The log odds are the logarithm of the class's share, less that of the others' sum.
        is_own = classes[:, None] == np.arange(margins.shape[1])
        others = ((mean(each) * ~is_own).sum(axis=1, keepdims=True) for each in (margins, usual))
        of_others = -secant(np.log, *others) * secant(mean, margins, usual)
        return np.where(is_own, secant(lambda each: np.log(mean(each)), margins, usual), of_others)


class _ForestParts:
    """Splits a forest's margin by column. Its splits' weights are the target's own rows'."""

    def __init__(self, weight: float, forest: Forest, owners: Ints) -> None:
        self._weight, self._forest, self._width = weight, forest, owners.max() + 1
        trees, n_features = forest.trees, len(owners)
        guides = np.arange(trees.n_features - n_features) % trees.values.shape[1]
        owners = np.r_[owners, self._width + guides]
        self._shap, split_on = (
            TreeShap(trees, owners),
            np.where(trees.left < 0, -1, owners[trees.feature]),
        )
        cuts = (trees.threshold[split_on == self._width + guide] for guide in np.unique(guides))
        self._faint = np.array([_FAINT_GUIDE * each.std() if len(each) else 0 for each in cuts])
        self.expected: Floats = weight * forest.likelihood.link(self._shap.expected)

    def __call__(
        self, X: Floats, guide: Floats, usual_guide: Floats, slopes: Floats
    ) -> tuple[Floats, Floats]:
        """Return the columns' parts, and the slopes that pass the guide's part on to them."""
        X = with_guide(X, guide) if len(self._faint) else X
        likelihood = self._forest.likelihood
        rescaled = secant(likelihood.link, likelihood.mean(self._forest(X)), self._shap.expected)
        parts = self._shap(X, self._weight * slopes * rescaled)
        if not len(self._faint):
            return parts, np.zeros_like(guide)
        change = guide - usual_guide
        passed_on = parts[:, self._width :] * change / (change**2 + self._faint**2).clip(1e-300)
        return parts[:, : self._width], passed_on
