"""The target's model and its score: adapt in each fold, measure, and calibrate on the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.learning.calibration import calibrated
from lsss_dask.learning.sample import LearntSources, SourceSample
from lsss_dask.models.transfer import TargetModel, fit_alone
from lsss_dask.tasks.task import Task
from lsss_dask.tasks.thresholds import operating_points
from lsss_dask.validation.loop import Split, Validation


@dataclass(frozen=True)
class Adapting:
    """How a job turns target rows into a model."""

    task: Task
    categorical: tuple[int, ...]
    seed: int
    #: (sample, name) -> its source model, for folds that may not see all of the sample
    learn: Callable[[SourceSample, str], LearntSources] | None = None

    def model(self, target: Rows, learnt: LearntSources) -> TargetModel:
        if learnt.model:
            return learnt.adapted(target, self.seed).model
        return fit_alone(target, self.task.likelihood, self.categorical, self.seed).model

    def __call__(self, split: Split, learnt: LearntSources, sample: SourceSample | None) -> Floats:
        """Return a fold's predictions, stacked with what the metric is to score.

        Their source model saw no tested subject, and nothing of the tested period.
        """
        if self.learn and sample and not (usable := split.usable(sample.rows)).all():
            learnt = self.learn(sample.only(usable), f"fold.{split.number}")
        model = self.model(split.train, learnt)
        predictions = model.predict(split.test.X)
        return np.array([predictions, to_score(self.task, model, predictions)])


def to_score(task: Task, model: TargetModel, predictions: Floats) -> Floats:
    """Return the predictions, or the model's decisions if the metric scores those."""
    if task.metric_name == "balanced_accuracy":
        return np.asarray(np.eye(task.n_classes)[model.decide(predictions)])
    return predictions


def calibrated_on_folds(
    model: TargetModel, validation: Validation, ours: Sequence[Floats]
) -> TargetModel:
    return calibrated(model, validation, np.hstack(ours)[0]) if ours else model


def scores(
    validation: Validation, baselines: Sequence[Floats], ours: Sequence[Floats]
) -> dict[str, Any]:
    """Return the fields of `ModelSummary` that the folds' predictions give."""
    found: dict[str, Any] = {"estimates": None, "lead": None, "n_validated": 0}
    if not validation.folds:
        return found
    measured = validation.measure([np.r_[a, b[1:]] for a, b in zip(baselines, ours, strict=True)])
    if not (estimates := validation.estimates(measured, 2)):
        return found
    tested, leads = validation.tested, measured.over(1)
    if validation.task.n_classes == 2:
        found["thresholds"] = operating_points(np.hstack(ours)[0, :, 1], tested.y, tested.weights)
    lead = float(leads.values[2]), float(leads.errors[2])
    return found | {"estimates": estimates, "lead": lead, "n_validated": len(tested)}
