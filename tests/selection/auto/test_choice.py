import numpy as np
import pytest

from lsss_dask.selection.auto.choice import choose, estimates_of
from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, MIDDLE, POOLED
from lsss_dask.tasks.metrics import Measured


def measured(values, noise, seed=0, sign=1):
    """Independent errors of about this size."""
    influence = np.random.default_rng(seed).normal(0, noise / 10, (5, 100))
    return Measured(np.array(values), influence, sign)


@pytest.mark.parametrize(
    ("alike", "trees", "start"), [(False, False, LOW), (False, True, MIDDLE), (True, True, FULL)]
)
def test_only_evidence_moves_the_choice_from_its_start(alike, trees, start):
    values = [0.7, 0.81, 0.8, 0.8, 0.8]
    assert choose(measured(values, 0.05), "r2", alike, trees) == start
    assert choose(measured(values, 0.001), "r2", alike, trees) == POOLED
    assert choose(measured(values, 0.1, sign=-1), "mae", alike, trees) == ALONE


@pytest.mark.parametrize("sign", [1, -1])
def test_the_choice_agrees_with_its_estimates(sign):
    for seed in range(300):
        found = measured(np.random.default_rng(seed).normal(0.7, 0.03, 5), 0.02, seed, sign)
        candidate = choose(found, "auc", alike=bool(seed % 2), trees=bool(seed % 3))
        alone, pooled, chosen = vars(estimates_of(found, candidate, "auc", 0.8)).values()
        least = -chosen.gain_error * (1 if seed % 2 else 0.5 if seed % 3 else 0)
        assert alone.gain == 0
        assert least <= chosen.gain <= abs(found.over(ALONE).values[candidate]) + 1e-12
        assert (
            chosen.gain
            >= pooled.gain - (2 if seed % 6 == 0 else 1.5) * found.over(candidate).errors[POOLED]
        )
        assert chosen.value == found.values[candidate]
        assert chosen.gain == pytest.approx(sign * (chosen.value - alone.value))


@pytest.mark.parametrize(
    ("loss", "metric", "alike", "kept"),
    [(1.5, "auc", True, True), (3, "auc", True, False), (1.5, "auc", False, False),
     (1.5, "r2", True, False)],
)  # fmt: skip
def test_a_source_that_is_alike_survives_a_doubtful_loss_in_a_ranking(loss, metric, alike, kept):
    influence = np.outer([0, 1, 1, 1, 1], np.resize([0.002, -0.002], 100))  # errors of 0.02
    found = Measured(0.8 - 0.02 * loss * (np.arange(5) != ALONE), influence)
    assert (choose(found, metric, alike, trees=False) != ALONE) == kept


@pytest.mark.parametrize(("candidate", "chosen"), [(MIDDLE, MIDDLE), (FULL, LOW), (POOLED, LOW)])
def test_a_long_step_from_a_low_start_takes_more_evidence(candidate, chosen):
    leading = np.arange(5) == candidate
    influence = np.outer(leading, np.resize([0.002, -0.002], 100))
    values = np.array([0.7, 0.799, 0.8, 0.799, 0.799]) + 0.03 * leading  # by 1.4 standard errors
    assert choose(Measured(values, influence), "auc", alike=False, trees=False) == chosen


def test_the_less_of_the_target_was_trained_on_the_less_gain_is_promised():
    found = measured([0.7, 0.6, 0.8, 0.8, 0.8], 0.01)
    whole, most, little = (estimates_of(found, LOW, "r2", s).chosen.gain for s in (1, 0.8, 0.02))
    assert pytest.approx(0.1) == whole
    assert whole > most > 0.05 > little > 0


def test_a_doubtful_gain_in_auc_is_mostly_put_down_to_luck():
    clear, doubtful = (
        estimates_of(measured([0.7, 0.6, 0.8, 0.8, 0.8], noise), LOW, "auc", 1).chosen.gain
        for noise in (0.001, 0.1)
    )
    assert clear == pytest.approx(0.1, abs=0.001)
    assert 0 < doubtful < 0.03
