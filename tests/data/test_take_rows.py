import numpy as np
import pytest
import scipy.sparse as sp

import lsss_dask
from lsss_dask.arrays import take_rows
from toys import blobs, small_forest

X = sp.random(30, 7, 0.3, "csr", np.float32, random_state=0)


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csr_array])
@pytest.mark.parametrize(
    "index", [np.s_[:], np.s_[3:9], np.s_[-4:], np.s_[9:3], np.s_[25:99], np.s_[::2], [4, 1]]
)
def test_rows_are_those_that_scipy_takes(kind, index):
    taken = take_rows(kind(X), index)
    taken.check_format(full_check=True)
    assert (type(taken), taken.dtype) == (kind, X.dtype)
    np.testing.assert_array_equal(taken.toarray(), X.toarray()[index])


def test_a_run_of_sparse_rows_is_no_copy():
    assert np.shares_memory(take_rows(X, np.s_[3:9]).data, X.data)


def test_a_job_leaves_an_unsorted_sparse_source_as_it_was():
    (features, y), backwards = blobs(300, 1), np.arange(6)[::-1]
    source = sp.csr_matrix(features)[:, backwards]
    before = source.indices.copy(), source.data.copy()
    assert not source.has_sorted_indices
    lsss_dask.select((source[:60], y[:60]), (source, y), "peak", scorer=small_forest())
    np.testing.assert_equal((source.indices, source.data), before)
