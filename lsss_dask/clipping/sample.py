"""The sample that clipping takes: a few rows of each class of each source."""

from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Label
from lsss_dask.clipping.inputs import MOST_CLASSES, MOST_SOURCES
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sampler
from lsss_dask.data.sources import distinct_in_order
from lsss_dask.errors import InputError

MOST_STRATA = 10_000

_BUDGET_STRATA = 48  # with more strata than this, each keeps fewer rows
_BUDGET_BYTES = 1 << 27
_FEWEST_PER_STRATUM = 64


def sampler(per_stratum: int, row_bytes: int, known_sources: int, seed: int) -> Sampler:
    return Sampler(
        seed=seed,
        purpose="references",
        floor=per_stratum,
        budget=min(_BUDGET_STRATA * per_stratum, _BUDGET_BYTES // max(row_bytes, 1)),
        least_floor=_FEWEST_PER_STRATUM,
        known_cells=known_sources,
        most_sources=MOST_SOURCES,
        most_cells=MOST_STRATA,
    )


def by_class(rows: Rows, name: str) -> tuple[Rows, tuple[Label, ...]]:
    classes, places = distinct_in_order(rows.y, name)
    if len(classes) > MOST_CLASSES:
        raise InputError(f"there are more than {MOST_CLASSES:,} labels; labels must be classes")
    return replace(rows, y=None).assign(stratum=places), classes


def all_alike(rows: Rows, name: str) -> tuple[Rows, tuple[Label, ...]]:
    return replace(rows, y=None).assign(stratum=np.zeros(len(rows), np.intp)), (0,)
