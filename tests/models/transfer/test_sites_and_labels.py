"""What the sites teach about a new one, and labels that are amounts, skewed or uneven."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, mean_tweedie_deviance, r2_score

from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.models.transfer import adapt, fit_alone, fit_source, for_new_site
from lsss_dask.tasks.likelihood import Amounts, Classes, Medians, Numbers


def draw(n, seed, label):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return Rows(X, label(X, rng))


def curve(X):
    return 2 * X[:, 0] + np.sin(2 * X[:, 1])


def site(n, seed, level=0.0):
    return draw(n, seed, lambda X, rng: curve(X) + level + rng.normal(size=n))


@cache
def network(level_sd):
    levels = level_sd * np.linspace(-1.6, 1.6, 9)
    sites = [site(200, i, level).assign(site=np.full(200, i)) for i, level in enumerate(levels)]
    return fit_source(Rows.stack(sites), Numbers(), effort="light")


def inside(model, rows, level=0.9):
    lower, upper = model.interval(rows.X, level).T
    return (lower <= rows.y) & (rows.y <= upper)


def test_the_prior_on_the_level_is_how_much_the_sites_differ():
    assert network(0).priors.level < 0.3
    assert network(2).priors.level == pytest.approx(2, rel=0.35)


@pytest.mark.parametrize("level_sd", [0, 2])
def test_more_labels_do_not_hurt(level_sd):
    source, scores = network(level_sd), []
    for seed, level in enumerate(level_sd * np.linspace(-1.5, 1.5, 8)):
        own, test = site(30, 20 + seed, level), site(500, 50 + seed, level)
        models = [for_new_site(source), *(adapt(source, own[:n]).model for n in (1, 5, 30))]
        scores.append([r2_score(test.y, model.predict(test.X)) for model in models])
    assert np.diff(np.mean(scores, axis=0)).min() > -0.015


def test_a_target_like_no_site_is_believed_after_a_few_rows():
    test = site(500, 2, level=50)
    model = adapt(network(0), site(4, 1, level=50)).model
    assert r2_score(test.y, model.predict(test.X)) > 0.65


@pytest.mark.parametrize("level_sd", [0, 2])
def test_intervals_for_a_new_site_are_as_wide_as_sites_differ(level_sd):
    levels = level_sd * np.linspace(-1.5, 1.5, 10)
    new = Rows.stack([site(200, 30 + i, level) for i, level in enumerate(levels)])
    assert inside(for_new_site(network(level_sd)), new).mean() == pytest.approx(0.92, abs=0.05)


@pytest.mark.parametrize("n_rows", [3, 12, 40])
def test_a_few_rows_borrow_the_sites_errors_for_a_level_that_they_cannot_support(n_rows):
    models = [adapt(network(0), site(n_rows, seed)).model for seed in range(20, 32)]
    assert 0.955 < np.mean([inside(each, site(500, 1), 0.98) for each in models]) < 0.999


def test_one_source_says_nothing_of_intervals_at_another_site():
    source = fit_source(site(300, 0), Numbers(), effort="light")
    with pytest.raises(InputError, match="3 held-out rows support"):
        adapt(source, site(3, 1)).model.require_level(0.9)


def rare_third(X, rng):
    return np.where(X[:, 1] + rng.normal(0, 0.1, len(X)) > 2, 2, X[:, 0] > 0)


def test_a_class_that_the_target_lacks_by_chance_is_still_predicted():
    source = fit_source(draw(3000, 0, rare_third), Classes(3), effort="light")
    target, test = draw(100, 1, rare_third), draw(3000, 2, rare_third)
    model = adapt(source, target[target.y < 2][:60]).model
    assert np.mean(model.decide(model.predict(test.X[test.y == 2])) == 2) > 0.7


def test_balanced_accuracy_finds_a_rare_class():
    def rare(X, rng):
        return (1.2 * X[:, 0] - 3 + rng.logistic(size=len(X)) > 0) * 1

    test, scores = draw(3000, 1, rare), []
    for balanced in (False, True):
        model = fit_alone(draw(400, 0, rare), Classes(2, balanced), effort="light").model
        scores.append(balanced_accuracy_score(test.y, model.decide(model.predict(test.X))))
    assert scores[0] < 0.58
    assert scores[1] > 0.66


def counts(X, rng):
    return rng.poisson(np.exp(X[:, 0] + X[:, 1] / 2)).astype(float)


def claims(X, rng):
    return (rng.random(len(X)) < 0.4) * rng.gamma(2, 100 * np.exp(X[:, 0]))


@pytest.mark.parametrize("label", [counts, claims])
def test_amounts_add_up_stay_above_zero_and_are_covered_whether_small_or_large(label):
    source = fit_source(draw(3000, 0, label), Numbers(), effort="light")
    model, test = adapt(source, draw(400, 1, label)).model, draw(9000, 2, label)
    predicted = model.predict(test.X)[:, 0]
    assert isinstance(model.likelihood, Amounts)
    others = [adapt(source, draw(200, seed, label)).model for seed in range(3, 9)]
    totals = [each.predict(test.X).sum() for each in others]  # one target's own total is noisy
    assert np.mean(totals) == pytest.approx(test.y.sum(), rel=0.1)
    assert min(predicted.min(), model.interval(test.X).min()) >= 0
    thirds = inside(model, test)[predicted.argsort()].reshape(3, -1).mean(axis=1)
    assert thirds.min() > 0.85


def test_positive_labels_with_even_noise_stay_on_their_own_scale():
    rows = draw(1500, 0, lambda X, rng: np.exp(X[:, 0].clip(-2, 2)) + 3 + rng.uniform(-2, 2, 1500))
    assert type(fit_source(rows, Numbers(), effort="light").likelihood) is Numbers


def test_a_target_with_negative_labels_is_not_held_to_the_amounts_of_its_source():
    source = fit_source(draw(1000, 0, counts), Numbers(), effort="light")
    test = site(500, 2)
    assert r2_score(test.y, adapt(source, site(100, 1)).model.predict(test.X)) > 0.6


def test_predictions_stay_within_a_rating_s_scale():
    def stars(X, rng):
        return (3 + 2 * X[:, 0] + rng.normal(0, 0.3, len(X))).round().clip(1, 5)

    model, X = fit_alone(draw(300, 0, stars), Numbers(), effort="light").model, 3 * site(500, 1).X
    assert (model.predict(X).min(), model.predict(X).max()) == (1, 5)
    assert (model.interval(X).min(), model.interval(X).max()) == (1, 5)


def test_intervals_follow_noise_that_depends_on_a_column_and_is_skewed():
    def uneven(X, rng):
        return curve(X) + np.where(X[:, 2] > 0, 6, 1) * (rng.exponential(size=len(X)) - 1)

    model = adapt(fit_source(draw(3000, 0, uneven), Numbers()), draw(300, 1, uneven)).model
    test = draw(4000, 2, uneven)
    noisy, sides = test.X[:, 2] > 0, abs(model.interval(test.X) - model.predict(test.X))
    assert min(inside(model, test)[noisy].mean(), inside(model, test)[~noisy].mean()) > 0.85
    assert sides[noisy].mean() > 2.5 * sides[~noisy].mean()
    assert sides[noisy, 1].mean() > 1.3 * sides[noisy, 0].mean()


def test_medians_ignore_a_long_tail():
    def delayed(X, rng):
        return curve(X) + (rng.random(len(X)) < 0.2) * rng.exponential(50, len(X))

    source, test = fit_source(draw(1500, 0, delayed), Medians(), effort="light"), site(500, 2)
    predicted = adapt(source, draw(150, 1, delayed)).model.predict(test.X)[:, 0]
    assert abs(predicted - curve(test.X)).mean() < 0.6  # the mean lies 10 above


def test_medians_overrule_a_region_where_the_source_is_wrong():
    wrong = draw(1000, 0, lambda X, rng: curve(X) + 4 * (X[:, 2] > 0.7))
    target, X = draw(80, 1, lambda X, rng: curve(X) + rng.normal(0, 0.3, 80)), site(500, 2).X
    model = adapt(fit_source(wrong, Medians(), effort="light"), target).model
    assert abs(model.predict(X)[:, 0] - curve(X)).mean() < 0.45


def test_probabilities_are_tempered_by_rows_on_which_they_were_too_sure():
    def sharp(X, rng):
        return (3 * X[:, 0] + rng.logistic(size=len(X)) > 0) * 1

    model = fit_alone(draw(200, 0, sharp), Classes(2), effort="light").model
    later = draw(2000, 1, lambda X, rng: sharp(X / 3, rng))
    margins = model.calibrated(later, model.predict(later.X)).margins(later.X)
    assert np.polyfit(later.X[:, 0], margins[:, 0], 1)[0] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("likelihood", "y"),
    [
        (Classes(2), np.array([0, 1, 1, 0])),
        (Classes(3), np.array([0, 2, 1, 0])),
        (Numbers(), np.array([0.0, 3, -1, 2])),
        (Medians(), np.array([0.0, 3, -1, 2])),
        (Amounts(), np.array([0.0, 3, 1, 2])),
    ],
)
def test_slopes_are_the_derivatives_of_the_losses(likelihood, y):
    outputs = likelihood.outputs(y)
    margins, step = np.random.default_rng(0).normal(size=(2, *outputs.shape))
    (above, _), (below, _) = (likelihood.losses(margins + h * step, outputs) for h in (1e-6, -1e-6))
    expected = (likelihood.losses(margins, outputs)[1] * step).sum(axis=1)
    np.testing.assert_allclose((above - below) / 2e-6, expected, atol=1e-5)


def test_the_loss_of_amounts_is_half_the_tweedie_deviance():
    y, margins = np.array([0.0, 3, 1, 20]), np.array([[0.3], [-1], [0], [2]])
    losses, _ = Amounts().losses(margins, Amounts().outputs(y))
    expected = mean_tweedie_deviance(y, np.exp(margins[:, 0]), power=1.5)
    assert 2 * losses.mean() == pytest.approx(expected, rel=1e-5)
