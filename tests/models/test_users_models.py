"""A user's model gets the user's own columns, in a form that its library takes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as resampling_pipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from lsss_dask import InputError, ingest, select
from lsss_dask.learning.inputs import open_transfer_inputs
from lsss_dask.models.learner import Learner
from lsss_dask.models.parts import unfitted_copy
from lsss_dask.models.scorers import ScoringModel

SHOPS = np.array([f"shop {i:02}" for i in range(12)], object)
FEATURES = ["size (m, net)", "floors", "shop"]


def shops(n, seed, names=SHOPS):
    """Odd shops sell, so the codes' order is of no use."""
    rng = np.random.default_rng(seed)
    shop, size = rng.integers(len(names), size=n), rng.normal(size=n)
    y = shop % 2 * 4 + size > 2
    return pd.DataFrame(
        {
            "record_id": [f"r{seed}-{i:04}" for i in range(n)],
            "size (m, net)": size,
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(999, size=n), "D"),
            "floors": rng.integers(1, 4, n),
            "shop": names[shop],
            "y": np.where(y, "sold", "kept"),
        }
    )


TARGET, SOURCE = shops(240, 0), shops(300, 1, np.r_[SHOPS, ["a new one", "another"]])


def opened(model, target=TARGET, source=SOURCE):
    given = open_transfer_inputs(target, source, models=[model], label="y")
    learner = Learner.of("scorer", model, given.task, given.target_data.schema, 0)
    return learner, given.target, given.task.encoded(given.sources[0].load(), "the source")


def seen_by(model, **inputs):
    learner, target, source = opened(model, **inputs)
    trained = learner.train(target)
    assert np.isfinite(trained.predict(source)).all()
    return trained.inputs(source)


class Anything(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(X.shape[0], int)]


class WrittenForArrays(Anything):
    def fit(self, X, y):
        self.mean_ = X[:, 0].mean()
        return super().fit(X, y)


def one_hot_shop():
    step = OneHotEncoder(handle_unknown="ignore"), ["shop"]
    return make_column_transformer(step, remainder="passthrough")


def catboost(kind="CatBoostClassifier", **settings):
    return getattr(pytest.importorskip("catboost"), kind)(iterations=8, depth=3, **settings)


@pytest.mark.parametrize("stored", [False, True])
def test_a_model_of_the_users_own_gets_their_features_untouched(stored, tmp_path):
    SOURCE.iloc[:, ::-1].to_csv(tmp_path / "source.csv", index=False)
    seen = seen_by(Anything(), source=tmp_path / "source.csv" if stored else SOURCE)
    pd.testing.assert_frame_equal(seen, SOURCE[FEATURES])


def test_plain_models_get_codes_for_text_and_array_code_gets_an_array():
    seen = seen_by(LogisticRegression())
    pd.testing.assert_frame_equal(seen[FEATURES[:2]], SOURCE[FEATURES[:2]])
    assert seen["shop"].dtype.kind == "f"
    assert seen.groupby(SOURCE["shop"])["shop"].nunique().tolist() == [1] * 14
    assert seen_by(WrittenForArrays()).shape == (300, 3)


def year(table):
    return table.opened.dt.year.to_frame()


@pytest.mark.parametrize(
    ("step", "extra"),
    [
        ((FunctionTransformer(year), ["opened"]), ["opened"]),
        ((FunctionTransformer(year), make_column_selector(dtype_include="datetime")), ["opened"]),
        ((CountVectorizer(), "record_id"), ["record_id"]),
        ((OneHotEncoder(handle_unknown="ignore"), make_column_selector("_id$")), ["record_id"]),
        (
            (
                OneHotEncoder(handle_unknown="ignore"),
                make_column_selector(dtype_exclude=["number", "datetime"]),
            ),
            [],
        ),
    ],
)
def test_columns_that_we_leave_out_reach_only_a_model_that_picks_them(step, extra):
    seen = seen_by(make_pipeline(make_column_transformer(step), Anything()))
    assert set(seen) == {*FEATURES, *extra}
    pd.testing.assert_frame_equal(seen, SOURCE[list(seen)])


class Years(Anything):
    def transform(self, X):
        return year(X)


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(year),
        FunctionTransformer(lambda table: table[["opened"]].astype("int64")),
        FunctionTransformer(partial(pd.DataFrame.filter, items=["opened"])),
        Years(),
    ],
)
def test_code_that_names_a_date_gets_it(step):
    assert set(seen_by(make_pipeline(step, Anything()))) == {*FEATURES, "opened"}


@pytest.mark.parametrize("stored", [False, True])
def test_the_subject_reaches_only_a_model_that_names_it(stored, tmp_path):
    target, source = (t.assign(record_id=t.index // 3) for t in (TARGET, SOURCE))
    source.to_csv(tmp_path / "source.csv", index=False)
    inputs = {"target": target, "source": tmp_path / "source.csv" if stored else source}
    assert "subject" in opened(Anything(), **inputs)[1].extra
    for chosen, expected in [(["record_id"], 1), (make_column_selector(dtype_include="number"), 0)]:
        model = make_pipeline(make_column_transformer(("passthrough", chosen)), Anything())
        seen = seen_by(model, **inputs)
        assert list(seen) == ["record_id"] * expected + FEATURES
        pd.testing.assert_frame_equal(seen, source[list(seen)])


def test_positions_count_the_users_columns_and_an_identifier_is_blank():
    step = OneHotEncoder(handle_unknown="ignore"), [4]
    columns = make_column_transformer(step, remainder="passthrough")
    seen = seen_by(make_pipeline(columns, LogisticRegression()))
    assert seen.iloc[:, 4].tolist() == SOURCE["shop"].tolist()
    assert seen["record_id"].nunique() == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: LGBMClassifier(n_estimators=8, max_depth=1, min_data_per_group=5, cat_smooth=1),
        lambda: XGBClassifier(n_estimators=3, max_depth=1),
        lambda: HistGradientBoostingClassifier(max_iter=5, max_depth=1),
        lambda: make_pipeline(one_hot_shop(), LGBMClassifier(n_estimators=20, min_child_samples=3)),
        catboost,
        lambda: catboost(cat_features=["shop"]),
    ],
    ids=["LightGBM", "XGBoost", "scikit-learn", "pipeline", "CatBoost", "CatBoost told"],
)
def test_boosters_get_text_as_categories_quietly(make, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    holed = TARGET.assign(shop=TARGET["shop"].mask(TARGET.index < 5))
    learner, target, source = opened(make(), holed)
    model = ScoringModel(learner, target)
    scores, known = model.scores(source), SOURCE["shop"].isin(SHOPS)
    assert np.mean(scores[known] < 0.5) > 0.9
    assert (model.trees is not None) == ("CatBoost" not in learner.name)
    own = learner.task.nonconformity(model.trained.predict(source), source.y)
    np.testing.assert_allclose(scores, own, atol=1e-5)
    np.testing.assert_array_equal(model.scores(source[7:9]), scores[7:9])
    assert (capfd.readouterr(), list(tmp_path.iterdir())) == (("", ""), [])


@pytest.mark.parametrize(
    "make",
    [
        lambda: LGBMClassifier(n_estimators=3),
        lambda: XGBClassifier(n_estimators=3),
        catboost,
        lambda: make_pipeline(StandardScaler(), XGBClassifier(n_estimators=3)),
        lambda: resampling_pipeline(SMOTE(), LogisticRegression()),
        lambda: LGBMRegressor(n_estimators=3),
        lambda: XGBRegressor(n_estimators=3),
        lambda: catboost("CatBoostRegressor"),
    ],
)
def test_each_library_trains_with_a_class_missing_and_with_weights_if_it_can(make):
    model, size = make(), TARGET["size (m, net)"]
    labels = (
        pd.cut(size, [-9, -1, 0, 2.1, 9], labels=list("dcba")) if is_classifier(model) else size
    )
    table = TARGET.assign(y=labels)
    learner, target, _ = opened(model, table, table)
    assert learner.takes_weights == ("smote" not in repr(model))
    rows = target[target.y != 1]
    rows = rows.assign(weight=np.linspace(1, 2, len(rows)) if learner.takes_weights else None)
    predictions = learner.train(rows).predict(rows)
    if is_classifier(model):
        assert not predictions[:, 1].any()
        assert np.mean(predictions.argmax(axis=1) == rows.y) > 0.8
    else:
        assert np.corrcoef(predictions[:, 0], rows.y)[0, 1] > 0.9


def test_a_task_takes_one_core_unless_the_user_gave_a_number():
    models = LGBMClassifier(n_jobs=2), XGBClassifier(), RandomForestClassifier(n_jobs=-1)
    assert [opened(each)[0].model.n_jobs for each in models] == [1, 1, 1]
    assert opened(XGBClassifier(n_jobs=2))[0].model.n_jobs == 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1),
        lambda: XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1),
        lambda: HistGradientBoostingClassifier(max_iter=3),
    ],
)
def test_a_prefit_booster_scores_text_from_a_file_as_its_own_categories(make, tmp_path):
    target, source = (
        each.rename(columns={FEATURES[0]: "floor space"}).assign(y=1 * (each.y == "sold"))
        for each in (TARGET, SOURCE)
    )
    kind, columns = pd.CategoricalDtype(SHOPS[::-1].tolist()), ["shop", "floor space"]

    def typed(table):
        return table[columns].assign(shop=table.shop.where(table.shop.isin(SHOPS)).astype(kind))

    model = unfitted_copy(make()).fit(typed(target), target.y)
    source.to_csv(tmp_path / "source.csv", index=False)
    result = select(
        target[:50], tmp_path / "source.csv", "half", scorer=FrozenEstimator(model), label="y"
    )
    expected = 1 - model.predict_proba(typed(source))[source.index, source.y]
    np.testing.assert_allclose(result.scores, expected, atol=1e-5)


def test_a_prefit_model_names_the_column_that_it_misses():
    model = LogisticRegression().fit(TARGET[["floors"]].assign(rooms=1), TARGET.y)
    with pytest.raises(InputError, match="lacks: 'rooms'"):
        select(TARGET, SOURCE, "half", scorer=FrozenEstimator(model), label="y")


def test_a_matrix_has_the_values_that_the_user_gave():
    X = 1.7e9 + np.random.default_rng(0).normal(size=(100, 2))
    data = X, X[:, 0] > 1.7e9
    np.testing.assert_array_equal(seen_by(Anything(), target=data, source=data), X)


def test_a_store_with_names_feeds_a_pipeline_that_picks_by_name(tmp_path):
    TARGET.to_csv(tmp_path / "target.csv", index=False)
    ingest(tmp_path / "target.csv", tmp_path / "target.zarr", label="y")
    model = make_pipeline(one_hot_shop(), LogisticRegression())
    assert seen_by(model, target=tmp_path / "target.zarr")["shop"].tolist() == SOURCE.shop.tolist()


def test_a_forest_on_a_frame_stays_out_of_bag():
    result = select(TARGET, SOURCE, "half", scorer=RandomForestClassifier(50), label="y")
    assert result.scorer == "RandomForestClassifier, out-of-bag"
