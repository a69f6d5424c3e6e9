"""The compiled forest against scikit-learn's own predictions."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)

from lsss_dask.models.trees import CompiledForest, batch, is_compilable, splits, tiles, votes, walk
from lsss_dask.models.trees.tables import TILE

LARGEST = np.finfo(np.float32).max


both_methods = pytest.mark.usefixtures("method")


def sample(n_rows, n_features=6, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    noisy = X[:, :3].sum(axis=1) + rng.standard_normal(n_rows)
    return X, noisy.argsort().argsort() * n_classes // n_rows


def with_holes(X, share, value=np.nan, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, value, X)


def fit(X, y, n_trees=10, kind=RandomForestClassifier, weights=None, **settings):
    return kind(n_trees, random_state=0, **settings).fit(X, y, sample_weight=weights)


def assert_agrees(forest, X):
    """Both scores match the trees' own probabilities, for random labels and sets of trees."""
    rng, n_rows, n_trees = np.random.default_rng(1), X.shape[0], len(forest.estimators_)
    codes = rng.integers(forest.n_classes_ + 1, size=n_rows, dtype=np.int32)
    sets = rng.random((7, n_trees)) < 0.4
    sets[np.arange(7), rng.integers(n_trees, size=7)] = True
    chosen = rng.integers(7, size=n_rows)
    scores, matched = CompiledForest(forest).scores(X, codes, CompiledForest.pack(sets), chosen)

    def share(predictor):
        probabilities = predictor.predict_proba(X.toarray() if sp.issparse(X) else X)
        return np.pad(probabilities, [(0, 0), (0, 1)])[np.arange(n_rows), codes]

    by_tree = np.column_stack([share(tree) for tree in forest.estimators_])
    np.testing.assert_allclose(scores, 1 - share(forest), rtol=0, atol=1e-13)
    np.testing.assert_allclose(matched, 1 - by_tree.mean(1, where=sets[chosen]), rtol=0, atol=1e-13)
    assert min(scores.min(), matched.min()) >= 0
    assert (scores[codes == forest.n_classes_] == 1).all()
    if np.isin(by_tree, [0, 1]).all():
        np.testing.assert_array_equal(scores, (n_trees - by_tree.sum(axis=1)) / n_trees)


def around_thresholds(forest, X):
    """Rows of `X` with every value moved onto a threshold, or to the float32 on either side."""
    rng, X = np.random.default_rng(2), X.astype(np.float32)
    feature = np.concatenate([tree.tree_.feature for tree in forest.estimators_])
    threshold = np.concatenate([tree.tree_.threshold for tree in forest.estimators_])
    usable = (feature >= 0) & np.isfinite(threshold)
    for column in np.unique(feature[usable]):
        at = threshold[usable & (feature == column)].astype(np.float32)
        near = [at, np.nextafter(at, -LARGEST), np.nextafter(at, LARGEST)]
        X[:, column] = rng.choice(np.concatenate(near), len(X))
    return X


@both_methods
@pytest.mark.parametrize("seed", range(25))
def test_random_forests_on_random_data(seed):
    rng = np.random.default_rng(seed)
    n_train = rng.choice([4, 40, 600])
    X, y = sample(n_train + 1200, rng.choice([1, 3, 17, 40]), rng.choice([2, 3, 9]), seed)
    X = [X, X.round(), np.exp(5 * X), X**7, 1000 + X / 1000][seed % 5]
    X = with_holes(with_holes(X, rng.choice([0, 0.7]), 0, seed), rng.choice([0, 0.2]), seed=99)
    forest = fit(
        X[:n_train],
        y[:n_train],
        n_trees=rng.integers(1, 12),
        kind=[RandomForestClassifier, ExtraTreesClassifier][rng.integers(2)],
        min_samples_leaf=rng.choice([1, 1, 4]),
        max_leaf_nodes=rng.choice([None, None, 30]),
    )
    assert_agrees(forest, sp.csr_matrix(X))
    assert_agrees(forest, np.vstack([X, around_thresholds(forest, X)]))


@both_methods
@pytest.mark.parametrize("n_trees", [1, 63, 64, 65, 300])
@pytest.mark.parametrize("min_samples_leaf", [1, 2])
def test_any_number_of_trees(n_trees, min_samples_leaf):
    X, y = sample(TILE + 50)
    assert_agrees(fit(X[:30], y[:30], n_trees, min_samples_leaf=min_samples_leaf), X)


@both_methods
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 1},
        {"max_depth": 5},
        {"ccp_alpha": 0.01},
        {"min_samples_leaf": 5, "class_weight": {0: 1, 1: 7}},
        {"min_samples_leaf": 3, "class_weight": "balanced_subsample"},
        {"min_samples_leaf": 3, "weights": np.arange(400) % 4},
        {"monotonic_cst": [1, -1, 0, 0, 0, 0]},
        {"min_samples_split": 1000},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_impure_leaves(settings):
    X, y = sample(1500)
    assert_agrees(fit(X[:400], y[:400], **settings), X)


@both_methods
def test_repeated_rows_with_both_labels():
    X, y = sample(1500)
    X[:5], y[:5] = X[5:10], 1 - y[5:10]
    assert_agrees(fit(X[:200], y[:200], 30), X)


@both_methods
@pytest.mark.parametrize("min_samples_leaf", [1, 3])
def test_many_classes(min_samples_leaf):
    X, y = sample(2000, n_classes=300)
    assert_agrees(fit(X[:900], y[:900], 4, min_samples_leaf=min_samples_leaf), X)


@both_methods
@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 0, 1]])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
def test_trees_that_are_one_leaf(labels, layout):
    X, _ = sample(100)
    forest = fit(X[:3], labels, 20)
    assert any(tree.tree_.node_count == 1 for tree in forest.estimators_)
    assert_agrees(forest, layout(X))


@both_methods
@pytest.mark.parametrize("seen_in_training", [0, 0.3])
def test_missing_values(seen_in_training):
    X, y = sample(3 * TILE)
    forest = fit(with_holes(X[:300], seen_in_training), y[:300])
    X[TILE : 2 * TILE] = with_holes(X[TILE : 2 * TILE], 0.4)  # between two tiles with none
    assert_agrees(forest, X)
    assert_agrees(forest, sp.csr_matrix(X))


@both_methods
def test_splits_between_missing_and_all_else():
    X, y = sample(400, n_features=2)[0], np.arange(400) % 2
    X[::6, 0] = np.nan
    forest = fit(X, y, 30)
    assert any(np.isinf(tree.tree_.threshold).any() for tree in forest.estimators_)
    X[0, 0], X[1, 0] = LARGEST, -LARGEST
    assert_agrees(forest, X)


@both_methods
def test_zeros_of_either_sign_at_a_threshold_of_zero():
    forest = fit([[-1], [1]] * 5, [0, 1] * 5)
    values = np.float32([0.0, -0.0, 1e-45, -1e-45])
    assert_agrees(forest, values[:, None])
    assert_agrees(forest, sp.csr_matrix((values, [0] * 4, [0, 1, 2, 3, 4, 4])))


@pytest.mark.filterwarnings("ignore:.*encountered in reduce")  # scikit-learn sums its input
def test_thresholds_that_span_all_of_float32():
    X, y = sample(600, n_features=1)
    forest = fit(X := np.tanh(X) * LARGEST, y)
    assert_agrees(forest, around_thresholds(forest, X))


def test_a_feature_with_more_thresholds_than_a_rank_can_count(monkeypatch):
    X, y = sample(6000, n_features=1)
    forest = fit(X, y, 12, ExtraTreesClassifier)
    thresholds = np.concatenate([tree.tree_.threshold for tree in forest.estimators_])
    assert len(np.unique(thresholds.astype(np.float32))) > splits.MOST_THRESHOLDS
    X = with_holes(around_thresholds(forest, X), 0.05)
    monkeypatch.setattr(walk, "STEPS_PER_VISIT", np.inf)
    assert_agrees(forest, X)
    assert_agrees(forest, sp.csr_matrix(with_holes(X, 0.2, 0, seed=5)))


@both_methods
def test_any_dtype_and_layout_shares_one_compilation():
    X, y = sample(300)
    X = 20 * abs(X)
    forest = fit(X, y, 3)
    for dtype in ["f2", "f4", "f8", ">f4", "i8", "u1", "?"]:
        assert_agrees(forest, X.astype(dtype))
    X = X.astype(np.float32)
    for view in [np.asfortranarray(X), X[::-2], np.broadcast_to(X, X.shape)]:
        assert_agrees(forest, view)
    wide_indices = sp.csr_array(X.astype(int))
    wide_indices.indices = wide_indices.indices.astype(np.int64)
    wide_indices.indptr = wide_indices.indptr.astype(np.int64)
    for matrix in [wide_indices, sp.csc_matrix(X), sp.csr_matrix(X.shape)]:
        assert_agrees(forest, matrix)
    assert len(votes.count_votes.signatures) <= 1 >= len(walk._add_shares.signatures)
    for kernel in (tiles._dense_words, tiles._sparse_words):  # sums of float64 rows share these
        assert sum("float64" not in str(types) for types in kernel.signatures) <= 1


@both_methods
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
def test_scores_do_not_depend_on_batches_threads_or_pickling(layout, monkeypatch):
    X, y = sample(5 * TILE + 7)
    X = with_holes(with_holes(X, 0.5, 0), 0.001, seed=1)
    compiled = CompiledForest(fit(X[:300], y[:300], 70, min_samples_leaf=2))
    sets, chosen = compiled.pack(np.tri(70, dtype=bool)), np.arange(len(y)) % 70
    whole = compiled.scores(layout(X), y, sets, chosen)

    copy = pickle.loads(pickle.dumps(compiled))
    parts = np.split(np.arange(len(y)), np.cumsum([0, 1, 63, TILE - 1, TILE + 1]))
    monkeypatch.setattr(batch, "BATCH_VALUES", 1)
    monkeypatch.setattr(walk, "BATCH_VALUES", 1000)
    with ThreadPoolExecutor(3) as pool:
        pieces = pool.map(lambda p: copy.scores(layout(X[p]), y[p], sets, chosen[p]), parts)
    np.testing.assert_array_equal(np.hstack(list(pieces)), whole)

    alone, no_matched = compiled.scores(layout(X), y)
    np.testing.assert_array_equal(alone, whole[0])
    assert no_matched is None


def test_arguments_that_would_read_out_of_bounds_are_refused():
    X, y = sample(20)
    compiled = CompiledForest(fit(X, y))
    with pytest.raises(ValueError, match="20 rows of 6 features"):
        compiled.scores(X[:, :5], y)
    for codes in (y - 1, y + 2):
        with pytest.raises(ValueError, match="between 0 and 2"):
            compiled.scores(X, codes)
    with pytest.raises(ValueError, match="10 trees"):
        compiled.scores(X, y, compiled.pack(np.ones((2, 65), bool)), y)


def test_only_plain_single_output_forests_are_compilable():
    class Custom(RandomForestClassifier):
        pass

    X, y = sample(20)
    assert is_compilable(fit(X, y))
    assert is_compilable(ExtraTreesClassifier())
    assert not is_compilable(Custom())
    assert not is_compilable(GradientBoostingClassifier())
    assert not is_compilable(fit(X, np.column_stack([y, y])))
