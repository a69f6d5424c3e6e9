"""What clipping removes, on the kinds of data that people have."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import lsss_dask
from lsss_dask import InputError, clip
from quirky import assert_same_clipping, f1, quirky_sources, stacked

SOURCES, QUIRKS = quirky_sources((500, 400, 300))


@pytest.mark.parametrize(
    ("sizes", "n_features", "share"),
    [((400, 400), 2, 0.1), ((6000, 150), 6, 0.1), ((900,) * 3, 40, 0.05), ((200,) * 8, 8, 0.15)],
)
def test_quirks_go_and_clean_rows_stay(sizes, n_features, share):
    sources, quirks = quirky_sources(sizes, n_features, share, seed=1)
    result = clip(sources)
    assert f1(result, quirks) >= 0.95
    assert result.divergence_after < result.divergence_before / 2
    assert clip(quirky_sources(sizes, n_features, 0, seed=1)[0]).n_removed <= sum(sizes) / 200


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.random((n, 8)) < 0.2,
        lambda rng, n: rng.poisson(2, (n, 2)),
        lambda rng, n: rng.integers(0, 2, (n, 1)),
        lambda rng, n: rng.normal(size=(n, 3)) * (rng.random((n, 1)) < 0.3),
    ],
)
def test_duplicates_are_not_quirks(draw):
    rng = np.random.default_rng(0)
    result = clip([(draw(rng, n), rng.integers(0, 2, n)) for n in (900, 100, 500)])
    assert result.n_removed <= 15
    assert np.isfinite([*result.in_input_order("spuriousness"), *result.pairs_before.flat]).all()


def test_two_bare_columns_are_two_sources():
    assert clip([X[:, :1] for X, _ in SOURCES[:2]]).source_rows == (500, 400)


def test_a_stuck_sensor_is_a_quirk():
    sources, _ = quirky_sources((500, 500), share=0)
    sources[0][0][:60] = 0.5
    masks = clip(sources, rule="paper").masks
    assert not masks[0][:60].any()
    assert masks[0][60:].mean() > 0.95


def test_scales_gaps_and_constants_do_not_matter():
    rng = np.random.default_rng(0)
    messy = []
    for X, y in SOURCES:
        X = np.c_[X * [1e-4, 1e6, 1, 1] + 1e5, np.ones(len(y)), np.full(len(y), np.nan)]
        X[rng.random(len(y)) < 0.2, 3] = np.nan
        messy.append((X, np.array(["ill", "well"])[y]))
    result = clip(messy)
    assert f1(result, QUIRKS) >= 0.95
    assert result.classes == ("ill", "well")


def test_a_quirk_in_a_text_column_is_found():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"site": ["a", "b"] * 400, "size": rng.normal(size=800)})
    table["colour"] = rng.choice(["amber", "red"], 800)
    table.loc[:100:2, "colour"] = "green"
    result = clip(table, group="site", rule="paper")
    assert f1(result, [table["colour"] == "green"]) >= 0.95
    assert "Labels were not used" in result.verdict


@pytest.mark.parametrize("kind", [np.array, sp.csr_matrix])
def test_wide_features_are_projected_and_it_says_so(kind):
    rng, sources = np.random.default_rng(0), []
    for number in range(2):
        X = 1.0 * (rng.random((400, 300)) < 0.05)
        X[:40, 20 * number : 20 * number + 15] = 1
        sources.append((kind(X), None))
    result = clip(sources, rule="paper")
    assert f1(result, [np.arange(400) < 40] * 2) >= 0.95
    assert "300 features were projected onto 32" in result.verdict


def test_a_class_that_others_lack_is_kept_and_named():
    (X, y), *rest = SOURCES
    result = clip({"odd": (X, np.where(np.arange(500) < 30, 2, y)), "b": rest[0], "c": rest[1]})
    assert result.masks[0][:30].all()
    assert "30 rows were kept unjudged" in result.verdict
    assert "class 2 of odd" in result.verdict


def test_labels_matter_unless_they_are_ignored():
    sources, _ = quirky_sources((800, 800), share=0)
    X, y = sources[0]
    flipped = X[:, 0] > 4
    y[flipped] = 0
    assert clip(sources).masks[0][flipped].mean() < 0.25
    assert clip(sources, ignore_labels=True).masks[0][flipped].mean() > 0.95


@pytest.mark.parametrize("reference_rows", [64, 1024])
def test_limits_are_exact(reference_rows):
    capped = clip(SOURCES, max_share=0.03, protect=1, reference_rows=reference_rows)
    assert [(~mask).sum() for mask in capped.masks] == [15, 0, 9] == list(capped.source_removed)
    assert (capped.capped, capped.protected) == (("source 0", "source 2"), ("source 1",))
    assert np.concatenate(QUIRKS)[~capped.mask].all()
    for count in (0, 1, 200):
        order = clip(SOURCES, count=count, reference_rows=reference_rows).in_input_order("order")
        np.testing.assert_array_equal(np.sort(order[order >= 0]), np.arange(count))


def test_rows_beyond_the_sample_go_in_order_of_spuriousness():
    result = clip(quirky_sources((4000, 4000))[0], reference_rows=256)
    order, values = (
        result.in_input_order(name)[~result.mask] for name in ("order", "spuriousness")
    )
    assert np.corrcoef(order, values.argsort().argsort())[0, 1] < -0.98
    assert (result.curve_removed[0], result.curve_removed[-1]) == (0, len(order))
    assert result.divergence_before == pytest.approx(result.pairs_before.sum())


def test_groups_give_what_a_list_does_and_keep_the_input_order():
    X, y, groups = stacked(SOURCES)
    assert_same_clipping(clip((X, y), groups=groups), clip(SOURCES))
    mixed = np.random.default_rng(0).permutation(len(y))
    names = np.array(["north", "east", "south"])[groups[mixed]]
    result = clip((X[mixed], y[mixed]), groups=names, protect="east", rule="paper")
    assert result.names == ("east", "north", "south")
    assert f1(result, [np.concatenate(QUIRKS)[mixed] & (names != "east")]) >= 0.95
    np.testing.assert_array_equal(result.masks[1], result.mask[names == "north"])


def test_real_stations_lose_no_more_than_the_limit(shared_data):
    data = np.load(shared_data / "weather_aus.npz")
    rows = np.isin(data["group"], [2, 20, 40])
    result = clip((data["X"][rows], data["y"][rows]), groups=data["group"][rows], rule="paper")
    assert 0 < max(np.divide(result.source_removed, result.source_rows)) <= 0.2
    assert result.divergence_after < result.divergence_before


X, Y = SOURCES[0]


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([], {}, "at least two sources"),
        ([(X, Y)], {}, "at least two sources"),
        ((X, Y), {"groups": np.zeros(500)}, "at least two sources"),
        ((X, Y), {"groups": Y[:9]}, "unequal lengths"),
        ((X, Y), {"groups": np.arange(500)}, "too few rows|combinations"),
        (SOURCES, {"groups": Y}, "one pair of arrays"),
        ([(X, Y), (X[:, :3], Y)], {}, "feature"),
        ([(X, Y), (X[:4], Y[:4])], {}, "too few rows"),
        ([(X, Y), (X, Y + 2)], {}, "no class has"),
        ([(X, Y), (X, None)], {}, "source 1 has none"),
        ([(X * 0, Y), (X * 0, Y)], {}, "constant"),
        (SOURCES, {"protect": "nowhere"}, "cannot protect 'nowhere'"),
        (SOURCES, {"count": 1000}, "only 240 rows"),
        (SOURCES, {"max_share": 20}, "max_share"),
    ],
)
def test_bad_input_is_named(sources, options, message):
    with pytest.raises(InputError, match=message):
        lsss_dask.clip(sources, **options)
