import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from lsss_dask.tasks.thresholds import operating_points


@pytest.mark.parametrize("level", [-5, 0, 4])
def test_points_agree_with_scikit_learn(level):
    rng = np.random.default_rng(0)
    probabilities, weights = expit(level + rng.normal(size=4000)), rng.integers(3, size=4000) / 2
    y = (rng.random(4000) < probabilities) * 1
    points = operating_points(probabilities, y, weights)
    assert len(points) >= 5
    assert sorted(points, key=lambda point: -point.threshold) == list(points)
    assert min(abs(point.flagged - 0.1) for point in points) < 0.02
    for point in points:
        flagged = probabilities >= point.threshold
        assert point.flagged == pytest.approx(np.average(flagged, weights=weights))
        assert point.precision == pytest.approx(precision_score(y, flagged, sample_weight=weights))
        assert point.recall == pytest.approx(recall_score(y, flagged, sample_weight=weights))


def test_one_class_or_a_handful_of_rows_give_none():
    assert not operating_points(np.linspace(0, 1, 50), np.zeros(50, int))
    assert not operating_points(np.linspace(0, 1, 8), np.arange(8) % 2)
