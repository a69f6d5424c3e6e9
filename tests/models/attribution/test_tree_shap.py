from itertools import combinations
from math import comb

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from lsss_dask.models.attribution.tree_shap import TreeShap
from lsss_dask.models.trees import read_booster, read_decision_trees

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 5)).astype(np.float32)
Y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + RANDOM.normal(size=300) / 2, [-0.5, 0.5])


@pytest.fixture(scope="module")
def forest():
    return ExtraTreesClassifier(3, min_samples_leaf=4, random_state=0).fit(X, Y)


def value_given(tree, row, present, node=0):
    """The definition: an absent feature follows both sides of a split, by their weights."""
    left, right = tree.children_left[node], tree.children_right[node]
    if left < 0:
        return tree.value[node, 0]
    if tree.feature[node] in present:
        side = left if row[tree.feature[node]] <= tree.threshold[node] else right
        return value_given(tree, row, present, side)
    weights = tree.weighted_n_node_samples
    sides = (weights[side] * value_given(tree, row, present, side) for side in (left, right))
    return sum(sides) / weights[node]


@pytest.mark.parametrize("owners", [[0, 1, 2, 3, 4], [0, 1, 0, 2, 1]])
def test_against_enumeration_of_every_set_of_columns(forest, owners):
    n, slopes = max(owners) + 1, np.array([[1.0, -2.0, 0.5]] * 3)
    explainer = TreeShap(read_decision_trees(forest.estimators_), np.array(owners))

    def worth(row, columns):
        present = [feature for feature, owner in enumerate(owners) if owner in columns]
        return sum(value_given(each.tree_, row, present) for each in forest.estimators_) @ slopes[0]

    def shapley(row, column):
        others = [each for each in range(n) if each != column]
        return sum(
            (worth(row, {*some, column}) - worth(row, some)) / n / comb(n - 1, size)
            for size in range(n)
            for some in combinations(others, size)
        )

    expected = [[shapley(row, column) for column in range(n)] for row in X[:3]]
    np.testing.assert_allclose(explainer(X[:3], slopes), expected, atol=1e-12)
    assert explainer.expected @ slopes[0] == pytest.approx(worth(X[0], ()))


def test_against_the_shap_package(forest):
    expected = pytest.importorskip("shap").TreeExplainer(forest).shap_values(X)[:, :, 2]
    explainer = TreeShap(read_decision_trees(forest.estimators_), np.arange(5))
    np.testing.assert_allclose(explainer(X, np.tile([0, 0, 1 / 3], (300, 1))), expected, atol=1e-9)


def test_against_lightgbm_with_categories_and_missing_values_in_any_batch():
    rows = np.c_[np.floor(2 * X[:, 0]) % 6, X[:, 1:]]
    rows[::7, :2] = np.nan
    settings = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "min_data_in_leaf": 5}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, Y, categorical_feature=[0]), 15)
    rows[1, 0] = 17  # a new category
    explainer, ones = TreeShap(read_booster(booster), np.arange(5)), np.ones((300, 1))
    found, expected = explainer(rows, ones), booster.predict(rows, pred_contrib=True, num_threads=1)
    np.testing.assert_allclose(found, expected[:, :-1], atol=1e-12)
    np.testing.assert_array_equal(explainer(rows[201:202], ones[:1]), found[201:202])


def test_trees_without_splits_have_no_parts():
    stumps = ExtraTreesClassifier(2, min_samples_leaf=300).fit(X, Y)
    explainer = TreeShap(read_decision_trees(stumps.estimators_), np.arange(5))
    assert not explainer(X[:2], np.ones((2, 3))).any()
    np.testing.assert_allclose(explainer.expected, 2 * np.bincount(Y) / 300)
