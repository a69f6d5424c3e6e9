"""A summary comes back as it was stored, in few files, or is refused."""

from dataclasses import dataclass

import numpy as np
import pytest
import zarr

from lsss_dask import InputError
from lsss_dask.arrays import Floats
from lsss_dask.store.output import Output
from lsss_dask.store.summaries import read_summary


@dataclass(frozen=True)
class Record:
    arrays: tuple[Floats, ...]
    number: float


ARRAYS = (
    np.arange(12.0).reshape(3, 4),
    np.arange(12.0).reshape(3, 4).T,
    np.arange(12.0),
    np.empty((0, 3), np.int16),
    np.array([True, False]),
    np.array(np.nan),
)


@pytest.fixture
def stored(tmp_path):
    output = Output.at(tmp_path / "out", (), overwrite=False)
    output.claim()
    output.lay_out("fit", [])
    output.finish(Record(ARRAYS, -np.inf))
    return output.location


def test_arrays_keep_their_types_and_shapes(stored):
    found = read_summary(stored, Record)
    assert found.number == -np.inf
    for array, expected in zip(found.arrays, ARRAYS, strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)


def test_equal_arrays_are_stored_once_where_plain_zarr_finds_them(stored):
    group = zarr.open_group(stored, mode="r")
    assert group["summary/float64"].shape == (12 + 12 + 1,)
    place = group.attrs["summary"]["arrays"][1]
    values = group[f"summary/{place['$array']}"][place["start"] :][:12]
    np.testing.assert_array_equal(values.reshape(place["shape"]), ARRAYS[1])


def test_an_array_that_was_rewritten_fails_the_checksum(stored):
    zarr.open_array(f"{stored}/summary/float64", mode="r+")[3] = 7
    with pytest.raises(InputError, match="checksum"):
        read_summary(stored, Record)
