import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics

import lsss_dask
from lsss_dask.data import dataset
from lsss_dask.data.rows import Rows
from lsss_dask.evaluation import sample
from lsss_dask.evaluation.measuring import Judge
from lsss_dask.tasks.regression import Regression
from lsss_dask_cli.main import cli
from shops import classes, sales

LATER = sales(6000, 2).assign(
    shop=np.tile(["north", "south", "west"], 2000),
    day=pd.date_range("2024-01-01", "2024-06-30", periods=6000),
)


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "numbers.zarr"
    return lsss_dask.fit(sales(150, 0), sales(600, 1), label="amount", out=out)


@pytest.fixture(scope="module")
def two_classes():
    return lsss_dask.fit(classes(sales(150, 0)), classes(sales(600, 1)), label="amount")


def test_rows_like_the_target_s_bear_the_model_out(numbers):
    audit = lsss_dask.evaluate(numbers, LATER, group="shop", time="day")
    predicted, (lower, upper) = numbers.predict(LATER), numbers.predict_interval(LATER).T
    assert audit.value == pytest.approx(metrics.r2_score(LATER.amount, predicted), abs=1e-12)
    assert audit.coverage.share == pytest.approx(LATER.amount.between(lower, upper).mean())
    assert (audit.holds, audit.coverage.holds, audit.moved) == (True, True, ())
    for scores, keys in [
        (audit.sites, LATER.shop),
        (audit.periods, LATER.day.dt.strftime("%Y-%m")),
    ]:
        assert {score.name: (score.n_rows, pytest.approx(score.value)) for score in scores} == {
            key: (len(rows), metrics.r2_score(rows.amount, predicted[rows.index]))
            for key, rows in LATER.groupby(keys)
        }
        assert all(score.holds for score in scores)


def test_the_error_is_the_bootstrap_s_and_counts_a_subject_once(two_classes):
    rows, rng = classes(LATER)[:600], np.random.default_rng(0)
    y, p = (rows.amount == "low").to_numpy(), two_classes.predict_proba(rows)[:, 1]
    drawn = [metrics.roc_auc_score(y[i], p[i]) for i in rng.integers(600, size=(200, 600))]
    audit = lsss_dask.evaluate(two_classes, rows)
    assert audit.error == pytest.approx(np.std(drawn), rel=0.15)
    repeated = lsss_dask.evaluate(two_classes, pd.concat([rows] * 5), subject="order_id")
    assert repeated.error == pytest.approx(audit.error)


def test_a_site_a_period_and_a_column_that_went_wrong_are_named(numbers, tmp_path):
    wrong = LATER.assign(amount=LATER.amount.where(LATER.shop != "west", -LATER.amount))
    audit = lsss_dask.evaluate(numbers, wrong, group="shop")
    assert (audit.sites[0].name, audit.sites[0].holds) == ("west", False)
    assert [site.holds for site in audit.sites[1:]] == [True, True]
    assert "No column has clearly moved" in audit.verdict
    assert "fit(None, rows, label='amount', group='shop', task='regression')" in audit.verdict

    path, late = tmp_path / "it's later.csv", LATER.day >= "2024-04-01"
    LATER.assign(size=LATER["size"] + 1.5 * late).to_csv(path, index=False)
    audit = lsss_dask.evaluate(numbers.out, path, time="day")
    assert [period.holds for period in audit.periods] == [True] * 3 + [False] * 3
    assert [(each.column, each.how) for each in audit.moved] == [("size", "is higher")]
    assert (audit.holds, audit.coverage.holds) == (False, False)
    assert f"--source {numbers.out} --label amount --time day" in audit.verdict


def test_a_score_that_is_too_good_is_doubted(numbers):
    known = LATER.assign(amount=numbers.predict(LATER))
    assert "has not learnt from these rows" in lsss_dask.evaluate(numbers, known).verdict


def test_probabilities_that_no_longer_come_true(two_classes):
    rows = classes(LATER)
    rarer = rows[(rows.amount == "high") | (rows.index % 4 == 0)]
    audit = lsss_dask.evaluate(two_classes, rarer)
    assert (audit.holds, audit.calibrated) == (True, False)
    assert "Its probabilities are off" in audit.verdict
    for point in audit.thresholds:
        flagged = two_classes.predict(rarer, threshold=point.threshold) == "low"
        assert point.precision == pytest.approx((rarer.amount[flagged] == "low").mean())


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("auc", metrics.roc_auc_score),
        ("log_loss", metrics.log_loss),
        ("balanced_accuracy", lambda y, p, **w: metrics.balanced_accuracy_score(y, p > 0.5, **w)),
    ],
)
def test_large_data_is_scored_whole_and_sampled_for_the_rest(
    two_classes, tmp_path, monkeypatch, metric, oracle
):
    monkeypatch.setattr(dataset, "_READ_BYTES", 20_000)
    monkeypatch.setattr(sample, "_ROWS", 1000)
    rows = classes(LATER).assign(w=LATER.index % 3, shop=["small"] * 30 + ["large"] * 5970)
    rows.loc[100:199, "amount"], rows.loc[200:249, "amount"] = None, "other"
    rows.to_parquet(tmp_path / "rows.parquet")
    options = {"metric": metric, "weight": "w", "group": "shop", "out": tmp_path / "audit"}
    audit = lsss_dask.evaluate(two_classes, tmp_path / "rows.parquet", **options)
    rows = rows[rows.amount.isin(["low", "high"]) & (rows.w > 0)]
    expected = oracle(
        rows.amount == "low", two_classes.predict_proba(rows)[:, 1], sample_weight=rows.w
    )
    assert audit.value == pytest.approx(expected, abs=1e-5)
    assert audit.n_sampled < 1500 < audit.n_rows == len(rows)
    assert {site.name: site.n_rows for site in audit.sites} == dict(rows.shop.value_counts())
    assert "50 rows of classes" in audit.verdict
    assert "no label were left out: 100." in audit.verdict
    assert (audit.holds is None) == (metric != "auc")
    assert lsss_dask.open_result(tmp_path / "audit").to_dict() == audit.to_dict()


def test_the_command_a_submitted_job_and_the_report(numbers, tmp_path, client):
    path, out = tmp_path / "later.parquet", tmp_path / "audit.zarr"
    LATER.replace({"west": "<b>west</b>"}).to_parquet(path)
    words = ["evaluate", numbers.out, str(path), "--group", "shop", "--time", "day", "--json"]
    printed = json.loads(CliRunner().invoke(cli, words).stdout)
    options = {"out": out, "client": client, "group": "shop", "time": "day"}
    audit = lsss_dask.submit("evaluate", numbers.out, path, **options).wait()
    assert audit.to_dict() == {**printed, "out": str(out)}
    assert CliRunner().invoke(cli, ["report", str(out)]).exit_code == 0
    page = (tmp_path / "audit.html").read_text()
    assert all(words in page for words in ("Does the score last?", "come true?", "By site"))
    assert "<b>" not in page


def test_features_and_labels_as_a_pair_and_labels_that_are_all_alike(two_classes):
    rows = classes(LATER)[:300]
    pair = lsss_dask.evaluate(two_classes, (rows.drop(columns="amount"), rows.amount.str.upper()))
    assert pair.value == lsss_dask.evaluate(two_classes, rows).value
    alike = lsss_dask.evaluate(two_classes, rows[rows.amount == "low"])
    assert alike.holds is None
    assert "is undefined" in alike._repr_html_()


def test_two_rare_cases_decide_nothing(two_classes):
    rows = classes(LATER)[:200].assign(amount="high")
    rows.loc[np.argsort(two_classes.predict_proba(rows)[:, 1])[:2], "amount"] = "low"
    audit = lsss_dask.evaluate(two_classes, rows.to_dict("records"))
    assert (audit.value, audit.holds) == (0, None)
    assert audit.error > 0.2
    assert "Evaluate again when there are more labels." in audit.verdict


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (classes(LATER).drop(columns="amount"), {}, "no column 'amount'"),
        (classes(LATER), {"time": "month"}, "column 'month'"),
        (classes(LATER), {"metric": "r2"}, "metric"),
        (classes(LATER, ("no", "yes")), {}, "one of 'high', 'low'"),
    ],
)
def test_bad_input_is_named(two_classes, data, options, message):
    with pytest.raises(lsss_dask.InputError, match=message):
        lsss_dask.evaluate(two_classes, data, **options)


def test_labels_that_are_all_alike_define_no_score_and_are_questioned(numbers):
    audit = lsss_dask.evaluate(numbers, LATER.assign(amount=0.1))
    assert np.isnan(audit.value)
    assert "Check the labels" in audit.verdict


def test_no_score_holds_where_many_rows_are_of_a_new_class(two_classes):
    rows = classes(LATER).astype({"amount": object})
    rows.loc[:999, "amount"] = "returned"
    audit = lsss_dask.evaluate(two_classes, rows)
    assert audit.holds is False
    assert "does worse on 6,000 rows" in audit.verdict


def test_a_small_site_is_held_to_its_own_score_and_a_useless_model_to_none():
    shops = np.repeat(["north", "south", "west", "kiosk"], [200, 200, 200, 15])
    rows = sales(len(shops), 3).assign(shop=shops)
    model = lsss_dask.fit(None, rows, label="amount", group="shop")
    [own] = [site.estimate for site in model.sites if site.n_rows == 15]
    assert lsss_dask.evaluate(model, LATER.assign(shop="kiosk")).stated == (own.value, own.error)
    judge = Judge(Regression(edges=(), spread=1.0), stated=(0.2, 15.0))
    assert (
        judge.score("all", 600, Rows(np.ones((600, 1)), np.arange(600.0)), (-2, 0.1)).holds is False
    )
