import numpy as np
import pytest
from sklearn.linear_model import Ridge

from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.tasks.inference import task_of

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        ([0.5, 1, 1, 2], "regression"),
        (RNG.integers(100_000, 900_000, 20), "regression"),
        (RNG.lognormal(5, 0.5, 600).round() * 1000, "regression"),
        (np.arange(5000) // 4, "regression"),
        ([1.0, 0.0, 7.0], "classification"),
        (np.arange(5000) % 1000, "classification"),
        (RNG.choice(RNG.integers(10**5, size=30), 400), "classification"),
        (["1.5", "x", "x"], "classification"),
    ],
)
def test_the_labels_say_which_task(y, kind):
    assert task_of(np.array(y), "it").kind == kind


def test_the_user_overrides_the_labels_by_name_metric_or_model():
    ratings = np.arange(50) % 5
    for given in ({"kind": "regression"}, {"metric": "mae"}, {"models": [None, Ridge()]}):
        assert task_of(ratings, "it", **given).kind == "regression"


@pytest.mark.parametrize(
    ("y", "given", "message"),
    [
        (["a", "b"], {"kind": "regression"}, "must be numbers"),
        ([0.5, np.nan], {}, "missing"),
        ([0.5, 0.5], {}, "nothing to learn"),
        ([0, 1], {"kind": "regression", "metric": "auc"}, "r2, mae"),
    ],
)
def test_labels_that_pose_no_task_are_refused(y, given, message):
    with pytest.raises(InputError, match=message):
        task_of(np.array(y), "it", **given)


def test_strata_of_numbers_are_equal_shares_with_names_of_their_own():
    y = 1e6 + np.arange(200) / 2
    task = task_of(y, "it")
    assert (
        np.bincount(task.encoded(Rows(y[:, None], y), "it").extra["stratum"]).tolist() == [40] * 5
    )
    assert len(set(task.strata)) == 5
