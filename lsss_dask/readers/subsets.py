"""The rows of a data set as a stream again, to be stored."""

from collections.abc import Iterator

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.rows import Rows

_CHUNKS_A_READ = 8


def numbered_rows(data: Dataset) -> Iterator[Rows]:
    """All rows in order, each with its number in its file as `extra["row"]`."""
    step = _CHUNKS_A_READ * data.chunk_rows
    for start in range(0, data.n_rows, step):
        stop = min(start + step, data.n_rows)
        numbers = data.row_numbers(start, stop)
        for rows in Block(data, start, stop):
            yield rows.assign(row=numbers[rows.start - start : rows.stop - start])
