"""Our reads against Zarr's own, and against damage."""

import numcodecs
import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, TransposeCodec

from lsss_dask import InputError
from lsss_dask.store.arrays.own import OwnArray, create_array
from lsss_dask.store.arrays.stored import StoredArray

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
    return array, StoredArray(str(path), "always")


@pytest.mark.parametrize("layout", PLAIN + OTHERS)
@pytest.mark.parametrize("dtype", ["f4", "i8", "bool"])
def test_every_layout_reads_as_zarr_reads_it(tmp_path, layout, dtype):
    array, ours = stored(tmp_path, layout, dtype)
    for start, stop in [(0, 47), (10, 20), (3, 8), (19, 41), (40, 47), (5, 5)]:
        read = ours.read(start, stop)
        np.testing.assert_array_equal(read, array[start:stop], strict=True)
    with pytest.raises(InputError, match="nothing is stored for rows 20 to"):
        StoredArray(str(tmp_path)).read(0, 47)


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
    own = create_array(str(tmp_path), shape, dtype, 10, ["row", "column"][: len(shape)])
    own.write(0, values[:20]), own.write(20, values[20:])
    np.testing.assert_array_equal(OwnArray.at(str(tmp_path)).read(0, len(values)), values)
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[:], values, strict=True)
    np.testing.assert_array_equal(StoredArray(str(tmp_path)).read(0, len(values)), values)


RANDOM = np.random.default_rng(0)
SHUFFLED = RANDOM.integers(0, 2, 4000)
SORTED = np.repeat([0, 1], [1700, 2300])
MEANT = {
    "sorted": SORTED,
    "sorted at a chunk's edge": np.repeat([0, 1], 2000),
    "sorted downwards": np.repeat([2, 1, 0], [1000, 1000, 2000]),
    "zero in the middle": np.repeat([-1, 0, 1], [1000, 1000, 2000]),
    "sorted within sites": np.tile(np.repeat([0, 1], [1150, 850]), 2),
    "very rare": np.isin(np.arange(4000), [1234, 1236]) * 1,
    "a short last chunk": np.r_[SHUFFLED, 0, 0, 0],
    "text": np.array(["", "", "a"], "T").repeat([1000, 700, 2300]),
    "an empty column": np.c_[RANDOM.normal(size=4000), np.zeros(4000)],
    "a mostly empty column": np.c_[RANDOM.normal(size=4000), np.arange(4000) % 1500 == 7],
}
LOST = {
    "shuffled": (SHUFFLED, "3"),
    "shuffled, first": (SHUFFLED, "0"),
    "one in twenty": ((RANDOM.random(4000) < 0.05) * 1, "3"),
    "never zero": (SHUFFLED + 1, "7"),
    "among the ones": (SORTED, "5"),
    "the last of the ones": (SORTED, "7"),
    "the only one": (SHUFFLED[:500], "0"),
    "a tile": (RANDOM.normal(size=(4000, 2)), "2/1"),
    "a whole column": (RANDOM.normal(size=(500, 2)), "0/1"),
}


def foreign(path, values, shards=False, **more):
    tile = (500, 1)[: values.ndim]
    layout = {"shards": tile, "chunks": (100, *tile[1:])} if shards else {"chunks": tile}
    zarr.create_array(path, data=values, **layout, **more)
    return StoredArray(str(path), "plausible")


@pytest.mark.parametrize("shards", [False, True])
@pytest.mark.parametrize("case", MEANT)
def test_chunks_left_out_for_being_empty_are_read(tmp_path, case, shards):
    values = MEANT[case]
    ours = foreign(tmp_path, values, shards)
    assert sum(file.is_file() for file in tmp_path.glob("c/**/*")) < np.prod(ours.grid.counts)
    np.testing.assert_array_equal(ours.read(0, len(values)), values)


@pytest.mark.parametrize("shards", [False, True])
@pytest.mark.parametrize("case", LOST)
def test_a_lost_chunk_is_named(tmp_path, case, shards):
    values, lost = LOST[case]
    ours = foreign(tmp_path, values, shards)
    (tmp_path / "c" / lost).unlink()
    with pytest.raises(InputError, match=f"chunk is missing.*c/{lost}, .*allow-empty-chunks"):
        ours.read(0, len(values))


def test_a_writer_that_stores_empty_chunks_leaves_none_out(tmp_path):
    ours = foreign(tmp_path, SORTED, config={"write_empty_chunks": True})
    (tmp_path / "c" / "1").unlink()
    with pytest.raises(InputError, match="chunk is missing"):
        ours.read(500, 600)


def test_a_shard_file_with_nothing_in_it_is_not_zeros(tmp_path):
    ours = foreign(tmp_path, SHUFFLED, shards=True)
    (tmp_path / "c" / "1").write_bytes(b"")
    with pytest.raises(InputError, match="chunk"):
        ours.read(0, 4000)
