"""The mergeable summaries, against scikit-learn and against the errors of all the rows."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from lsss_dask.data.rows import Rows
from lsss_dask.evaluation import sample
from lsss_dask.evaluation.periods import periods_of
from lsss_dask.evaluation.totals import Totals
from lsss_dask.tasks.metrics import METRICS

N_ROWS = 20_000
WEIGHTS = np.random.default_rng(0).integers(4, size=N_ROWS) / 2


def labelled(n_classes):
    rng = np.random.default_rng(1)
    if not n_classes:
        predictions = 1e9 + rng.normal(size=(N_ROWS, 1))
        return predictions, predictions[:, 0] + rng.normal(size=N_ROWS)
    margins = rng.normal(size=(N_ROWS, n_classes)) - np.arange(n_classes)
    return softmax(margins, axis=1), (margins + rng.gumbel(size=margins.shape)).argmax(axis=1)


@pytest.mark.parametrize(
    ("metric", "n_classes", "oracle"),
    [
        ("auc", 2, lambda y, p, **w: metrics.roc_auc_score(y, p[:, 1], **w)),
        ("auc", 4, lambda y, p, **w: metrics.roc_auc_score(y, p, multi_class="ovr", **w)),
        (
            "average_precision",
            2,
            lambda y, p, **w: metrics.average_precision_score(y, p[:, 1], **w),
        ),
        ("average_precision", 3, metrics.average_precision_score),
        ("log_loss", 3, metrics.log_loss),
        (
            "balanced_accuracy",
            3,
            lambda y, p, **w: metrics.balanced_accuracy_score(y, p.argmax(1), **w),
        ),
        ("r2", 0, metrics.r2_score),
        ("mae", 0, metrics.mean_absolute_error),
    ],
)
def test_merged_totals_agree_with_scikit_learn(metric, n_classes, oracle):
    predictions, y = labelled(n_classes)
    pieces = np.split(np.argsort(y, kind="stable"), [1, 50, 9000])  # some have one class
    totals = reduce(add, (Totals.of(metric, predictions[i], y[i], WEIGHTS[i]) for i in pieces))
    expected = oracle(y, predictions, sample_weight=WEIGHTS)
    assert totals.value(metric) == pytest.approx(
        expected, abs=2e-4 if "precision" in metric else 2e-6
    )


@pytest.mark.parametrize("rows_a_subject", [1, 10])
def test_a_sample_gives_the_error_of_all_the_rows(monkeypatch, rows_a_subject):
    monkeypatch.setattr(sample, "_ROWS", N_ROWS // 5)
    predictions, y = (np.repeat(each, rows_a_subject, 0)[:N_ROWS] for each in labelled(2))
    subjects = np.arange(N_ROWS) // rows_a_subject
    rows, chances = sample.drawn(0, y, N_ROWS, 2)
    assert np.bincount(y[rows], 1 / chances) == pytest.approx(np.bincount(y), rel=0.06)
    extra = {"chance": chances, "weight": 1 / chances, "subject": subjects[rows]}
    whole = METRICS["auc"].measure(predictions[None], y, None, subjects).errors[0]
    found = sample.error_of_whole(METRICS["auc"], Rows(predictions[rows], y[rows], extra))
    assert found == pytest.approx(whole, rel=0.1)


@pytest.mark.parametrize(
    ("start", "step", "expected"),
    [
        (1704067200, 86_400 / 20, ["2024-01", "2024-02", "2024-03", "2024-04"]),
        (1704067200, 86_400 / 100, ["2024-01-01", "2024-01-08", "2024-01-15"]),
        (1704067200, 5, ["2024-01-01 00:00", "2024-01-01 01:00", "2024-01-01 02:00"]),
        (0, 0.0025, ["0", "0.5", "1", "1.5", "2", "2.5", "3", "3.5", "4", "4.5"]),
    ],
)
def test_periods_are_round(start, step, expected):
    names, places = periods_of(start + step * np.arange(2000.0))
    assert names == expected
    assert (np.diff(places) >= 0).all()
