import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import lsss_dask
from lsss_dask.settings import RULES
from toys import assert_same_selection, store


def measurements(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, 40 + 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=n_rows)


TARGET, SOURCE = measurements(100, 0), measurements(800, 1)


def nonconformity(predicted, y, target=TARGET):
    return abs(y - predicted) / (abs(y - predicted) + target[1].std())


def test_scores_are_the_forests_residuals_and_the_targets_are_out_of_bag():
    forest = RandomForestRegressor(60, oob_score=True, random_state=0)
    result = lsss_dask.select(TARGET, SOURCE, "peak", scorer=forest)
    forest.fit(*TARGET)
    assert (result.task, result.scorer) == ("regression", "RandomForestRegressor, out-of-bag")
    np.testing.assert_allclose(
        result.scores, nonconformity(forest.predict(SOURCE[0]), SOURCE[1]), atol=1e-6
    )
    np.testing.assert_allclose(
        result.target_scores, nonconformity(forest.oob_prediction_, TARGET[1]), atol=1e-6
    )


def test_any_regressor_can_be_the_scorer():
    target = TARGET[0][:20], TARGET[1][:20]
    result = lsss_dask.select(target, SOURCE, "peak", scorer=Ridge(), folds=20)
    unseen = cross_val_predict(Ridge(), *target, cv=LeaveOneOut())
    np.testing.assert_allclose(result.target_scores, nonconformity(unseen, target[1], target))


def test_the_rank_sum_test_is_that_of_the_residuals():
    model = Ridge().fit(*measurements(50, 2))
    result = lsss_dask.select(
        TARGET, SOURCE, "peak", method="ranksum", scorer=FrozenEstimator(model)
    )
    residuals = (abs(y - model.predict(X)) for X, y in (SOURCE, TARGET))
    assert result.p_value == pytest.approx(
        stats.mannwhitneyu(*residuals, alternative="greater").pvalue
    )


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_prefers_sound_rows_and_is_stored_whole(rule, tmp_path):
    spoiled = np.arange(800) % 4 == 0
    source = SOURCE[0], SOURCE[1] + 25 * spoiled
    result = lsss_dask.select(TARGET, source, rule, epsilon=0.05 * (rule != "lsss"))
    assert result.n_selected == result.mask.sum() > 0
    assert np.average(spoiled, weights=result.weights) < 0.02
    assert result.p_value < 0.01
    path = store(tmp_path / "in", *source, chunk_rows=130)
    lsss_dask.select(TARGET, path, rule, result.epsilon, out=tmp_path / "out")
    assert_same_selection(lsss_dask.open_result(tmp_path / "out"), result)


def test_a_table_of_prices_is_regression_unless_the_user_says_otherwise(tmp_path):
    for name, (X, y) in (("t.csv", TARGET), ("s.csv", SOURCE)):
        table = pd.DataFrame(X).add_prefix("x").assign(price=(y * 100).round(), grade=y // 4)
        table.to_csv(tmp_path / name, index=False)
    given = (tmp_path / "t.csv", tmp_path / "s.csv", "half")
    assert lsss_dask.select(*given, label="price").task == "regression"
    assert lsss_dask.select(*given, label="grade").task == "classification"
    assert lsss_dask.select(*given, label="grade", task="regression").task == "regression"


def test_an_offset_in_the_label_changes_no_score():
    X = np.random.default_rng(0).normal(size=(400, 3))

    def scores(offset):
        y = X[:, 0] + offset
        return lsss_dask.select((X[:100], y[:100]), (X[100:], y[100:]), "half").scores

    assert np.abs(scores(1.7e9) - scores(0)).mean() < 0.02


@pytest.mark.parametrize(("level", "factor"), [(0, 12), (-40, 12), (-40, 1000)])
def test_a_source_with_labels_in_another_unit_does_not_cost_the_sound_ones(level, factor):
    target, *sources, (X, y) = (
        (X, y + level) for X, y in map(measurements, [40, 300, 300, 300], range(4))
    )
    *sound, odd = lsss_dask.select(target, [*sources, (X, factor * y)])
    assert odd.n_selected == 0
    assert all(each.n_selected > 250 for each in sound)


@pytest.mark.parametrize("n_odd", [16, 160])
def test_some_rows_in_another_unit_do_not_cost_the_others(n_odd):
    (X, y), odd = SOURCE, np.arange(800) < n_odd
    result = lsss_dask.select(measurements(50, 0), (X, np.where(odd, 100 * y, y)))
    assert not result.mask[odd].any()
    assert result.mask[~odd].mean() > 0.9
    assert ("Left out 160 source rows" in result.verdict) == (n_odd == 160)
