"""The hand-written parts of the store against the plain library call, in CPU time.

python benchmarks/storage.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

from lsss_dask.store.arrays.own import create_array
from lsss_dask.store.arrays.stored import StoredArray

RANDOM = np.random.default_rng(0)
LZ4 = [BloscCodec(cname="lz4", clevel=3, shuffle="shuffle"), Crc32cCodec()]


def milliseconds(work: Callable[[], object], repeats: int = 9) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(1000 * (time.process_time() - start))
    return float(np.median(times))


def versus(name: str, ours: Callable[[], object], plain: Callable[[], object]) -> None:
    own, other = milliseconds(ours), milliseconds(plain)
    print(f"{name:<52}{own:8.1f}{other:8.1f}{other / own:7.1f}")


def reading(folder: Path, name: str, values: np.ndarray, rows: int, codecs: list) -> None:
    chunks = (rows, *values.shape[1:])
    array = zarr.create_array(folder / name, data=values, chunks=chunks, compressors=codecs)
    stored, starts = StoredArray(str(folder / name)), range(0, len(values), 50_000)
    versus(
        f"read {name}",
        lambda: [stored.read(start, start + 50_000).shape for start in starts],
        lambda: [array[start : start + 50_000].shape for start in starts],
    )


def writing(folder: Path, name: str, values: np.ndarray) -> None:
    path, axes = folder / name, ["a", "b"][: values.ndim]
    how = {"chunks": values.shape, "compressors": LZ4, "config": {"write_empty_chunks": True}}
    versus(
        f"write {name}",
        lambda: create_array(str(path), values.shape, values.dtype, len(values), axes).write(
            0, values
        ),
        lambda: zarr.create_array(path, data=values, overwrite=True, **how),
    )


def main() -> None:
    X, y = RANDOM.standard_normal((500_000, 32), "f4"), RANDOM.integers(0, 2, 500_000, "i1")
    print(f"{'milliseconds':<52}{'ours':>8}{'plain':>8}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reading(folder, "500,000 x 32 under Blosc-LZ4", X, 50_000, LZ4)
        reading(folder, "500,000 x 32 under Zstandard", X, 50_000, [ZstdCodec()])
        reading(folder, "the same in chunks of 1,000 rows", X, 1_000, LZ4)
        reading(folder, "500,000 labels in chunks of 1,000", y, 1_000, LZ4)
        writing(folder, "500,000 scores", RANDOM.random(500_000))
        writing(folder, "a summary's 2,000 counts", RANDOM.integers(0, 99, (2, 1000)))


if __name__ == "__main__":
    main()
