import numpy as np
import pytest

from lsss_dask.selection.auto.choice import choose, estimates_of
from lsss_dask.selection.auto.scales import ALONE, FULL, LOW, POOLED
from lsss_dask.tasks.metrics import Measured


def measured(values, noise, seed=0, sign=1):
    """Independent errors of about this size."""
    influence = np.random.default_rng(seed).normal(0, noise / 10, (5, 100))
    return Measured(np.array(values), influence, sign)


@pytest.mark.parametrize(("alike", "start"), [(False, LOW), (True, FULL)])
def test_only_evidence_moves_the_choice_from_its_start(alike, start):
    values = [0.7, 0.81, 0.8, 0.8, 0.8]
    assert choose(measured(values, 0.05), alike) == start
    assert choose(measured(values, 0.001), alike) == POOLED
    assert choose(measured(values, 0.5, sign=-1), alike) == ALONE


@pytest.mark.parametrize("sign", [1, -1])
def test_the_choice_agrees_with_its_estimates(sign):
    for seed in range(300):
        found = measured(np.random.default_rng(seed).normal(0.7, 0.03, 5), 0.02, seed, sign)
        candidate = choose(found, alike=bool(seed % 2))
        alone, pooled, chosen = vars(estimates_of(found, candidate, "auc", 0.8)).values()
        assert 0 == alone.gain <= chosen.gain <= found.over(ALONE).values[candidate]
        assert chosen.gain >= pooled.gain - 1.5 * found.over(candidate).errors[POOLED]
        assert chosen.value == found.values[candidate]
        assert chosen.gain == pytest.approx(sign * (chosen.value - alone.value))


def test_the_less_of_the_target_was_trained_on_the_less_gain_is_promised():
    found = measured([0.7, 0.6, 0.8, 0.8, 0.8], 0.01)
    whole, most, little = (estimates_of(found, LOW, "auc", s).chosen.gain for s in (1, 0.8, 0.02))
    assert pytest.approx(0.1) == whole
    assert whole > most > 0.05 > little > 0
