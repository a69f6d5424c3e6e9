"""Which candidate to take, from their predictions for held-out target rows.

With a dozen rows of a class, the candidate that validates best is often a poor one. The model of
the target has also learnt from the sources, and how far they differ. So its held-out predictions
stand in for part of each label, and the labels themselves take over as they grow in number.
"""

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, MIDDLE, POOLED
from lsss_dask.tasks.metrics import Measured
from lsss_dask.tasks.task import Task

_PRIOR_ROWS = 150  # at this effective sample size, the labels count as much as the model
_LIKELIEST_CLASSES = 3  # kept for each row; the others' small probabilities are left out
_CLEAR, _LEAD = 2.0, 0.4  # standard errors


def choose(measured: Measured, smoothed: Floats, unseen: float, alike: bool, trees: bool) -> int:
    """Return the candidate with the best `smoothed` score, of those that do not clearly harm.

    The target alone is ruled out if another clearly gains: the model that smooths may be poor.
    `unseen` is the error that a rare class adds. Pooling ignores what the model knows, so it is
    only for sources that are `alike`. It takes a lead to displace the usual best. That is higher
    for `trees`, which gain so much from more rows that even the target alone needs a lead.
    """
    gains, usual = measured.over(ALONE), FULL if alike else MIDDLE if trees else LOW
    clear = _CLEAR * np.hypot(gains.errors, unseen)
    eligible = gains.values >= -clear
    eligible[POOLED] &= alike
    eligible[ALONE] = not (gains.values > clear)[eligible].any()
    leads = _LEAD * measured.over(usual).errors
    leads[ALONE] *= trees
    scores = measured.sign * smoothed - leads
    return int(np.argmax(np.where(eligible, scores, -np.inf)))


def smoothed_scores(task: Task, predictions: Floats, tested: Rows, soft_labels: Floats) -> Floats:
    """Return each candidate's metric on a mixture of the labels and a model's `soft_labels`."""
    n_effective = (
        len(np.unique(tested.extra["subject"])) if "subject" in tested.extra else len(tested)
    )
    labels: Floats | Ints
    if task.kind == "regression":
        labels, probabilities = soft_labels, np.ones_like(soft_labels)
    else:
        n_effective *= 1 - np.bincount(tested.y).max() / len(tested)
        likeliest = np.argsort(-soft_labels, axis=1)[:, :_LIKELIEST_CLASSES]
        labels, probabilities = likeliest, np.take_along_axis(soft_labels, likeliest, axis=1)
    y = np.c_[tested.y, labels].ravel()
    weights = np.c_[np.full(len(tested), n_effective), _PRIOR_ROWS * probabilities]
    weights = (weights * tested.weights_or_ones()[:, None]).ravel()
    repeated = (np.repeat(each, labels.shape[1] + 1, axis=0)[None] for each in predictions)
    return np.array([task.metric.measure(each, y, weights).values[0] for each in repeated])
