from itertools import product
from math import comb

import numpy as np
import pytest
from scipy.special import logit

import transfer_toys as toys
from lsss_dask.fitting.marginals import Marginals
from lsss_dask.models.attribution.model_parts import ModelParts


def explained(model, X, typical=True):
    rows = Marginals.of(X, toys.CATEGORICAL).typical_rows(64) if typical else None
    return ModelParts(model, np.arange(X.shape[1]), rows)


def shapley_values(outcome, row, others):
    """By enumeration. The columns outside a set take their values from the other rows."""
    n, values = len(row), np.zeros(len(row))
    for present in map(np.array, product([False, True], repeat=n)):
        worth, size = outcome(np.where(present, row, others)).mean(), present.sum()
        joined, joining = (1 / n / (comb(n - 1, k) or 1) for k in (max(size - 1, 0), size))
        values += worth * np.where(present, joined, -joining)
    return values


@pytest.mark.parametrize("typical", [True, False])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_parts_add_up_in_any_batch_and_spare_idle_columns(n_classes, typical):
    X, y = toys.table(150, n_classes, 1)
    model, new = toys.adapt(toys.source(n_classes), X, y), toys.table(200, n_classes, 2)[0]
    classes, explain = np.arange(200) % max(n_classes, 1), explained(model, X, typical)
    parts, own = explain(new, classes), model.predict(new)[np.arange(200), classes]
    np.testing.assert_allclose(parts.sum(axis=1), logit(own) if n_classes else own, atol=1e-9)
    assert len(set(parts[:, -1])) == max(n_classes, 1)
    for rows in (np.s_[7:8], np.s_[130:171]):
        np.testing.assert_array_equal(explain(new[rows], classes[rows]), parts[rows])
    sizes = abs(parts).mean(axis=0)
    assert sizes[4:6].max() < min(sizes[:4].min(), 0.25 * sizes[0])


@pytest.mark.parametrize("kind", ["number", "amount", "two classes", "three classes"])
def test_parts_are_near_the_exact_shapley_values_of_the_whole_model(kind):
    n_classes = {"two classes": 2, "three classes": 3}.get(kind, 0)
    X, y = toys.table(200, n_classes, 1)
    source = toys.source(n_classes)
    if kind == "amount":
        theirs, labels = toys.table(1500, 0, 0)
        source, y = (
            toys.fit_source(theirs, np.exp(labels / 2), None, 0, toys.CATEGORICAL),
            np.exp(y / 2),
        )
    model, new = toys.adapt(source, X, y), toys.table(12, n_classes, 2)[0]

    def outcome(rows):
        predictions = model.predict(rows)[:, -1]
        return logit(predictions) if n_classes else predictions

    exact = np.array([shapley_values(outcome, row, X) for row in new])
    parts = explained(model, X)(new, np.full(12, max(n_classes - 1, 0)))[:, :-1]
    assert np.square(parts - exact).sum() < 0.08 * np.square(exact).sum()


def test_sparse_rows_have_parts_only_for_their_own_words_in_a_linear_model():
    model = toys.adapt(toys.fit_source(*toys.documents(400, 0), None, 2), *toys.documents(30, 1))
    new = toys.documents(20, 2)[0]
    parts = ModelParts(model, np.arange(600), None)(new, np.ones(20, int))
    np.testing.assert_allclose(parts.sum(axis=1), logit(model.predict(new)[:, 1]), atol=1e-9)
    assert abs(parts[:, :-1][new.toarray() == 0]).sum() < 0.2 * abs(parts[:, :-1]).sum()
