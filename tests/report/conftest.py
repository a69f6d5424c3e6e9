import pytest

import lsss_dask
from lsss_dask.examples import labs
from toys import blobs, small_forest


@pytest.fixture(scope="session")
def selection(tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "run.zarr"
    return lsss_dask.select(blobs(60), blobs(400, seed=1), scorer=small_forest(), out=out)


@pytest.fixture(scope="session")
def selections(tmp_path_factory):
    X, y = blobs(300, seed=2)
    sources = {"flipped": (X, 1 - y), "alike": blobs(300, seed=1)}
    out = tmp_path_factory.mktemp("report") / "several.zarr"
    return lsss_dask.select(blobs(60), sources, rule="half", scorer=small_forest(), out=out)


@pytest.fixture(scope="session")
def clipping():
    return lsss_dask.clip(labs().sources)
