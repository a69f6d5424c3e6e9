"""Users' models in the kernel, against each library's own predictions."""

import pickle
import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xgboost
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression

from lsss_dask.models.trees import (
    CompiledTrees,
    compile_forest,
    is_compilable,
    is_plain_forest,
    read_booster,
    read_trees,
    user_models,
)
from lsss_dask.models.trees.libraries import forests
from lsss_dask.models.trees.libraries import lightgbm as lightgbm_reader


def table(n_rows=500, seed=0):
    """A code, a time that float32 cannot hold, a column with gaps and one with many zeros."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 5))
    X[:, 1] = rng.integers(40, size=n_rows)
    signal = X[:, 0] + X[:, 1] % 3 + X[:, 2] + X[:, 3] * X[:, 4]
    X[:, 2] = 1.7e9 + 100 * X[:, 2]
    X[rng.random(n_rows) < 0.2, 3] = np.nan
    X[rng.random(n_rows) < 0.5, 4] = 0
    return X, signal


def fitted(model, X, signal, n_classes=2, **options):
    classes = signal.argsort().argsort() * n_classes // len(signal)
    return model.fit(
        X, classes if hasattr(model, "predict_proba") else np.exp(signal / 3), **options
    )


def assert_agrees(compiled, model, X):
    expected = getattr(model, "predict_proba", model.predict)(X)
    tolerance = 1e-5 if type(model).__module__.startswith("xgboost") else 1e-12
    np.testing.assert_allclose(compiled.predict(X), expected, rtol=tolerance, atol=tolerance)


def light_model(kind="Classifier", **settings):
    settings = {"n_estimators": 6, "n_jobs": 1, "verbose": -1, "min_data_per_group": 5} | settings
    return getattr(lightgbm, "LGBM" + kind)(**settings)


def xgb_model(kind="Classifier", **settings):
    return getattr(xgboost, "XGB" + kind)(**{"n_estimators": 6, "n_jobs": 1} | settings)


def histogram_model(kind="Classifier", **settings):
    return getattr(ensemble, "HistGradientBoosting" + kind)(max_iter=4, **settings)


MODELS = [
    ensemble.RandomForestClassifier(4, min_samples_leaf=3),
    ensemble.RandomForestRegressor(4),
    ensemble.ExtraTreesRegressor(4),
    histogram_model(),
    histogram_model(categorical_features=[1]),
    histogram_model("Regressor", loss="poisson"),
    histogram_model("Regressor", loss="quantile", quantile=0.8),
    light_model(),
    light_model(sigmoid=0.6),
    light_model(use_missing=False),
    light_model(boosting_type="dart"),
    light_model(boosting_type="rf", subsample=0.6, subsample_freq=1),
    light_model(min_child_samples=1000),
    light_model("Regressor"),
    light_model("Regressor", objective="tweedie"),
    xgb_model(),
    xgb_model(grow_policy="lossguide", max_leaves=9),
    xgb_model(feature_types=["q", "c", "q", "q", "q"], enable_categorical=True),
    xgb_model("RFClassifier"),
    xgb_model("Regressor"),
    xgb_model("Regressor", objective="reg:gamma"),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_predictions_are_the_librarys(model):
    X, _ = table(1200, seed=1)
    X[::7, 0], X[::11, 1], X[1::11, 1], X[2::11, 1] = np.nan, np.nan, -3, 77  # all unseen
    for n_classes in (2, 5) if hasattr(model, "predict_proba") else (0,):
        compiled = pickle.loads(pickle.dumps(read_trees(fitted(model, *table(), n_classes))))
        for rows in (X, table()[0], X.astype(np.float32), np.asfortranarray(X)):
            assert_agrees(compiled, model, rows)
        alone = [compiled.predict(row[None])[0] for row in X[:9]]
        np.testing.assert_array_equal(alone, compiled.predict(X)[:9])


def test_a_boosters_leaves_weights_and_gains():
    X, signal = table()
    booster = fitted(light_model(), X, signal, 3, categorical_feature=[1]).booster_
    trees = read_booster(booster)
    leaves = CompiledTrees(trees).leaves(X)
    first_leaves = np.searchsorted(trees.leaf_tree, np.arange(trees.n_trees))
    assert len(trees.categories)
    np.testing.assert_array_equal(leaves - first_leaves, booster.predict(X, pred_leaf=True))
    np.testing.assert_array_equal(np.bincount(leaves.ravel()), trees.weight[trees.leaf_nodes])
    gains = np.bincount(trees.feature.clip(0), trees.gain, minlength=5)
    np.testing.assert_allclose(gains, booster.feature_importance("gain"), rtol=1e-5)
    assert_agrees(read_trees(booster), booster, X)


def test_values_that_lightgbm_reads_as_zero():
    X = np.tile([-1.0, 0, 1], 50)[:, None]
    model = light_model("Regressor").fit(X, X[:, 0])
    edges = [
        np.nextafter(edge, to)
        for edge in (-lightgbm_reader.TINY, lightgbm_reader.TINY)
        for to in (-1, edge, 1)
    ]
    assert_agrees(read_trees(model), model, np.array([*edges, np.nan, np.inf, -np.inf])[:, None])


def test_early_stopping():
    (X, signal), (other, noise) = table(), table(seed=1)
    held_out = {"eval_set": [(other, np.exp(noise[::-1] / 3))], "verbose": False}
    model = fitted(xgb_model("Regressor", early_stopping_rounds=3), X, signal, **held_out)
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    assert_agrees(read_trees(model), model, X)
    np.testing.assert_allclose(read_trees(booster).predict(X), booster.inplace_predict(X), 1e-5)

    booster = fitted(light_model("Regressor"), X, signal).booster_
    booster.best_iteration = 2
    assert read_trees(booster).trees.n_trees == 2
    assert_agrees(read_trees(booster), booster, X)


def frame(seed):
    X, signal = table(seed=seed)
    rows = pd.DataFrame(X, columns=list("abcde"))
    order = np.random.default_rng(seed).permutation(40)  # so that codes differ between frames
    rows["b"] = pd.Categorical([f"site {b:.0f}" for b in rows.b], [f"site {b}" for b in order])
    rows["f"] = pd.Categorical(np.where(signal > 1, 70, 5), [70, 5][:: 1 - 2 * seed])
    rows["g"] = pd.array(np.where(X[:, 4] == 0, None, signal.round()), "Int64")
    rows.loc[::9, "b"] = np.nan
    return rows, signal + np.random.default_rng(9).standard_normal(len(signal))


@pytest.mark.parametrize(
    "model", [light_model(), xgb_model(enable_categorical=True), histogram_model()], ids=type
)
def test_frames_with_categories(model):
    rows, signal = frame(0)
    compiled, other = read_trees(fitted(model, rows, signal), probe=rows), frame(1)[0]
    assert len(compiled.trees.categories)
    assert_agrees(compiled, model, other)
    other["b"] = other.b.cat.rename_categories({"site 3": "new"})
    if isinstance(model, xgboost.XGBModel):  # which refuses new categories
        assert compiled.predict(other) is None
    else:
        assert_agrees(compiled, model, other)
    assert compiled.predict(rows.assign(a="text")) is None
    assert compiled.predict(rows.iloc[:, :-1]) is None


def test_input_that_a_library_reads_in_its_own_way_is_left_to_it():
    X, signal = table()
    model = fitted(light_model(), X, signal, categorical_feature=[1])
    compiled = read_trees(model)
    assert_agrees(compiled, model, sp.csr_matrix(X))
    assert compiled.predict(X - 0.5) is None
    assert compiled.predict(np.nan_to_num(X).astype(int)) is None
    assert read_trees(fitted(xgb_model(), X, signal)).predict(sp.csr_matrix(X)) is None
    named = pd.DataFrame(X, columns=list("abcde"))
    forest = fitted(ensemble.RandomForestRegressor(2), named, signal)
    assert_agrees(read_trees(forest), forest, named)
    assert read_trees(forest).predict(named.iloc[:, ::-1]) is None


class Subclass(lightgbm.LGBMRegressor):
    pass


@pytest.mark.parametrize(
    "model",
    [
        light_model(linear_tree=True),
        light_model(zero_as_missing=True),
        light_model(pred_early_stop=True),
        light_model("Regressor", reg_sqrt=True),
        light_model("Regressor", objective=lambda y, margin: (margin - y, np.ones(len(y)))),
        Subclass(n_estimators=2, n_jobs=1, verbose=-1),
        xgb_model(booster="dart", rate_drop=0.5),
        xgb_model(booster="gblinear"),
        xgb_model(missing=0),
        xgb_model(objective="binary:hinge"),
        ensemble.GradientBoostingRegressor(n_estimators=2),
        LogisticRegression(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_what_is_not_understood_is_refused_without_the_probe(model, monkeypatch):
    monkeypatch.setattr(user_models, "_check", lambda *_: None)
    X, signal = table()
    assert read_trees(model) is None
    assert read_trees(fitted(model, np.nan_to_num(X[:, [0, 3, 4]]), signal)) is None


@pytest.mark.parametrize(
    "misread",
    [
        lambda trees: replace(trees, missing_right=~trees.missing_right),
        lambda trees: replace(trees, threshold=trees.threshold - abs(trees.threshold) * 3e-7),
        lambda trees: replace(trees, category_set=np.full_like(trees.category_set, -1)),
    ],
)
def test_the_probe_catches_a_change_of_meaning(misread, monkeypatch):
    model, read = (
        fitted(light_model(), *table(), categorical_feature=[1]),
        lightgbm_reader._read_tree,
    )
    monkeypatch.setattr(lightgbm_reader, "_read_tree", lambda *arguments: misread(read(*arguments)))
    assert read_trees(model) is None


@pytest.mark.parametrize(
    ("names", "known"), [("NODE_FIELDS", "impurity"), ("PARAMETERS", "verbose")]
)
def test_a_forest_with_anything_new_is_refused_fitted_or_not(names, known, monkeypatch):
    forest = fitted(ensemble.RandomForestClassifier(2), *table())
    monkeypatch.setattr(forests, names, getattr(forests, names).replace(f" {known}", " "))
    assert not is_compilable(forest)
    assert not is_plain_forest(ensemble.RandomForestRegressor())
    assert read_trees(forest) is None


def test_a_forest_of_votes_is_probed_too(monkeypatch):
    X, signal = table()
    forest = fitted(ensemble.RandomForestClassifier(5), pd.DataFrame(X, columns=[*"abcde"]), signal)
    assert compile_forest(forest).n_trees == 5
    read = forests.read_splits
    monkeypatch.setattr(
        "lsss_dask.models.trees.forest.read_splits",
        lambda tree: replace(read(tree), threshold=-read(tree).threshold),
    )
    assert compile_forest(forest) is None


def test_a_forest_with_categorical_splits_is_refused():
    pytest.importorskip("sklearn", "1.10")
    forest = ensemble.RandomForestClassifier(3, categorical_features=[1])
    assert not is_compilable(forest)
    fitted(forest, *table()).set_params(categorical_features=None)
    assert not is_compilable(forest)
    assert read_trees(forest) is None


@pytest.mark.slow
def test_running_trees_imports_no_library():
    compiled = read_trees(fitted(light_model(), *table()))
    script = """
import pickle, sys, numpy
pickle.load(sys.stdin.buffer).predict(numpy.zeros((3, 5), "f4"))
assert not {"sklearn", "lightgbm", "xgboost", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(compiled), check=True)
