"""Candidates and decisions, on made-up counts and predictions."""

from dataclasses import replace

import numpy as np
import pytest

from lsss_dask.conformal.rules import Evidence
from lsss_dask.conformal.summary import Bins
from lsss_dask.data.sampling import Sampler
from lsss_dask.models.learner import default_estimator
from lsss_dask.models.scorers import Target
from lsss_dask.selection.auto import choosing
from lsss_dask.selection.auto.candidates import (
    ALONE,
    CANDIDATES,
    CAUTIOUS,
    EVEN,
    POOLED,
    Candidate,
    SourceSample,
)
from lsss_dask.selection.auto.trials import MOST_TARGET_ROWS, Trials
from lsss_dask.selection.outcome import Estimate, Estimates

CODES = np.arange(200) % 2


@pytest.fixture(scope="module")
def source():
    """An offer, and the scores and classes of the source that it was sampled from."""
    rng = np.random.default_rng(0)
    target_scores, scores = rng.beta(1, 4, 200).round(2), rng.random(50_000).round(2)
    codes = (rng.random(50_000) < 0.02).astype(np.int32)
    bins = Bins.of(target_scores, 0.2)
    evidence = Evidence(
        bins, bins.histogram(scores, codes, 2), bins.histogram(target_scores, CODES, 2)
    )
    sample = Sampler(len(codes), 1000, 200, seed=0).extend(None, scores[:, None], codes, 0)
    return SourceSample.of(evidence, sample, np.array([100.0, 100.0])), bins, scores, codes


@pytest.mark.parametrize("candidate", CANDIDATES)
def test_the_sample_carries_the_weight_that_the_source_gets(source, candidate):
    offer, bins, scores, codes = source
    weights = offer.cut(candidate, weighted=True).weigh(scores, codes, 0, bins)
    sampled = offer.sample_weights(candidate, offer.places(offer.X[:, 0]))
    totals = np.bincount(codes, weights)
    np.testing.assert_allclose(np.bincount(offer.codes, sampled), totals, rtol=1e-6)
    assert weights.max() <= 1
    assert (totals <= candidate.weight * 100 * (1 + 1e-6)).all()
    assert sampled @ offer.X[:, 0] == pytest.approx(weights @ scores, rel=0.2)


@pytest.mark.parametrize("candidate", CANDIDATES)
def test_without_weights_as_many_rows_are_kept(source, candidate):
    offer, bins, scores, codes = source
    weighted, plain = (offer.cut(candidate, w).weigh(scores, codes, 0, bins) for w in (True, False))
    assert set(plain) <= {0, 1}
    assert not plain[weighted == 0].any()
    np.testing.assert_allclose(np.bincount(codes, plain), np.bincount(codes, weighted), atol=1)


def predictions(rng, skills, disagreement=0.5):
    """Models that share most of their noise; each one's AUC rises with its skill."""
    own_noise = disagreement * rng.normal(size=(len(skills), len(CODES)))
    values = np.outer(skills, CODES) + rng.normal(size=len(CODES)) + own_noise
    return np.stack([-values, values], axis=2)


def skills(others=1.0, **chosen):
    named = {"alone": ALONE, "even": EVEN, "pooled": POOLED, "cautious": CAUTIOUS}
    by_candidate = {named[name]: skill for name, skill in chosen.items()}
    return [by_candidate.get(candidate, others) for candidate in CANDIDATES]


@pytest.mark.parametrize(
    ("p_value", "shortfall", "expected"), [(0.5, 0, POOLED), (1e-9, 0, EVEN), (0.5, 5, CAUTIOUS)]
)
def test_the_start_stands_when_nothing_beats_it(p_value, shortfall, expected):
    beliefs = predictions(np.random.default_rng(0), skills(alone=0.5), disagreement=0)
    assert choosing.decide(beliefs, CODES, p_value, shortfall, seed=0).candidate == expected


@pytest.mark.parametrize("shortfall", [0, 5])
@pytest.mark.parametrize(("better", "expected"), [("even", EVEN), ("alone", ALONE)])
def test_a_clear_lead_wins_from_any_start(shortfall, better, expected):
    beliefs = predictions(np.random.default_rng(0), skills(**{better: 2.0}))
    assert choosing.decide(beliefs, CODES, 0.5, shortfall, seed=0).candidate == expected


def test_an_unlike_source_that_changes_nothing_is_left_out():
    beliefs = predictions(np.random.default_rng(0), skills(), disagreement=0)
    assert choosing.decide(beliefs, CODES, 0.5, 5, seed=0).candidate == ALONE


def test_choosing_among_equals_does_not_inflate_the_estimate():
    rng = np.random.default_rng(0)
    decisions = [
        choosing.decide(predictions(rng, skills(alone=0.5)), CODES, 0.5, 5, seed)
        for seed in range(150)
    ]
    # Pooling is as good as any choice, and its estimate was not picked for being high.
    excess = np.mean([d.estimates.chosen.auc - d.estimates.pooled.auc for d in decisions])
    removed = np.mean([d.optimism for d in decisions])
    assert removed > 0.008
    assert abs(excess) < removed / 2


def decision(candidate, start=CAUTIOUS, gain=0.0):
    estimate = Estimate(0.8, 0.03, gain, 0.01)
    return choosing.Decision(candidate, start, Estimates(estimate, estimate, estimate), 0.0)


def test_sources_share_their_weight():
    helpful, better = decision(EVEN, gain=0.05), decision(Candidate("half", 4), gain=0.05)
    pooled = decision(POOLED, start=POOLED)
    plan = choosing.joint_plans([helpful, helpful, better, decision(CAUTIOUS), pooled])[2]
    assert [candidate.weight for candidate in plan] == [1 / 4, 1 / 4, 2, 0, np.inf]


def trials_for(codes):
    classes = tuple(range(codes.max() + 1))
    return Trials.of(default_estimator(), None, Target(codes[:, None], codes, classes), seed=0)


@pytest.mark.parametrize(("class_weight", "expected"), [(None, [90, 10]), ("balanced", [50, 50])])
def test_classes_are_added_in_the_proportions_that_the_estimator_sees(class_weight, expected):
    estimator = default_estimator().set_params(svm__class_weight=class_weight)
    trials = replace(trials_for(np.repeat([0, 1], [90, 10])), estimator=estimator)
    assert trials.whole_target.tolist() == expected


def test_every_fold_trains_on_every_class():
    codes = np.repeat([0, 1, 2, 3], [9, 3, 2, 1])
    trials = trials_for(codes)
    assert sorted(np.concatenate(trials.held_out)) == list(range(14))
    for fold in range(len(trials.held_out)):
        assert set(codes[trials.training_rows(fold)]) == {0, 1, 2, 3}


def test_a_large_target_bounds_the_work_and_keeps_its_rare_class():
    trials = trials_for(np.repeat([0, 1, 2], [50_000, 50_000, 20]))
    assert len(trials.target.codes) < 1.05 * MOST_TARGET_ROWS
    assert len(trials.held_out) <= 2
    assert (trials.target.codes == 2).sum() == 20
