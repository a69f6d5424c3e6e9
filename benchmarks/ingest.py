"""Time `ingest` of a CSV file beside Arrow's own readers, each in a fresh process.

python benchmarks/ingest.py --rows 1000000 --rows 10000000
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import lsss_dask

BATCH_ROWS = 100_000


def write_table(path: Path, n_rows: int) -> None:
    """Sixteen columns of numbers, two of them with gaps, a text column and a label."""
    rng = np.random.default_rng(0)
    columns = {
        f"x{j}": pa.array(
            rng.normal(size=BATCH_ROWS).round(4), mask=rng.random(BATCH_ROWS) < 0.1 * (j < 2)
        )
        for j in range(16)
    }
    columns["colour"] = pa.array(rng.choice(["red", "green", "blue"], BATCH_ROWS))
    batch = pa.record_batch({**columns, "y": rng.integers(0, 2, BATCH_ROWS)})
    with csv.CSVWriter(path, batch.schema) as writer:
        for start in range(0, n_rows, BATCH_ROWS):
            writer.write_batch(batch[: n_rows - start])


def ingest(path: Path) -> int:
    return lsss_dask.ingest(path, path.with_suffix(".zarr"), label="y", overwrite=True).n_rows


def arrow_stream(path: Path) -> int:
    return sum(map(len, csv.open_csv(path)))


def arrow_whole_file(path: Path) -> int:
    return len(csv.read_csv(path))


def measure(read, warm_up: Path, path: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak MiB. A small file is read first, so imports are not timed."""
    read(warm_up)
    wall, cpu = time.perf_counter(), time.process_time()
    read(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return time.perf_counter() - wall, time.process_time() - cpu, peak / unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, action="append")
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        warm_up, path = Path(folder, "small.csv"), Path(folder, "large.csv")
        write_table(warm_up, 1000)
        print(f"{'rows':>12}  {'reader':<18}{'seconds':>9}{'CPU':>9}{'peak MiB':>10}")
        for n_rows in parser.parse_args().rows or [1_000_000, 10_000_000]:
            write_table(path, n_rows)
            for read in (ingest, arrow_stream, arrow_whole_file):
                with ProcessPoolExecutor(1, spawn) as process:
                    wall, cpu, peak = process.submit(measure, read, warm_up, path).result()
                print(f"{n_rows:>12,}  {read.__name__:<18}{wall:>9.1f}{cpu:>9.1f}{peak:>10.0f}")


if __name__ == "__main__":
    main()
