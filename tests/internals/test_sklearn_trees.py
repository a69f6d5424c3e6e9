"""These fail when scikit-learn changes the private parts of its tree models."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from lsss_dask.internals import sklearn_trees

X, Y = np.repeat([[3.0], [5], [9]], 30, axis=0), np.repeat([0.0, 6, 0], 30)


def test_a_decision_trees_records():
    tree = DecisionTreeRegressor().fit(X, Y)
    nodes = sklearn_trees.node_records(tree)
    assert sorted(nodes["threshold"][nodes["left_child"] >= 0]) == [4, 7]
    assert not sklearn_trees.encodes_input(tree)


def test_histogram_boostings_parts():
    model = HistGradientBoostingRegressor(max_iter=1, max_leaf_nodes=2, categorical_features=[0])
    [(nodes, bitsets)] = sklearn_trees.boosted_trees(model.fit(X, Y))
    assert nodes["is_leaf"].tolist() == [0, 1, 1]
    assert bitsets[0, 0] & 0b111 in (0b010, 0b101)
    assert sklearn_trees.boosting_baseline(model).tolist() == [2]
    assert sklearn_trees.boosting_categories(model)[0].tolist() == [3, 5, 9]
    assert sklearn_trees.encodes_input(model)
