from dataclasses import replace

import numpy as np
import pytest

from lsss_dask.data.dataset import Block, MemoryDataset, in_memory
from lsss_dask.data.sampling import STRIPE_ROWS, Sampler
from lsss_dask.data.sources import SourceInput
from lsss_dask.engine.sampling import draw
from lsss_dask.seeding import row_keys

N_ROWS = 12 * STRIPE_ROWS


def one_stratum(rows, name):
    return rows.assign(stratum=np.zeros(len(rows), np.intp)), (0,)


@pytest.mark.parametrize("chunk_rows", [10_000, 5 * STRIPE_ROWS + 1, N_ROWS])
def test_stripes_that_share_a_chunk_share_one_read(monkeypatch, chunk_rows):
    data = in_memory("it", np.arange(N_ROWS, dtype=float)[:, None])
    data = replace(data, chunk_rows=chunk_rows)
    sampler = Sampler(seed=0, purpose="sample", share=0.01, stripes=6)
    first_chunks, read = [], MemoryDataset.read

    def counted(self, start, stop):
        first_chunks.append(start // chunk_rows)
        return read(self, start, stop)

    monkeypatch.setattr(MemoryDataset, "read", counted)
    sample = draw(sampler, one_stratum, SourceInput(0, "it", 0), Block(data, 0, N_ROWS))

    assert len(first_chunks) == len(set(first_chunks))
    seen = np.concatenate([np.arange(*span) for span in sampler.spans(data, 0, N_ROWS)])
    expected = seen[row_keys(0, N_ROWS, 0, "sample")[seen] / 2**64 < 0.01]
    np.testing.assert_array_equal(np.sort(sample.rows.X[:, 0]), expected)
    assert sample.sizes.sum() == N_ROWS // 2
