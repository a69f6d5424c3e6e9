"""For each member of the model, a target that is learnt worse without it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer import adapt, blending, fit_source, for_new_site
from lsss_dask.tasks.likelihood import Classes, Numbers


def draw(n, seed, label, n_columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, n_columns))
    return Rows(X, label(X) + 0.2 * rng.normal(size=n))


def fit_of(source, label, n_columns):
    """How much of the labels the first guess follows, whatever its level and slope."""
    test = draw(1000, 9, label, n_columns)
    return np.corrcoef(source.first_guess(test.X)[:, 0], test.y)[0, 1] ** 2


@pytest.mark.parametrize(
    ("part", "label"),
    [
        ("unfolded", lambda X: np.sign(np.sin(8 * X[:, 0]))),  # trees, for sharp steps
        ("heads", lambda X: abs(X.sum(axis=1))),  # the network, for a fold across all columns
    ],
)
def test_the_source_needs(part, label):
    source = fit_source(draw(1500, 0, label, 8), Numbers())
    assert fit_of(source, label, 8) > fit_of(replace(source, **{part: None}), label, 8) + 0.1


def test_the_pooled_network_lets_a_column_explain_the_level_of_a_new_site():
    def at(height, seed):
        rows = draw(200, seed, lambda X: X[:, 1] + height, 2)
        return replace(rows, X=np.c_[height + 0.01 * rows.X[:, 0], rows.X[:, 1]])

    sites = [at(height, height).assign(site=np.full(200, height)) for height in range(5)]
    source, new = fit_source(Rows.stack(sites), Numbers()), at(5.5, 9)
    with_it, without = (
        abs(for_new_site(each).predict(new.X)[:, 0] - new.y).mean()
        for each in (source, replace(source, pooled=None))
    )
    assert with_it < 0.9 * without


def test_the_trend_carries_over_where_each_site_has_quirks_of_its_own():
    def at(site):
        rng = np.random.default_rng(site)
        X, phases = rng.lognormal(size=(400, 8)), rng.uniform(0, 7, 8)
        signal = (0.3 * np.log(X) + 0.6 * np.sin(5 * np.log(X) + phases)).sum(axis=1)
        return Rows(X, (signal > rng.logistic(size=400)).astype(int))

    sites = [at(site).assign(site=np.full(400, site)) for site in range(4)]
    source, new = fit_source(Rows.stack(sites), Classes(2)), Rows.stack([*map(at, range(5, 15))])
    with_it, without = (
        roc_auc_score(new.y, for_new_site(each).predict(new.X)[:, 1])
        for each in (source, replace(source, pooled=None))
    )
    assert with_it > without + 0.01


def smooth(X):
    return np.sin(2 * X[:, 0]) + X[:, 1]


@pytest.mark.parametrize(
    ("member", "effort", "label", "n_columns"),
    [
        ("forest", "light", lambda X: X[:, 2] * X[:, 3], 4),
        ("guided forest", "full", lambda X: np.sign(smooth(X)) * np.sign(X[:, 2]), 3),
        ("boosted trees", "full", lambda X: np.sign(np.sin(4 * X[:, 5:8])).sum(axis=1), 12),
    ],
)
def test_the_target_needs(monkeypatch, member, effort, label, n_columns):
    source = fit_source(draw(600, 0, smooth, n_columns), Numbers(), effort=effort)
    target, test = draw(300, 1, label, n_columns), draw(1000, 2, label, n_columns)
    with_it, hedges = adapt(source, target).model.predict(test.X), blending.hedges
    monkeypatch.setattr(
        blending, "hedges", lambda *given: {k: v for k, v in hedges(*given).items() if k != member}
    )
    without = adapt(source, target).model.predict(test.X)
    assert r2_score(test.y, with_it) > r2_score(test.y, without) + 0.03
