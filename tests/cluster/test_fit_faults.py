"""A fit that loses its workers gives the model of an undisturbed local run."""

import numpy as np
import pytest

import lsss_dask
from toys import blobs, store

pytestmark = pytest.mark.slow


def test_the_only_worker_is_killed_and_another_takes_over(processes, tmp_path, out):
    target, source, (new, _) = blobs(60), blobs(25_000, 1), blobs(50, 2)
    expected = lsss_dask.fit(target, source, sample_rows=600)
    processes.brake.touch()
    processes.scheduler(), processes.worker()
    path = store(tmp_path / "source", *source, chunk_rows=4096)
    job = lsss_dask.submit("fit", target, path, out=out, client=processes.address, sample_rows=600)
    processes.kill(processes.held())
    processes.brake.unlink()
    processes.worker()
    model = job.wait()
    np.testing.assert_array_equal(model.predict_proba(new), expected.predict_proba(new))
    assert model.estimates == expected.estimates
    assert len(processes.saved()) == len(set(processes.saved()))  # no block was drawn twice


def test_every_site_and_then_a_new_one_are_submitted(processes, tmp_path, out):
    sites, target, (new, _) = [blobs(150, seed) for seed in range(3)], blobs(20, 3), blobs(50, 4)
    everyone = lsss_dask.fit(None, sites)
    processes.scheduler(), processes.worker()
    submitted = lsss_dask.submit("fit", None, sites, out=out, client=processes.address).wait()
    assert (submitted.sites, submitted.new_site) == (everyone.sites, everyone.new_site)
    ours = lsss_dask.submit("fit", target, out, out=tmp_path / "ours", client=processes.address)
    expected = lsss_dask.fit(target, everyone).predict_proba(new)
    np.testing.assert_array_equal(ours.wait().predict_proba(new), expected)
