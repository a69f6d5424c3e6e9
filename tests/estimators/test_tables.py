"""Every estimator reads a table as `select` does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBClassifier

from lsss_dask import (
    GatedClassifier,
    InputError,
    LSSSClassifier,
    LSSSRegressor,
    TargetKFold,
    TrBagg,
)


def patients(n, seed):
    """Sorted by outcome and then numbered, so that the identifier gives the label away."""
    rng = np.random.default_rng(seed)
    ward, age = rng.choice(["east", "north", "west"], n), rng.normal(size=n)
    risk = np.sort(age + 2 * (ward == "north"))
    order = np.argsort(age + 2 * (ward == "north"))
    table = pd.DataFrame({"record_id": np.arange(n), "age": age[order], "ward": ward[order]})
    seen = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D")
    return table.assign(seen=seen), risk


(Xt, RISK_T), (Xs, RISK_S), (NEW, RISK) = patients(80, 0), patients(200, 1), patients(60, 2)
yt, ys, y = (np.where(risk > 0.7, "ill", "well") for risk in (RISK_T, RISK_S, RISK))


def fitted(kind, estimator, convert=lambda table: table):
    source = convert(Xs.iloc[:, ::-1])
    if kind is GatedClassifier:
        return kind(estimator).fit(source, ys, groups=np.arange(200) % 2)
    settings = {"rule": "half"} if kind is LSSSClassifier else {"n_estimators": 2}
    return kind(estimator, **settings).fit(source, ys, Xt=convert(Xt), yt=yt)


@pytest.mark.parametrize("kind", [LSSSClassifier, TrBagg, GatedClassifier])
def test_any_kind_of_table_by_name_and_without_its_identifier(kind):
    model = fitted(kind, XGBClassifier(n_estimators=5, n_jobs=1))
    expected = model.predict_proba(NEW)
    assert model.score(NEW, y) > 0.85
    np.testing.assert_array_equal(model.predict_proba(NEW[["ward", "age"]]), expected)
    for convert in (pl.LazyFrame, pa.Table.from_pandas):
        other = fitted(kind, XGBClassifier(n_estimators=5, n_jobs=1), convert)
        np.testing.assert_allclose(other.predict_proba(convert(NEW.iloc[:, ::-1])), expected)
    assert set(model.predict(NEW.assign(ward="a new wing"))) == {"ill", "well"}


def test_a_picked_date_arrives_at_predict_or_is_named():
    columns = make_column_transformer(
        (FunctionTransformer(lambda t: t.seen.dt.month.to_frame()), ["seen"]),
        (OneHotEncoder(), ["ward"]),
        remainder="passthrough",
    )
    model = fitted(LSSSClassifier, make_pipeline(columns, LogisticRegression()))
    own = model.estimator_.predict_proba(NEW.drop(columns="record_id"))
    np.testing.assert_array_equal(model.predict_proba(NEW), own)
    with pytest.raises(InputError, match="'seen'"):
        model.predict(NEW.drop(columns="seen"))


def test_a_regressor_is_trained_on_the_target_and_the_selection():
    model = LSSSRegressor(LinearRegression(), rule="half")
    model.fit(Xs[["age"]], RISK_S, Xt=Xt[["age"]], yt=RISK_T)
    kept = model.selection_.mask
    expected = LinearRegression().fit(
        np.r_[Xt[["age"]], Xs[["age"]][kept]], np.r_[RISK_T, RISK_S[kept]]
    )
    np.testing.assert_allclose(model.predict(NEW[["age"]]), expected.predict(NEW[["age"]].values))


def test_a_regressor_in_cross_validation():
    X, domain = pd.concat([Xs, Xt]), np.repeat([1, -1], [200, 80])
    scores = cross_val_score(
        LSSSRegressor("linear", rule="half"), X, np.r_[RISK_S, RISK_T], groups=domain,
        cv=TargetKFold(2), params={"sample_domain": domain}, error_score="raise",
    )  # fmt: skip
    assert scores.min() > 0.95


@pytest.mark.parametrize("with_source", [False, True])
def test_a_row_of_totals_is_left_out_and_named(with_source):
    X, y = Xt[["age"]].to_numpy(), RISK_T + 10
    target, source = (
        (np.r_[X, [X.sum(axis=0)]], np.r_[y, y.sum()]),
        (Xs[["age"]].to_numpy(), RISK_S + 10),
    )
    with pytest.warns(UserWarning, match="far beyond the rest"):
        model = LSSSRegressor(LinearRegression(), rule="half").fit(*source * with_source, *target)
    np.testing.assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X), atol=0.5)
