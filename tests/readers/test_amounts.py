"""Money and percentages, as spreadsheets write them, are the numbers that they show."""

import numpy as np
import pandas as pd
import pytest

import lsss_dask
from lsss_dask import InputError
from lsss_dask.data.options import ReadOptions
from lsss_dask.readers.inputs import open_inputs


def loaded(folder, cells, separator=",", **options):
    """The rows of a file that has these cells as its feature and as its label."""
    path = folder / "amounts.csv"
    pd.DataFrame({"price": cells, "y": cells}).to_csv(path, sep=separator, index=False)
    [data] = open_inputs([("amounts.csv", str(path))], ReadOptions(label="y", **options))
    return data.load()


@pytest.mark.parametrize(
    ("cells", "separator", "meant"),
    [
        (["$1,200.50", "$8.25", "-$3.00", "($1,000.75)"], ",", [1200.5, 8.25, -3, -1000.75]),
        (["$1,200", "$950", "$ 12,000", "$-7"], ",", [1200, 950, 12_000, -7]),
        (["1.200,50 €", "8,25 €", "1.300 €", "-2 €"], ";", [1200.5, 8.25, 1300, -2]),
        (["1\u202f200,50\u00a0€", "8,25\u00a0€"], ";", [1200.5, 8.25]),
        (["1,200.50", "8.25", "-12,345.00"], ",", [1200.5, 8.25, -12_345]),
        (["R$ 1.812,90", "1.812,90 kr", "3,5 EUR"], ";", [1812.9, 1812.9, 3.5]),
        (["CHF 1812.90", "7 USD", " $ -   ", " $ 1,000.50 "], ",", [1812.9, 7, 0, 1000.5]),
        (["12.5%", "100%", "-3 %"], ",", [0.125, 1, -0.03]),
        (["12,5 %", "7%"], ";", [0.125, 0.07]),
    ],
)
def test_amounts_are_read_as_features_and_as_labels(tmp_path, cells, separator, meant):
    rows = loaded(tmp_path, cells, separator)
    np.testing.assert_allclose(rows.X[:, 0], meant, 1e-6)
    np.testing.assert_allclose(rows.y, meant)


@pytest.mark.parametrize("separator", [",", ";"])
def test_money_that_may_be_thousands_needs_its_mark(tmp_path, separator):
    cells = ["950 €", "1.200 €", "1.350 €"]
    with pytest.raises(InputError, match=r"'1\.200 €'.*--decimal"):
        loaded(tmp_path, cells, separator)
    assert loaded(tmp_path, cells, separator, decimal=",").X[:, 0].tolist() == [950, 1200, 1350]


def test_signs_without_digits_stay_categories(tmp_path):
    rows = loaded(tmp_path, ["$", "$$", "$$$", "$"])
    assert rows.X[0, 0] == rows.X[3, 0]
    assert len(np.unique(rows.X)) == len(np.unique(rows.y)) == 3


def test_a_text_export_has_them_as_plain_numbers(tmp_path):
    rng = np.random.default_rng(0)
    price, share = rng.lognormal(7, 1, 300).round(2), rng.integers(100, size=300)
    plain = pd.DataFrame({"price": price, "share": share / 100, "new": share > 50, "y": 2 * price})
    money = {name: plain[name].map("${:,.2f}".format) for name in ("price", "y")}
    written = plain.assign(share=[f"{each}%" for each in share], **money)
    paths = [tmp_path / name for name in ("ours.csv", "theirs.csv", "kept.csv")]
    written[:100].to_csv(paths[0], index=False)
    written[100:].to_csv(paths[1], index=False)
    lsss_dask.select(*paths[:2], label="y", rule="half").export(paths[2], with_target=True)
    exported = pd.read_csv(paths[2])
    np.testing.assert_allclose(exported[list(plain)][:100].astype(float), plain[:100].astype(float))
    assert (exported.weight > 0).all()


def test_a_model_of_written_amounts_is_that_of_their_numbers():
    rng = np.random.default_rng(0)
    price = rng.lognormal(7, 1, 400).round(2)
    plain = pd.DataFrame({"price": price, "y": price * rng.lognormal(0, 0.5, 400) > 1100})
    written = plain.assign(price=plain.price.map("${:,.2f}".format))
    expected, model = (
        lsss_dask.fit(each[:100], each[100:], label="y") for each in (plain, written)
    )
    np.testing.assert_allclose(model.predict_proba(written), expected.predict_proba(plain))
    one_row = model.predict_proba({"price": "$1,200.50"})
    np.testing.assert_allclose(one_row, expected.predict_proba({"price": 1200.5}))
