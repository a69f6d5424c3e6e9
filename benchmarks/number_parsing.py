"""What reading numbers from text costs, beside the plain library calls.

    python benchmarks/number_parsing.py

`Cells.numbers` tries Arrow's cast before it tidies anything. "tidy first" always trims the cells
and blanks the missing ones, which is the least that reads these columns with one cast.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.encoding.cells import MISSING_NUMBER, Cells

N_CELLS = 20_000  # of one column in one batch


def columns() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    clean = np.char.mod("%.4f", rng.normal(size=N_CELLS))
    spelt = {
        "clean": clean,
        "10% missing": np.where(rng.random(N_CELLS) < 0.1, "NA", clean),
        "one missing": np.where(np.arange(N_CELLS) == N_CELLS - 2, "NA", clean),
        "padded": np.char.add(" ", clean),
        "words": rng.choice(["north", "south"], N_CELLS),
    }
    return {name: pa.array(cells.tolist()) for name, cells in spelt.items()}


def tidy_first(column: Any) -> Any:
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(column, pa.array(MISSING_NUMBER)), None, column).cast("f8")


def with_pandas(column: Any) -> Any:
    return pd.to_numeric(column.to_pandas(), errors="coerce")


def nanoseconds_per_cell(read: Callable[[Any], Any], column: Any) -> float:
    times = []
    for _ in range(15):
        start = time.process_time()
        with suppress(ValueError):  # finding that a column is not of numbers has its cost too
            read(column)
        times.append(time.process_time() - start)
    return min(times) / N_CELLS * 1e9


if __name__ == "__main__":
    readers = {"ours": Cells().numbers, "tidy first": tidy_first, "pandas": with_pandas}
    costs = {
        name: {how: nanoseconds_per_cell(read, column) for how, read in readers.items()}
        for name, column in columns().items()
    }
    print("CPU nanoseconds per cell", pd.DataFrame(costs).T.round(), sep="\n")
