from dataclasses import replace

import msgspec
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import hypergeom

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.explain.differences import differences_of_each
from lsss_dask.explain.evidence import unequal_shares
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.rules import rules
from lsss_dask.explain.terms import Terms

DOSE, WEIGHT, HEAT, NOISE, WARD = range(5)
WARDS = ("east wing", "north", "south", "East_Wing", "Dr Rare")
SCHEMA = Schema(
    5, feature_names=("dose", "weight", "heat", "noise", "ward"), categories={WARD: WARDS}
)
TERMS = Terms(SCHEMA, ("no", "yes"), "cured")


def patients(n, seed, numeric=False):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 4))
    X = np.column_stack(
        [np.exp(z[:, 0] / 2), 75 + 12 * z[:, 1], 37 + z[:, 2], z[:, 3], rng.integers(3, size=n)]
    )
    y = 2 * z[:, 0] + z[:, 1] + z[:, 2] + rng.normal(size=n)
    return Rows(X, y if numeric else (y > 0).astype(int))


TARGET = patients(300, 0)


def differences(target, source, terms):
    return differences_of_each(target, [source], terms)[0]


def found_after(column, change):
    source = patients(3000, 1)
    source.X[:, column] = change(source.X[:, column])
    return differences(TARGET, source, TERMS)


def every_fourth(value):
    return lambda x: np.where(np.arange(len(x)) % 4, x, value)


@pytest.mark.parametrize(
    ("column", "factor", "offset", "words"),
    [
        (DOSE, 0.001, 0, "multiply by 1000"),
        (WEIGHT, 2.20462, 0, "pounds against kilograms"),
        (HEAT, 1.8, 32, "subtract 32 and divide by 1.8"),
        (HEAT, 1, 273.15, "subtract 273.15"),
        (NOISE, 1, 10, "subtract 10"),
    ],
)
def test_conversions_are_named_with_their_arithmetic(column, factor, offset, words):
    [found] = found_after(column, lambda x: factor * x + offset)
    assert (found.column, found.factor, found.offset) == (TERMS.name(column), factor, offset)
    assert found.kind == ("offset" if factor == 1 else "units")
    assert words in found.sentence


@pytest.mark.parametrize(
    ("column", "change", "kind", "words"),
    [
        (WEIGHT, every_fourth(0), "placeholder", "is 0 in 25% of rows in the source and none"),
        (NOISE, every_fourth(-999), "placeholder", "is -999 in 25%"),
        (WEIGHT, every_fourth(75), "placeholder", "is 75 in 25%"),
        (WEIGHT, np.zeros_like, "placeholder", "is 0 in every row in the source"),
        (DOSE, every_fourth(np.nan), "missing", "is missing in 25%"),
        (WARD, lambda x: x * np.nan, "missing", "is missing in every row"),
        (WARD, lambda x: np.where(x == 0, 3, x), "categories", "'East_Wing'"),
        (WARD, lambda x: np.where(x == 0, 1, x), "categories", "never in the source"),
        (NOISE, lambda x: np.where(x > 0, x, x / 4), "shift", "needs no action"),
    ],
)
def test_each_kind(column, change, kind, words):
    first = found_after(column, change)[0]
    assert (first.column, first.kind) == (TERMS.name(column), kind)
    assert words in first.sentence
    assert sum(first.bars.source) == pytest.approx(1, abs=1e-3)
    assert msgspec.json.decode(msgspec.json.encode(first), type=Difference) == first


@pytest.mark.parametrize("numeric", [False, True])
def test_labels_that_are_wrong_in_one_region(numeric):
    source = patients(3000, 1, numeric)
    wrong = source.X[:, NOISE] > 0.5
    source.y[wrong] = -source.y[wrong] if numeric else 1 - source.y[wrong]
    terms = replace(TERMS, classes=None) if numeric else TERMS
    [found] = differences(patients(300, 0, numeric), source, terms)
    assert (found.column, found.kind) == ("noise", "relation")
    assert found.size == pytest.approx(wrong.mean(), abs=0.05)


def test_reversed_labels_are_one_finding():
    source = patients(3000, 1)
    [found] = differences(TARGET, replace(source, y=1 - source.y), TERMS)
    assert (found.column, found.kind) == ("cured", "relation")


def test_another_balance_comes_before_the_shifts_that_follow_from_it():
    source = patients(4000, 1)
    found = differences(TARGET, source[(source.y == 0) | (np.arange(4000) % 6 == 0)], TERMS)
    assert (found[0].column, found[0].kind) == ("cured", "label")
    assert "relation" not in {each.kind for each in found}


def test_a_fault_in_a_useless_column_comes_before_a_shift_in_a_useful_one():
    source = patients(5000, 1)
    source = source[source.X[:, DOSE] > np.random.default_rng(2).uniform(0, 2, 5000)]
    source.X[:, NOISE] *= 1000
    assert [each.column for each in differences(TARGET, source, TERMS)[:2]] == ["noise", "dose"]


def test_a_column_that_predicts_the_label_comes_first():
    source = patients(3000, 1)
    source.X[::4, [DOSE, NOISE]] = np.nan
    assert differences(TARGET, source, TERMS)[0].column == "dose"


@pytest.mark.parametrize("n_target", [20, 300])
def test_sources_from_the_targets_population_list_nothing(n_target):
    sources = [patients(400, seed) for seed in range(1, 61)]
    assert not any(differences_of_each(patients(n_target, 0), sources, TERMS))
    assert not any(differences_of_each(None, sources[:8], TERMS))
    alarms = [differences(patients(n_target, 99 + i), s, TERMS) for i, s in enumerate(sources)]
    assert sum(map(bool, alarms)) <= 1


def test_rows_that_repeat_by_subject_count_once():
    def visits(n, seed):
        subjects = np.repeat(np.arange(n), 25)
        return patients(n, seed)[subjects].assign(subject=subjects)

    pairs = [(visits(30, seed), visits(100, 50 + seed)) for seed in range(10)]
    assert not any(differences(a, b, TERMS) for a, b in pairs)
    assert all(differences(a.assign(subject=None), b.assign(subject=None), TERMS) for a, b in pairs)


def test_among_peers_only_the_source_at_fault_is_named():
    sources = [patients(500, seed) for seed in range(4)]
    sources[2].X[:, WEIGHT] = 0
    found = differences_of_each(None, sources, TERMS, names="abcd")
    assert [len(each) for each in found] == [0, 0, 1, 0]
    assert "is 0 in every row in c and none in the other sources" in found[2][0].sentence


@pytest.mark.parametrize("sparse", [False, True])
def test_one_column_among_thousands(sparse):
    rng = np.random.default_rng(0)
    X = rng.random((700, 2000)) * (rng.random((700, 2000)) < 0.02)
    X[:, 1234] = rng.uniform(1, 2, 700) * np.where(np.arange(700) < 200, 1, 100)
    rows = Rows(sp.csr_matrix(X) if sparse else X, rng.integers(2, size=700))
    [found] = differences(rows[:200], rows[200:], Terms(Schema(2000, sparse), (0, 1)))
    assert (found.column, found.factor) == ("column_1235", 100)


def test_a_value_that_few_rows_share_is_never_quoted():
    target = patients(40, 0)
    target.X[:19, WARD] = WARDS.index("Dr Rare")
    found = differences(target, patients(3000, 1), TERMS)
    assert found[0].column == "ward"
    assert "Rare" not in repr(found)
    target.X[19, WARD] = WARDS.index("Dr Rare")
    assert "Dr Rare" in differences(target, patients(3000, 1), TERMS)[0].sentence


def test_the_evidence_is_never_much_bolder_than_the_exact_tail():
    for n_a, n_b, total in [(20, 5000, 30), (20, 5000, 2000), (300, 300, 12)]:
        a = np.arange(int(total * n_a / (n_a + n_b)) + 1, min(n_a, total) + 1)
        exact = hypergeom.sf(a - 1, n_a + n_b, total, n_a)
        assert (exact <= np.exp(-unequal_shares(a, n_a, total - a, n_b)) * 3).all()


def odd_rows(rng, numeric):
    n = int(rng.choice([1, 2, 7, 25, 120, 400]))
    columns = [
        lambda: np.full(n, rng.choice([0, np.nan, -999, 3.5, 1e30])),
        lambda: rng.normal(size=n) * rng.choice([1e-30, 1, -60, 1e30]),
        lambda: 1e9 + rng.integers(3, size=n) * rng.choice([1e-3, 1]),
        lambda: (rng.random(n) < rng.random()) * rng.choice([1.0, 1000]),
        lambda: np.where(rng.random(n) < 0.9, rng.choice([0, np.nan]), rng.random(n)),
    ]
    ward = rng.choice([*rng.integers(5, size=2), np.nan][rng.integers(3) :], n)
    X = np.column_stack([*(rng.choice(columns)() for _ in range(4)), ward])
    y = (
        np.nan_to_num(rng.choice(columns)())
        if numeric
        else rng.integers(rng.integers(1, 4), size=n)
    )
    return Rows(X, y if rng.random() < 0.9 else None).assign(
        subject=rng.integers(rng.integers(1, 50), size=n) if rng.random() < 0.2 else None
    )


@pytest.mark.filterwarnings("error")
def test_odd_samples_give_sound_findings():
    rng = np.random.default_rng(0)
    for trial in range(250):
        terms = replace(TERMS, classes=None) if trial % 2 else TERMS
        a, b = (odd_rows(rng, trial % 2) for _ in range(2))
        found = differences(a, b, terms)
        assert all(0 <= each.size <= 1 and 0 <= each.importance <= 1 for each in found)
        found += rules(b, np.nan_to_num(b.X[:, 0]) > 0, terms) + leaks([a, b], terms)
        assert "nan" not in repr(found)
        assert "inf" not in repr(found)


def test_where_a_site_lies_is_no_fault():
    sources = [patients(400, seed) for seed in range(1, 7)]
    for distance, source in enumerate(sources, 5):
        source.X[:, NOISE] += distance
    assert differences(TARGET, sources[0], TERMS)[0].is_fault
    assert not any(own[0].is_fault for own in differences_of_each(TARGET, sources, TERMS))
    names = ("dose", "weight", "heat", "Latitude", "ward")
    terms = replace(TERMS, schema=replace(SCHEMA, feature_names=names))
    assert differences(TARGET, sources[0], terms)[0].kind == "shift"


def test_values_are_told_as_the_user_gave_them():
    source = patients(1000, 1)
    source.X[::4, WEIGHT] = -1000
    terms = replace(TERMS, schema=replace(SCHEMA, offsets={WEIGHT: 1000}))
    assert "'weight' is 0 in 25%" in differences(TARGET, source, terms)[0].sentence
