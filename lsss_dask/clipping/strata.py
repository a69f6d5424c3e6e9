"""The kinds of row that are sampled and compared apart: classes, or ranges of a numeric label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Label
from lsss_dask.clipping.inputs import MOST_SOURCES
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.data.sources import distinct_in_order
from lsss_dask.errors import InputError
from lsss_dask.settings import ClipSettings
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.inference import MOST_CLASSES, kind_of_labels, task_of
from lsss_dask.tasks.regression import Regression, as_numbers
from lsss_dask.tasks.task import Task

MOST_STRATA = 10_000

_BUDGET_STRATA = 48  # with more strata than this, each keeps fewer rows
_BUDGET_BYTES = 1 << 27
_FEWEST_PER_STRATUM = 64
_LABELS_SAMPLED, _STRIPES = 20_000, 16
_NUMBER, _TEXT = range(2)


@dataclass(frozen=True)
class Stratifier:
    """Gives rows the extra column "stratum". Of their labels, it keeps only numeric ones."""

    labelled: bool
    regression: Task | None = None

    def __call__(self, rows: Rows, name: str) -> tuple[Rows, Sequence[Label]]:
        if self.regression:
            return self.regression.encoded(rows, name), range(len(self.regression.strata))
        if not self.labelled:
            return replace(rows, y=None).assign(stratum=np.zeros(len(rows), np.intp)), (0,)
        classes, places = distinct_in_order(rows.y, name)
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"there are more than {MOST_CLASSES:,} labels, too many for classes; "
                "if they are amounts, give --task regression"
            )
        return replace(rows, y=None).assign(stratum=places), classes

    def task(self, sample: Sample, metric: str | None) -> Task | None:
        if self.regression or not self.labelled:
            return self.regression
        return Classification(classes=sample.strata, metric_name=metric or "auc")


def reference_sampler(per_stratum: int, row_bytes: int, known_sources: int, seed: int) -> Sampler:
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


def label_sampler(datasets: Sequence[Dataset], seed: int) -> Sampler:
    """Return a sampler for a uniform sample of all sources' labels together."""
    plain = Sampler(seed=seed, purpose="labels", stripes=_STRIPES, most_sources=MOST_SOURCES)
    return replace(plain, share=_LABELS_SAMPLED / sum(map(plain.rows_seen, datasets)))


def labels_alone(kind: str | None, rows: Rows, name: str) -> tuple[Rows, Sequence[Label]]:
    """Return just the labels, as numbers in one stratum; or in another if any is text."""
    y = np.asarray(rows.y)
    numeric = y.dtype.kind in "iuf" or all(isinstance(v, int | float | np.number) for v in y)
    if kind == Regression.kind:
        y, numeric = as_numbers(y, name), True
    values = y.astype(np.float64) if numeric else np.zeros(len(y))
    strata = np.full(len(y), _NUMBER if numeric else _TEXT)
    return Rows(np.empty((len(y), 0)), values, {"stratum": strata}, start=rows.start), range(2)


def stratifier_for(labels: Sample, settings: ClipSettings) -> Stratifier:
    y = labels.rows.y
    if labels.sizes[:, _TEXT].any() or (settings.kind or kind_of_labels(y)) != Regression.kind:
        return Stratifier(labelled=True)
    return Stratifier(True, task_of(y, "the data", Regression.kind, settings.metric))
