import numpy as np
import pytest
import scipy.sparse as sp

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.learning.inputs import open_transfer_inputs
from lsss_dask.learning.overlap.finding import find_overlap
from lsss_dask.learning.sample import SourceSample, screened
from lsss_dask.tasks.likelihood import Numbers

N_TARGET, N_ROWS = 100, 2000
PRODUCTS = np.random.default_rng(9).normal(size=(10_000, 5))
FINE = {
    "measurements": lambda rng: rng.normal(size=(N_ROWS, 4)),
    "unlike scales": lambda rng: rng.lognormal(size=(N_ROWS, 5)) * [1e-3, 1, 5, 100, 1e5],
    "forty flags": lambda rng: rng.integers(2, size=(N_ROWS, 40)) * 1.0,
    "gaps": lambda rng: np.where(rng.random((N_ROWS, 9)) < 0.2, np.nan, rng.random((N_ROWS, 9))),
}
COARSE = {
    "eight flags": lambda rng: rng.integers(2, size=(N_ROWS, 8)) * 1.0,
    "fifteen flags": lambda rng: rng.integers(2, size=(N_ROWS, 15)) * 1.0,
    "rare flags": lambda rng: (rng.random((N_ROWS, 40)) < 0.05) * 1.0,
    "two rounded columns": lambda rng: rng.normal(size=(N_ROWS, 2)).round(2),
    "columns looked up by product": lambda rng: rng.choice(PRODUCTS, N_ROWS),
}
FORMS = {
    "the same": lambda X: X,
    "float32": lambda X: X.astype("f4"),
    "two decimals": lambda X: X.round(2),
    "three digits": lambda X: np.char.mod("%.3g", X).astype(float),
}


def marked(target, source):
    order = np.random.default_rng(0).permutation(source.shape[0])
    ours, theirs = (Rows(X, np.arange(X.shape[0]) % 2) for X in (target, source))
    overlap = find_overlap(ours, theirs[order], Schema(target.shape[1]))
    return np.flatnonzero(overlap(theirs)).tolist() if overlap else []


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("table", FINE)
def test_the_targets_rows_are_found_in_any_form_on_either_side(table, form):
    X = FINE[table](np.random.default_rng(1))
    ours, others = X[:N_TARGET], X[N_TARGET:]
    assert marked(FORMS[form](ours), X) == list(range(N_TARGET))
    assert marked(ours, np.r_[FORMS[form](ours[:30]), others]) == list(range(30))


def test_they_are_found_in_wide_sparse_rows():
    X = sp.random(N_ROWS, 5000, 0.004, "csr", random_state=0)
    assert marked(X[:N_TARGET], X) == list(range(N_TARGET))
    assert not marked(X[:N_TARGET], X[N_TARGET:])


@pytest.mark.parametrize("table", {**FINE, **COARSE})
def test_rows_that_coincide_by_chance_are_no_copies(table):
    for seed in range(8):
        X = {**FINE, **COARSE}[table](np.random.default_rng(seed))
        assert not marked(X[:N_TARGET], X[N_TARGET:])


def test_copies_are_found_where_some_rows_also_coincide_by_chance():
    X = COARSE["fifteen flags"](np.random.default_rng(0))
    found = marked(X[:N_TARGET], X)
    assert len(set(found) & set(range(N_TARGET))) >= 95
    assert len(found) < 115


@pytest.mark.parametrize("fill", [0, -999, 0.4567])
def test_copies_are_found_though_one_side_filled_its_blanks(fill):
    X = FINE["gaps"](np.random.default_rng(1))
    filled = np.nan_to_num(X, nan=fill)
    assert marked(filled[:N_TARGET], X) == marked(X[:N_TARGET], filled) == list(range(N_TARGET))
    assert not marked(filled[:N_TARGET], X[N_TARGET:])


def test_copies_are_found_though_a_column_was_edited_in_some():
    rng = np.random.default_rng(1)
    X = FINE["measurements"](rng)
    edited = X.copy()
    edited[:60, 2] = rng.normal(size=60)
    assert marked(X[:N_TARGET], edited) == list(range(N_TARGET))


@pytest.mark.parametrize("seed", range(4))
def test_a_coarse_source_that_contains_the_target_is_left_with_no_hint_of_its_labels(seed):
    rng = np.random.default_rng(seed)
    rows = Rows(rng.integers([80, 2, 4], size=(2000, 3)) * 1.0, rng.integers(2, size=2000))
    target, source = rows[:300], rows[rng.permutation(2000)]

    def excess_of_agreeing_twins(rows):
        are_twins = (target.X[:, None] == rows.X).all(axis=2)
        return np.where(target.y[:, None] == rows.y, 1, -1)[are_twins].sum()

    left = source[~find_overlap(target, source, Schema(3)).in_sample(source)]
    assert excess_of_agreeing_twins(source) > 250
    assert abs(excess_of_agreeing_twins(left)) < 80  # chance gives about 30
    assert len(left) > 1600
    assert not find_overlap(target, rows[300:], Schema(3))


def test_a_sample_loses_its_wild_labels_and_copies_and_its_screen_marks_the_same_rows():
    rng, sites = np.random.default_rng(0), np.arange(600) % 2
    X, y = rng.normal(size=(600, 3)), rng.normal(10, 1, 600)
    y[100:130], y[201] = -999, 3456
    rows = Rows(X, y, {"source": sites, "stands_for": np.full(600, 2.0)})
    sample = screened(SourceSample(rows, (0, 1)), Rows(X[:50], y[:50]), Schema(3), Numbers())
    left_out = [*range(50), *range(100, 130), 201]
    assert np.flatnonzero(sample.screen(rows)).tolist() == left_out
    np.testing.assert_array_equal(sample.rows.y, np.delete(y, left_out))
    assert sample.screen(Rows(X[60:62], np.array([1e6, 15]))).tolist() == [True, False]
    wild, copies = sample.warnings
    assert "about 62 source rows" in wild
    assert "(-999; about 3,500)" in wild
    assert "about 100 source rows" in copies


def test_a_row_of_totals_is_named_and_has_no_say_in_the_task():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 2)), rng.normal(10, 1, 100)
    given = open_transfer_inputs((np.r_[X, [X.sum(axis=0)]], np.r_[y, y.sum()]), (X + 1, y))
    assert (len(given.target), given.task.spread) == (100, pytest.approx(y.std()))
    assert "target row 100 " in given.warnings[0]


@pytest.mark.parametrize(
    ("scale", "weight", "message"), [(1e200, 1, "too large to square"), (1, 0, "every weight")]
)
def test_labels_and_weights_that_nothing_can_use_are_refused(scale, weight, message):
    X = np.random.default_rng(0).normal(size=(30, 2))
    with pytest.raises(InputError, match=message):
        open_transfer_inputs((X, X[:, 0] * scale), (X, X[:, 1]), weight=np.full(30, weight))


RESTATED = {
    "another unit": lambda column: 2.54 * column + 32,
    "the name of the site": lambda column: 0 * column + 7,
    "blank": lambda column: np.where(np.arange(len(column)) < N_TARGET, np.nan, column),
}


@pytest.mark.parametrize("how", RESTATED)
def test_they_are_found_though_a_column_was_restated(how):
    X = FINE["measurements"](np.random.default_rng(1))
    source = np.c_[X[:, :3], RESTATED[how](X[:, 3])]
    assert marked(X[:N_TARGET], source) == list(range(N_TARGET))
    assert not marked(X[:N_TARGET], source[N_TARGET:])


def test_a_label_in_another_unit_hides_no_copy_and_the_same_weather_makes_none():
    rng = np.random.default_rng(0)
    X, (y, other) = rng.normal(size=(500, 3)), rng.normal(size=(2, 500))
    ours = Rows(X[:N_TARGET], y[:N_TARGET])
    assert find_overlap(ours, Rows(X, 1.8 * y + 32), Schema(3))
    assert not find_overlap(ours, Rows(X, y + other), Schema(3))
