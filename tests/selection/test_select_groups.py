"""Groups are split inside the graph, and each is cut as if it had been given alone."""

import numpy as np
import pandas as pd
import pytest
import zarr

import lsss_dask
from lsss_dask.data import dataset
from toys import blobs, small_forest, store

TARGET, (X, Y) = blobs(80, 1), blobs(3000, 2)
SITES = np.array([7, 3, 5])[
    np.random.default_rng(0).integers(3, size=3000) * (np.arange(3000) > 900)
]
FRAME = pd.DataFrame(X).add_prefix("x").assign(y=Y, site=SITES)


def select(target, source, **settings):
    return lsss_dask.select(target, source, scorer=small_forest(), **{"epsilon": 0} | settings)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "_READ_BYTES", 3000)
    path = store(tmp_path / "in", X, Y, chunk_rows=100)
    zarr.open_group(path).create_array("site", data=SITES, chunks=(450,))
    return path


@pytest.mark.parametrize("out", [None, "out"])
@pytest.mark.parametrize("settings", [{"rule": "lsss"}, {"rule": "half", "max_rows": 700}])
def test_groups_get_the_scores_and_rows_of_separate_sources(settings, out, stored, tmp_path):
    apart = select(TARGET, {s: (X[s == SITES], Y[s == SITES]) for s in (3, 5, 7)}, **settings)
    together = select(TARGET, stored, group="site", out=out and tmp_path / out, **settings)
    assert [each.name for each in together] == ["3", "5", "7"]
    scores, weights = (np.asarray(together.in_input_order(name)) for name in ("scores", "weights"))
    for own, expected in zip(together, apart, strict=True):
        assert (own.n_source, own.class_kept) == (expected.n_source, expected.class_kept)
        np.testing.assert_array_equal(scores[int(own.name) == SITES], expected.scores)
        np.testing.assert_array_equal(weights[int(own.name) == SITES], expected.weights)
    np.testing.assert_array_equal(together["5"].weights, apart["5"].weights)


def test_a_group_can_be_the_target_and_is_then_no_source(stored):
    result = select(None, stored, group="site", target_group="3", rule="peak")
    expected = select((X[SITES == 3], Y[SITES == 3]), (X[SITES == 5], Y[SITES == 5]), rule="peak")
    assert [each.name for each in result] == ["5", "7"]
    np.testing.assert_array_equal(result["5"].scores, expected.scores)
    np.testing.assert_array_equal(np.isnan(result.in_input_order("scores")), SITES == 3)
    assert not np.asarray(result.in_input_order("mask"))[SITES == 3].any()


def test_a_grouped_result_is_cut_again_whole_or_one_source_at_a_time():
    given = {"label": "y", "group": "site", "target_group": 5}
    first, expected = (select(None, FRAME, rule=rule, **given) for rule in ("peak", "half"))
    again = lsss_dask.recut(first, "half")
    np.testing.assert_array_equal(again.in_input_order("mask"), expected.in_input_order("mask"))
    np.testing.assert_array_equal(lsss_dask.recut(first["7"], "half").mask, expected["7"].mask)
    kept = again["7"].kept(with_target=True).read_pandas()
    assert kept.site.value_counts().to_dict() == {5: sum(SITES == 5), 7: expected["7"].n_selected}


def test_labels_that_the_target_lacks_are_counted_for_their_own_group():
    y = np.where((SITES == 5) & (np.arange(3000) % 10 == 0), 9, Y)
    result = select(TARGET, FRAME.assign(y=y), label="y", group="site", rule="peak")
    assert [each.unknown_classes for each in result] == [(), ((9, sum(y == 9)),), ()]
