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
        (RNG.negative_binomial(1, 0.15, 2000), "regression"),
        (RNG.poisson(6, 300), "regression"),
        (RNG.negative_binomial(1, 0.2, 400) * (RNG.random(400) < 0.5), "regression"),
        (RNG.integers(18, 80, 900), "regression"),
        (RNG.choice(41, 2000, p=RNG.dirichlet(np.ones(41))), "classification"),
        (RNG.integers(1, 27, 500), "classification"),
        ([1.0, 0.0, 7.0], "classification"),
        (np.arange(5000) % 1000, "classification"),
        (np.repeat(range(6), [1450, 560, 140, 35, 8, 2]), "regression"),
        (np.repeat(range(7), [30, 216, 2138, 2836, 1079, 193, 5]), "classification"),
        (np.repeat(range(5), [164, 55, 36, 35, 13]), "classification"),
        (RNG.choice(RNG.integers(10**5, size=30), 400), "classification"),
        (["1.5", "x", "x"], "classification"),
    ],
)
def test_the_labels_say_which_task(y, kind):
    assert task_of(np.array(y), "it").kind == kind


def test_the_sources_settle_what_a_small_target_cannot():
    visits = dict(enumerate((5000 * 0.8 ** np.arange(35)).astype(int).tolist()))
    assert task_of(np.array([0, 0, 1, 3]), "it", sources=visits).kind == "regression"
    assert task_of(np.array([3]), "it", sources={1.5: 1, 2.5: 1}).spread == 0.5
    assert task_of(np.array([0]), "it", sources={0: 900, 1: 100}).classes == (0, 1)
    assert task_of(np.zeros(200), "it", sources={0: 900, 1: 100}).classes == (0, 1)


def test_a_class_stays_if_the_target_lacks_it_by_chance():
    sources = {"fine": 3000, "minor": 1500, "critical": 100, "elsewhere": 2000, "fnie": 2}
    task = task_of(np.array(["fine", "minor"] * 30), "it", sources=sources)
    assert task.classes == ("critical", "fine", "minor")


def test_a_word_is_not_added_to_numbered_classes():
    sources = {0: 3000, 1: 1500, 2: 100, "pending": 100}
    assert task_of(np.arange(60) % 2, "it", sources=sources).classes == (0, 1, 2)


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
