"""What `auto` states and advises on the data that people really bring."""

import numpy as np
import pandas as pd
import pytest

import lsss_dask


def amounts(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    return table.assign(y=10 + 2 * table.a + np.sin(2 * table.b) + rng.normal(0, 0.3, n_rows))


def select(target, source, **options):
    return lsss_dask.select(target, source, label="y", **options)


TARGET, SOURCE = amounts(80, 0), amounts(500, 1)


@pytest.fixture(scope="module")
def plain():
    return select(TARGET, SOURCE).auto.estimates


def test_neither_wild_labels_nor_copies_reach_the_figures_or_the_training_rows(plain, tmp_path):
    totals = pd.concat([TARGET, TARGET.sum().to_frame().T], ignore_index=True)
    totals.to_csv(tmp_path / "target.csv", index=False)
    source = pd.concat([SOURCE, amounts(10, 2).assign(y=-999), TARGET.round(3)])
    result = select(tmp_path / "target.csv", source)
    rows = result.kept(with_target=True).read_pandas()
    assert not result.mask[500:].any()
    assert (rows.source == "target").sum() == 80
    assert rows.y.between(0, 20).all()
    assert result.auto.estimates.alone.r2 == pytest.approx(plain.alone.r2, abs=1e-3)
    assert result.auto.estimates.chosen.r2 == pytest.approx(plain.chosen.r2, abs=0.01)
    for words in ("target row 80", "10 source rows with a label", "80 source rows that the target"):
        assert words in result.verdict


@pytest.mark.parametrize("in_file", [False, True])
def test_a_target_groups_wild_label_is_not_exported(in_file, tmp_path):
    ours = TARGET.assign(site="ours", y=TARGET.y.mask(TARGET.index == 7, -999))
    table = pd.concat([SOURCE.assign(site="theirs"), ours], ignore_index=True)
    if in_file:  # where rows with no label are not counted
        table.assign(y=table.y.mask(table.index < 3)).to_csv(tmp_path / "all.csv", index=False)
    result = select(
        None, tmp_path / "all.csv" if in_file else table, group="site", target_group="ours"
    )
    rows = result.kept(with_target=True).read_pandas()
    assert set(rows.row[rows.row >= 500]) == set(range(500, 580)) - {507}


def test_no_figure_changes_with_the_unit_of_weights_or_an_offset_in_the_label(plain):
    moved = (each.assign(w=1e-5, y=each.y + 1.7e9) for each in (TARGET, SOURCE))
    found = select(*moved, weight="w").auto.estimates
    for name in ("alone", "pooled", "chosen"):
        assert getattr(found, name).r2 == pytest.approx(getattr(plain, name).r2, abs=0.01)


def test_the_score_of_the_target_alone_does_not_depend_on_the_source(plain):
    noise = SOURCE.assign(y=SOURCE.y.to_numpy()[::-1])
    assert select(TARGET, noise).auto.estimates.alone == plain.alone
