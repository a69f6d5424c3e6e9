"""Does removing the suspects help sites that were left out?

Each fold trains a linear model and boosted trees with and without them. As in the paper, the test
is free of the faults in question: sites with a faulty region are only ever trained on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Bools, Floats
from lsss_dask.clipping.sample import ScoredSample, thinned
from lsss_dask.clipping.suspects import Suspects
from lsss_dask.data.rows import Rows
from lsss_dask.divergence.space import Sphere
from lsss_dask.learning.baselines import trial_learner
from lsss_dask.models import defaults
from lsss_dask.models.learner import Learner
from lsss_dask.settings import MANY_CLASSES
from lsss_dask.tasks.folds import Fold
from lsss_dask.tasks.metrics import Measured
from lsss_dask.validation.loop import Split, Validation

N_FOLDS = 4

_FEWEST_SUSPECTS = 5  # that a fold must train on, to say anything about them
_FEWEST_ROWS, _MOST_ROWS = 20, 8_000  # to train or test on
_SMALL_TREES = {"n_estimators": 30, "num_leaves": 16}  # a fold may train ten models


@dataclass(frozen=True)
class Trial:
    """Kinds of model, each to be trained in every fold once for each removal."""

    validation: Validation
    untested: Rows  # of the sites with a faulty region
    models: tuple[str, ...]
    removals: Sequence[Bools]  # of the references
    design_effect: float  # of near copies that no subject column ties together

    @classmethod
    def of(cls, sample: ScoredSample, suspects: Suspects, removals: Sequence[Bools]) -> "Trial":
        task, sites, seed = sample.task, sample.references.sources, sample.request.settings.seed
        assert task
        rows = sample.rows.assign(weight=sample.weights, reference=np.arange(len(sites)))
        used = thinned(sample.weights > 0, _MOST_ROWS)
        blamed = np.isin(sites, [each.site for each in suspects.blamed])
        sound = rows[used & ~blamed]
        validation = Validation.of_sites(task, sound, sound.extra["source"], seed, N_FOLDS)
        # Among near copies a cluster may be just one hard case, and leaving it out would flatter.
        testable = ~(suspects.in_clusters & suspects.errors_are_independent)[used & ~blamed]
        folds = [Fold(train, test[testable[test]]) for train, test in validation.folds]
        folds = [fold for fold in folds if min(map(len, fold)) >= _FEWEST_ROWS and np.any(removals)]
        models = ("linear", "boosting")[: 1 + (task.n_classes <= MANY_CLASSES)]
        copies = 1 if "subject" in rows.extra else suspects.dependence.design_effect
        return cls(replace(validation, folds=folds), rows[used & blamed], models, removals, copies)

    def training_rows(self, split: Split) -> Rows:
        return Rows.stack([split.train, self.untested[split.usable(self.untested)]])

    def compare(
        self, by_fold: Sequence[Floats | None], model: str, before: int, after: int
    ) -> list[Measured]:
        """Score two of the removals, on each fold whose training rows they differ in."""
        differing, first = self.removals[before] != self.removals[after], self.models.index(model)
        pairs: list[Floats | None] = []
        for (train, _), predictions in zip(self.validation.folds, by_fold, strict=False):
            trained = np.r_[
                self.validation.rows.extra["reference"][train], self.untested.extra["reference"]
            ]
            if predictions is None or differing[trained].sum() < _FEWEST_SUSPECTS:
                pairs.append(None)
            else:
                pairs.append(predictions[first * len(self.removals) + np.array([before, after])])
        return [
            replace(fold, influence=fold.influence * self.design_effect**0.5)
            for fold in self.validation.measure_each(pairs)
        ]


def predict(split: Split, sample: ScoredSample, trial: Trial) -> Floats:
    """Return predictions by (model and removal, row, output)."""
    predictions, rows = [], trial.training_rows(split)
    for model in trial.models:
        learner, takes_points = _learner(model, sample)
        train, test = rows, split.test
        if takes_points:
            train, test = _as_points(train, sample), _as_points(test, sample)
        done: dict[bytes, Floats] = {}
        for kept in (~removal[rows.extra["reference"]] for removal in trial.removals):
            if (key := kept.tobytes()) not in done:
                done[key] = learner.train(train[kept] if kept.any() else train).predict(test)
            predictions.append(done[key])
    return np.array(predictions)


def _learner(model: str, sample: ScoredSample) -> tuple[Learner, bool]:
    """Return a quick model of this kind, and whether it learns from the references' points."""
    task, schema = sample.task, sample.request.schema
    assert task
    if model == "linear":  # log loss is the metric that makes it give probabilities
        return Learner("linear model", replace(task, metric_name="log_loss").linear(), task), True
    trees = trial_learner("boosting", task, schema, sample.request.settings.seed)
    trees.model.set_params(**_SMALL_TREES)
    if defaults.default_kind(task, schema) == "boosting":
        return trees, False
    return replace(trees, fit_keywords={}), True


def _as_points(rows: Rows, sample: ScoredSample) -> Rows:
    points = sample.references.points[rows.extra["reference"]]
    return replace(rows, X=Sphere.unrolled(points.astype(np.float64)))
