"""Compiled trees against a walk of one row at a time, written from the definition of `Trees`."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.ensemble import RandomForestRegressor

from lsss_dask.models.trees import CompiledTrees, Trees, batch, read_decision_trees, walk
from lsss_dask.models.trees.ensemble import before_rounding
from lsss_dask.models.trees.tables import TILE

both_methods = pytest.mark.usefixtures("method")

N_FEATURES = 5
EDGES = np.array([-np.inf, -1e300, -1, -0.5, 0, 1e-320, 1e-46, 1, 2, 2.5, 6, 7, 1e39, np.inf])


def some_values(rng, size):
    """Awkward numbers and their neighbours, among ones that only float64 tells apart."""
    edges = rng.choice(EDGES, size)
    near = np.nextafter(edges, rng.choice([-np.inf, np.inf], size))
    kinds = [edges, near, rng.uniform(-2, 9, size), 3 + rng.integers(50, size=size) * 1e-12]
    return np.choose(rng.integers(4, size=size), kinds)


def random_tree(rng, n_leaves, n_outputs):
    left, right = np.full((2, 2 * n_leaves - 1), -1)
    newest_first = rng.choice([0, 0.5, 1])  # from bushy trees to chains
    for child in range(1, len(left), 2):
        leaves = np.flatnonzero(left[:child] < 0)
        parent = leaves[-1] if rng.random() < newest_first else rng.choice(leaves)
        left[parent], right[parent] = rng.permutation([child, child + 1])
    n_nodes, n_sets = len(left), rng.choice([0, 3])
    return Trees(
        n_features=N_FEATURES,
        roots=np.array([0]),
        left=left,
        right=right,
        feature=np.where(left < 0, -1, rng.integers(N_FEATURES, size=n_nodes)),
        threshold=some_values(rng, n_nodes),
        missing_right=rng.random(n_nodes) < 0.5,
        category_set=np.where(left < 0, -1, rng.integers(-4, n_sets, size=n_nodes).clip(-1)),
        categories=rng.random((n_sets, rng.choice([0, 1, 7]))) < 0.5,
        weight=np.ones(n_nodes),
        gain=np.zeros(n_nodes),
        values=rng.standard_normal((n_leaves, n_outputs)) * (rng.random(n_outputs) < 0.6),
    )


def random_case(seed, n_trees, n_rows, sizes=(1, 2, 4, 7, 8, 33), n_outputs=2):
    rng = np.random.default_rng(seed)
    parts = [random_tree(rng, rng.choice(sizes), n_outputs) for _ in range(n_trees)]
    X = some_values(rng, (n_rows, N_FEATURES))
    X[rng.random(X.shape) < 0.1] = np.nan
    return parts, X


def leaf_of(tree, row):
    node = 0
    while tree.left[node] >= 0:
        value = float(row[tree.feature[node]])
        if np.isnan(value):
            goes_right = tree.missing_right[node]
        elif tree.category_set[node] >= 0:
            codes = np.flatnonzero(tree.categories[tree.category_set[node]]).tolist()
            goes_right = np.trunc(value) not in codes
        else:
            goes_right = value > tree.threshold[node]
        node = tree.right[node] if goes_right else tree.left[node]
    return np.count_nonzero(tree.left[:node] < 0)


@both_methods
@pytest.mark.parametrize("seed", range(8))
def test_random_trees_on_awkward_values(seed):
    n_trees, sizes = [(1, [1]), (3, [300]), (30, [1, 2, 4, 7, 8, 33]), (70, [1, 3])][seed % 4]
    parts, X = random_case(seed, n_trees, 61, sizes, n_outputs=1 + seed)
    trees, rng = Trees.join(parts), np.random.default_rng(seed)
    compiled, first_leaves = CompiledTrees(trees), np.cumsum([0, *(p.n_leaves for p in parts[:-1])])
    sets = (rng.random((9 * seed + 1, n_trees)) < 0.4) | (np.arange(n_trees) == seed % n_trees)
    chosen = rng.integers(len(sets), size=len(X))
    with np.errstate(over="ignore"):
        single = X.astype(np.float32)
    for rows in (X, single):
        leaves = np.array([[leaf_of(part, row) for part in parts] for row in rows]) + first_leaves
        values = trees.values[leaves]
        in_order = values.cumsum(axis=1)[:, -1]
        subset = (values * sets[chosen, :, None]).cumsum(axis=1)[:, -1]
        for layout in (np.asarray, np.asfortranarray, sp.csr_matrix):
            np.testing.assert_array_equal(compiled.leaves(layout(rows)), leaves)
            np.testing.assert_array_equal(compiled.sums(layout(rows)), in_order)
        by_few = [compiled.sums(rows[first : first + 7]) for first in range(0, len(rows), 7)]
        np.testing.assert_array_equal(np.concatenate(by_few), in_order)
        whole, part = compiled.means(rows, compiled.pack(sets), chosen)
        np.testing.assert_array_equal(whole, in_order / n_trees)
        np.testing.assert_array_equal(part, subset / sets[chosen].sum(axis=1, keepdims=True))


@both_methods
def test_results_do_not_depend_on_batches_layout_threads_or_pickling(monkeypatch):
    parts, X = random_case(0, 40, 3 * TILE + 7)
    compiled, chosen = CompiledTrees(Trees.join(parts)), np.arange(len(X)) % 40
    sets = compiled.pack(np.tri(40, dtype=bool))
    whole = compiled.means(X, sets, chosen)
    np.testing.assert_array_equal(compiled.sums(X[::-2]), compiled.sums(X)[::-2])

    copy, columns = pickle.loads(pickle.dumps(compiled)), np.asfortranarray(X)
    monkeypatch.setattr(batch, "BATCH_VALUES", 1000)
    monkeypatch.setattr(walk, "BATCH_VALUES", 1000)
    runs = [slice(0, 0), slice(0, 1), slice(1, 64), slice(64, TILE), slice(TILE, None)]
    with ThreadPoolExecutor(3) as pool:
        pieces = pool.map(lambda run: copy.means(columns[run], sets, chosen[run]), runs)
    np.testing.assert_array_equal(np.concatenate(list(pieces), axis=1), whole)
    np.testing.assert_array_equal(copy.leaves(columns), compiled.leaves(X))


@both_methods
def test_out_of_bag_means_are_scikit_learns():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((200, 4)), rng.standard_normal(200)
    forest = RandomForestRegressor(70, oob_score=True, random_state=0).fit(X, y)
    sets = np.column_stack([~np.isin(np.arange(200), bag) for bag in forest.estimators_samples_])
    compiled = CompiledTrees(read_decision_trees(forest.estimators_))
    whole, part = compiled.means(X, compiled.pack(sets), np.arange(200))
    np.testing.assert_allclose(whole[:, 0], forest.predict(X), atol=1e-14)
    np.testing.assert_allclose(part[:, 0], forest.oob_prediction_, atol=1e-14)


@pytest.mark.parametrize("n_features", [1, 15, 16, 17, 50])
def test_rows_of_any_width_and_stride_are_read_alike(n_features):
    rng = np.random.default_rng(n_features)
    wider = rng.standard_normal((TILE + 21, 2 * n_features), np.float32)
    X = wider[:, n_features:]
    forest = RandomForestRegressor(3, max_features=1, random_state=0).fit(X, rng.random(len(X)))
    compiled = CompiledTrees(read_decision_trees(forest.estimators_))
    for rows in (X, X.copy(), X.astype(np.float64), np.asfortranarray(X), wider[:, ::2], X[::3]):
        np.testing.assert_allclose(compiled.sums(rows)[:, 0] / 3, forest.predict(rows))


def test_tables_side_by_side_give_what_each_gives_alone():
    parts, X = random_case(1, 5, 50)
    trees = Trees.join(parts)
    ones = np.ones(trees.n_leaves)
    both = CompiledTrees(trees.with_values(trees.values, ones, 0 * ones, 0 * ones)).sums(X)
    np.testing.assert_array_equal(both[:, :2], CompiledTrees(trees).sums(X))
    np.testing.assert_array_equal(both[:, 2:], [[5, 0, 0]] * 50)
    np.testing.assert_array_equal(np.bincount(trees.leaf_tree), [p.n_leaves for p in parts])


def test_a_threshold_for_rounded_values_splits_them_alike_before_rounding():
    rng = np.random.default_rng(0)
    thresholds = np.append(
        rng.standard_normal(300) * 10.0 ** rng.integers(-46, 38, 300), [0, 1, -1]
    )
    moved = before_rounding(thresholds)
    assert (moved.astype(np.float32) <= thresholds).all()
    assert (np.nextafter(moved, np.inf).astype(np.float32) > thresholds).all()


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("left", lambda left: np.where(left > 0, 0, -1)),
        ("right", lambda right: right + 1),
        ("right", lambda right: right[1:]),
        ("feature", lambda feature: feature + N_FEATURES),
        ("category_set", lambda sets: sets + 99),
        ("threshold", lambda threshold: threshold * np.nan),
        ("roots", lambda roots: roots[::-1]),
        ("values", lambda values: values[1:]),
    ],
)
def test_arrays_that_are_not_trees_are_refused(name, spoil):
    trees = Trees.join(random_case(0, 3, 0, sizes=[8])[0])
    with pytest.raises(ValueError, match="do not describe"):
        CompiledTrees(replace(trees, **{name: spoil(getattr(trees, name))}))


def test_arguments_that_would_read_out_of_bounds_are_refused():
    parts, X = random_case(0, 3, 4)
    compiled = CompiledTrees(Trees.join(parts))
    with pytest.raises(ValueError, match="5 features"):
        compiled.sums(X[:, 1:])
    with pytest.raises(ValueError, match="3 trees"):
        compiled.means(X, compiled.pack(np.ones((1, 65), bool)), np.zeros(4, int))
    with pytest.raises(ValueError, match="each of 4 rows"):
        compiled.means(X, compiled.pack(np.ones((1, 3), bool)), np.zeros(3, int))
