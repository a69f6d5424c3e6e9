"""Our reads against Zarr's own, and against damage."""

import numcodecs
import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, TransposeCodec

from lsss_dask import InputError
from lsss_dask.store.zarr_array import StoredArray, create_array, write_rows

PLAIN = [
    {},
    {"compressors": None},
    {"compressors": [BloscCodec(cname="lz4"), Crc32cCodec()]},
    {"compressors": [BloscCodec(shuffle="bitshuffle")]},
    {"zarr_format": 2, "compressors": numcodecs.Blosc()},
    {"zarr_format": 2, "fill_value": None},
]
OTHERS = [
    {"compressors": GzipCodec()},
    {"serializer": BytesCodec(endian="big")},
    {"filters": [TransposeCodec(order=(1, 0))]},
    {"shards": (20, 3)},
    {"chunks": (10, 2)},
    {"zarr_format": 2, "order": "F"},
]


def stored(path, layout, dtype="f4"):
    values = np.random.default_rng(0).integers(0, 99, (47, 3)).astype(dtype)
    array = zarr.create_array(path, shape=(47, 3), dtype=dtype, **{"chunks": (10, 3)} | layout)
    array[:20], array[40:] = values[:20], values[40:]
    return array, StoredArray(str(path))


@pytest.mark.parametrize("layout", PLAIN + OTHERS)
@pytest.mark.parametrize("dtype", ["f4", "i8", "bool"])
def test_every_layout_reads_as_zarr_reads_it(tmp_path, layout, dtype):
    array, ours = stored(tmp_path, layout, dtype)
    for start, stop in [(0, 47), (10, 20), (3, 8), (19, 41), (40, 47), (5, 5)]:
        read = ours.read(start, stop, needs="none")
        np.testing.assert_array_equal(read, array[start:stop], strict=True)
    with pytest.raises(InputError, match="nothing is stored for rows 20 to"):
        ours.read(0, 47, needs="any")


@pytest.mark.parametrize("layout", PLAIN)
@pytest.mark.parametrize("kept_bytes", [0, 1, 17, -1])
def test_a_chunk_that_was_cut_short_is_corrupt(tmp_path, layout, kept_bytes):
    array, ours = stored(tmp_path, layout)
    file = tmp_path / array.metadata.encode_chunk_key((1, 0))
    file.write_bytes(file.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match="corrupt chunk"):
        ours.read(0, 20)


@pytest.mark.parametrize("shape", [(47,), (47, 3), (0,), (5, 0)])
@pytest.mark.parametrize("dtype", ["f8", "i2", "bool"])
def test_zarr_reads_what_we_write(tmp_path, shape, dtype):
    values = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    values[10:20] = 0
    create_array(str(tmp_path), shape, dtype, 10, ["row", "column"][: len(shape)])
    write_rows(str(tmp_path), 0, values[:20]), write_rows(str(tmp_path), 20, values[20:])
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[:], values, strict=True)
    np.testing.assert_array_equal(StoredArray(str(tmp_path)).read(0, len(values)), values)
