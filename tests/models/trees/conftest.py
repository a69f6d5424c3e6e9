import numpy as np
import pytest

from lsss_dask.models.trees import walk


@pytest.fixture(params=["masks", "walk"])
def method(request, monkeypatch):
    monkeypatch.setattr(walk, "STEPS_PER_VISIT", np.inf if request.param == "masks" else -np.inf)
