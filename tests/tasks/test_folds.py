import numpy as np
import pytest

from lsss_dask.tasks.folds import make_folds


@pytest.mark.parametrize("holdout", [0, 0.3])
@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("rows_each", [None, 2, 12])
def test_no_fold_trains_on_its_test_rows_their_subjects_or_their_future(holdout, timed, rows_each):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        n = int(rng.integers(60, 200))
        subjects = rows_each and rng.integers(n // rows_each, size=n) * 7
        times = rng.integers(30, size=n).astype(float) if timed else None
        folds = make_folds(n, seed, 5, holdout, rng.integers(3, size=n), subjects, times)
        assert len(folds) >= (1 if holdout else 3)
        tested = np.concatenate([fold.test for fold in folds])
        assert len(set(tested)) == len(tested)
        for train, test in folds:
            units = np.arange(n) if subjects is None else subjects
            assert not set(units[train]) & set(units[test])
            assert not timed or times[train].max() < times[test].min()


def test_strata_are_spread_evenly_and_a_lone_row_is_always_trained_on():
    strata = np.repeat([0, 1, 2], [50, 10, 1])
    for train, test in make_folds(61, 0, strata=strata):
        assert np.bincount(strata[test]).tolist() == [10, 2]
        assert len(train) == 49


def test_a_holdout_has_its_share_and_leaves_each_stratum_on_both_sides():
    strata = np.repeat([0, 1, 2, 3], [77, 20, 2, 1])
    for share, expected in ((0.1, [7, 2, 1, 0]), (0.9, [71, 18, 1, 0])):
        [(_, test)] = make_folds(100, 0, holdout=share, strata=strata)
        assert np.bincount(strata[test], minlength=4).tolist() == expected
