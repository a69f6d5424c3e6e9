"""What validation measured, as results state and store it."""

from dataclasses import dataclass

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.tasks.metrics import Measured
from lsss_dask.tasks.task import Task

_FEWEST_TESTED, _FEWEST_RARE = 5, 3
_RANKING = ("auc", "average_precision", "balanced_accuracy")  # metrics that can be perfect
_UNSEEN = 0.6  # of one row's weight in its class: the next row could be unlike all of these
_UNSEEN_LOSSES = 4.0  # times the mean loss: what the next row could lose, though a few did not
_SHARED_TRAINING = 1.1  # folds train on each other's rows, so their errors are not independent
_LUCK = 2.0  # standard errors: in those metrics, half of a picked gain of this size is luck
_TRAINING_NOISE = 0.15  # of a gain: other training rows would give another, which influence misses


@dataclass(frozen=True)
class Estimate:
    """A metric, cross-validated on the target. Errors are standard errors."""

    metric: str
    value: float  # as it was measured
    error: float
    #: Over the target alone, when all of its rows are trained on: somewhat less than the folds
    #: measured. Positive is better, whichever way the metric runs.
    gain: float
    gain_error: float  # smaller than `error` suggests, since both are measured on the same rows

    def __getattr__(self, name: str) -> float:
        """The value also goes by its metric's name, as in `estimate.auc`."""
        if name != vars(self).get("metric"):
            raise AttributeError(name)
        return self.value


@dataclass(frozen=True)
class Estimates:
    alone: Estimate
    pooled: Estimate  # with every source row at weight 1
    chosen: Estimate

    def part_of_chosen(self, share: float) -> Estimate:
        """The estimate with only this share of the chosen gain."""
        alone, chosen = self.alone, self.chosen
        value = alone.value + share * (chosen.value - alone.value)
        error = alone.error + share * (chosen.error - alone.error)
        return Estimate(chosen.metric, value, error, share * chosen.gain, share * chosen.gain_error)


def estimates_of(
    measured: Measured, chosen: int, task: Task, tested: Rows, trained_share: float, picked: bool
) -> Estimates | None:
    """State the scores of model 0 (the target alone), 1 (pooled) and `chosen`, if rows suffice."""
    if not are_enough(task, tested) or not np.isfinite(measured.values).all():
        return None
    ranking, gains = task.metric_name in _RANKING, measured.over(0)
    gain, error = gains.values[chosen], gains.errors[chosen]
    shrinkage = trained_share  # a gain falls about as one over the target's rows
    if gain and ranking and picked:
        shrinkage /= 1 + (_LUCK * error / gain) ** 2
    # Training on fewer rows hurts the target alone most, so every gain loses the same amount.
    others = np.arange(len(gains.values)) > 0
    stated = gains.values - gain * (1 - shrinkage) * others
    unseen = unseen_error(task, tested)
    noise = np.hypot(_TRAINING_NOISE * stated, unseen * others)
    shortfalls = abs((measured.sign > 0) - measured.values)  # from a perfect score
    missed = (
        unseen if ranking else _UNSEEN_LOSSES * shortfalls / _effective_counts(task, tested).sum()
    )
    # The next period's score differs from the mean of these periods' as theirs do.
    errors = _SHARED_TRAINING * np.sqrt(measured.errors**2 + measured.spread**2 + missed**2)
    gain_errors = np.hypot(gains.errors, noise)
    columns = np.transpose([measured.values, errors, stated, gain_errors])
    return Estimates(*(Estimate(task.metric_name, *columns[i].tolist()) for i in (0, 1, chosen)))


def are_enough(task: Task, tested: Rows) -> bool:
    """Return whether these rows can support a figure."""
    counts = _effective_counts(task, tested)
    if task.n_classes:
        return bool(counts.sum() - counts.max() >= _FEWEST_RARE)
    return bool(counts.sum() >= _FEWEST_TESTED)


def rows_needed(has_classes: bool) -> str:
    """Return in words what `are_enough` asks for."""
    if has_classes:
        return f"{_FEWEST_RARE} rows or subjects outside the commonest class"
    return f"{_FEWEST_TESTED} rows or subjects"


def unseen_error(task: Task, tested: Rows) -> float:
    """Return the error of a ranking metric that the rows' influence misses.

    With no mistake in sight, influence is nil; the fewer a class's rows, the less that means.
    """
    counts, ranking = _effective_counts(task, tested), task.metric_name in _RANKING
    n_averaged = len(counts) if counts[2:].any() else 1
    return float(_UNSEEN * ranking * np.linalg.norm(1 / counts) / n_averaged)


def _effective_counts(task: Task, rows: Rows) -> Floats:
    """The effective number of rows or subjects in each class that has any, or in all."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.max()
    classes = rows.y if task.n_classes else np.zeros(len(rows), np.intp)
    units = np.unique(rows.extra.get("subject", np.arange(len(rows))), return_inverse=True)[1]
    cells, cell_of = np.unique(units * (classes.max() + 1) + classes, return_inverse=True)
    totals, owners = np.bincount(cell_of, weights), cells % (classes.max() + 1)
    sums, squares = np.bincount(owners, totals), np.bincount(owners, totals**2)
    return np.asarray(sums[sums > 0] ** 2 / squares[sums > 0])
