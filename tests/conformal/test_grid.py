import numpy as np
import pytest

from lsss_dask.conformal.grid import steps_for


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("votes", "steps"), [(1, 1000), (100, 1000), (30, 990), (7, 994), (600, 600), (1024, 1024)]
)
def test_the_grid_contains_the_scores_own(votes, steps, dtype):
    assert steps_for(1 - (np.arange(votes + 1) / votes).astype(dtype)) == steps


def test_scores_without_a_grid_get_a_thousand_steps():
    assert steps_for(np.random.default_rng(0).random(50)) == 1000
