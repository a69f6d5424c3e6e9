"""`predict` and `evaluate` lose a worker in the middle of a block."""

import numpy as np
import pandas as pd
import pytest

import lsss_dask
from toys import blobs, store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("predict"), blobs(25_000, 2, n_features=3)
    model = lsss_dask.fit(blobs(60, 1, n_features=3), (X[:400], y[:400]), out=folder / "model")
    return model, store(f"{folder}/new", X, y, chunk_rows=4096)


def lose_a_worker(processes, job, *inputs, **options):
    processes.brake.touch()
    processes.scheduler(), processes.worker()
    submitted = lsss_dask.submit(job, *inputs, client=processes.address, **options)
    processes.kill(processes.held())
    processes.brake.unlink()
    processes.worker()
    result = submitted.wait()
    assert len(processes.saved()) == len(set(processes.saved())) > 2  # no block was done twice
    return result


@pytest.mark.parametrize("name", ["p.parquet", "parts"])
def test_predict(given, processes, tmp_path, name):
    model, data = given
    assert lose_a_worker(processes, "predict", model.out, data, to=tmp_path / name).n_rows == 25_000
    written = pd.read_parquet(tmp_path / name)
    np.testing.assert_array_equal(written.row, np.arange(25_000))
    np.testing.assert_allclose(written.probability_1, model.predict_proba(data)[:, 1], atol=1e-6)
    assert sorted(path.name for path in tmp_path.glob(f"{name}*")) == [name, f"{name}.job"]


def test_evaluate(given, processes, out):
    model, data = given
    audit = lose_a_worker(processes, "evaluate", model.out, data, out=out)
    assert audit.verdict == lsss_dask.evaluate(model, data).verdict
