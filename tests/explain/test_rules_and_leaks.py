import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.rules import rules
from lsss_dask.explain.terms import Terms

RNG = np.random.default_rng(0)
N = 2000
X = np.column_stack([RNG.integers(18, 90, N), RNG.random(N), RNG.integers(3, size=N)])
Y = (X[:, 1] + RNG.normal(size=N) / 3 > 0.5).astype(int)
CHANCE = RNG.random(N)
SCHEMA = Schema(3, feature_names=("age", "score", "ward"), categories={2: ("A", "B", "C")})
TERMS = Terms(SCHEMA, (0, 1), "ill")


def test_a_rule_has_the_exact_edge_and_counts_for_the_whole_source():
    dropped = (X[:, 0] > 61) & (X[:, 2] == 1)
    [rule] = rules(Rows(X, Y), dropped, TERMS)
    assert set(rule.condition.split(" and ")) == {"'age' is above 61", "'ward' is 'B'"}
    assert rule.n_dropped == rule.n_rows == dropped.sum()
    [scaled] = rules(Rows(X, Y), dropped, TERMS, scale=1000, fate="clipped")
    assert f"about {1000 * dropped.sum():,} rows were clipped" in scaled.sentence


def test_rules_count_no_row_twice():
    dropped = (X[:, 0] <= 30) | (X[:, 1] > 0.8)
    found = rules(Rows(X, Y), dropped, TERMS)
    assert {rule.columns for rule in found} == {("age",), ("score",)}
    assert sum(rule.n_dropped for rule in found) == pytest.approx(dropped.sum(), rel=0.02)


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.95, 1])
def test_rows_dropped_at_random_have_no_rule(share):
    assert not rules(Rows(X, Y), share > CHANCE, TERMS)


def leaking(column, y, classes):
    terms = Terms(Schema(4), classes)
    return [leak.column for leak in leaks([Rows(np.column_stack([X, column]), y)], terms)]


@pytest.mark.parametrize(
    "column",
    [
        Y * (1 + np.arange(N) % 9),
        np.where(Y, np.nan, CHANCE),
        Y + 2 * (np.arange(N) % 5),  # in no order
        np.where(CHANCE < 0.02, 1 - Y, Y),
    ],
)
def test_leaks_of_a_class(column):
    assert leaking(column, Y, (0, 1)) == ["column_4"]


@pytest.mark.parametrize("shape", [np.exp, np.negative, lambda y: (y * 3).round() % 2 * 9 + y])
def test_leaks_of_a_number(shape):
    y = X[:, 1] + CHANCE
    assert leaking(shape(y), y, None) == ["column_4"]


def test_a_leak_in_a_wide_sparse_matrix():
    wide = sp.random(N, 500, 0.01, "lil", rng=0)
    wide[:, 77] = Y[:, None]
    [leak] = leaks([Rows(wide.tocsr(), Y)], Terms(Schema(500, sparse=True), (0, 1)))
    assert leak.column == "column_78"


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_an_easy_problem_is_no_leak(load):
    rows = Rows(*load(return_X_y=True))
    terms = Terms(Schema(rows.X.shape[1]), (0, 1, 2))
    assert not leaks([rows, *(rows[start::5] for start in range(5))], terms)


def test_neither_sorted_rows_nor_subjects_make_a_leak():
    assert not leaking(np.zeros(N), np.sort(Y), (0, 1))
    subjects = np.repeat(np.arange(40), 50)
    assert not leaks([Rows(X, Y)[subjects].assign(subject=subjects)], TERMS)
