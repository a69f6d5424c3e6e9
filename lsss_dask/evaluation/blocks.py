"""What `evaluate` keeps of some labelled rows. These findings merge, and stay small."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from lsss_dask import labels
from lsss_dask.arrays import Floats, Label
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.spelling import folded
from lsss_dask.evaluation.sample import drawn
from lsss_dask.evaluation.totals import Totals
from lsss_dask.fitting.oddities import Oddities
from lsss_dask.fitting.predictor import Predictor
from lsss_dask.labels import Coded
from lsss_dask.readers.tables.label_cells import present
from lsss_dask.tasks.regression import as_numbers


@dataclass(frozen=True)
class Findings:
    n_rows: int  # that count
    n_unlabelled: int
    n_unknown: int  # of a class that the model does not have
    totals: Totals
    sample: Rows  # see `sample.py`
    site_sizes: dict[str, int]
    histograms: Floats  # of the columns, as `Marginals.count` gives them
    oddities: Oddities


def merged(parts: Sequence[Findings]) -> Findings:
    def total(name: str) -> Any:
        return reduce(add, (getattr(part, name) for part in parts))

    summed = ("n_rows", "n_unlabelled", "n_unknown", "totals", "histograms", "oddities")
    return Findings(
        sample=Rows.stack([part.sample for part in parts]),
        site_sizes=dict(reduce(add, (Counter(part.site_sizes) for part in parts))),
        **{name: total(name) for name in summed},
    )


@dataclass(frozen=True)
class Evaluating:
    predictor: Predictor
    metric: str
    level: float | None  # of the intervals to check

    def of_block(self, block: Block) -> Findings:
        return merged([self._of_piece(rows, block.data) for rows in block])

    def _of_piece(self, rows: Rows, data: Dataset) -> Findings:
        predictor, (y, n_unlabelled) = self.predictor, self._labels(rows.y, data.name)
        predictions, known = predictor.predictions(rows), ~np.isnan(y)
        weights = known * (1.0 if rows.weights is None else rows.weights)
        y = np.nan_to_num(y).astype(np.intp if predictor.classes else float)
        scored = predictions
        if self.metric == "balanced_accuracy":
            scored = np.eye(predictions.shape[1])[predictor.decisions(rows, predictions)]

        sites = None if rows.groups is None else Coded.of(rows.groups, data.name).compact()
        strata = np.zeros(len(y), np.intp) if sites is None else sites.places.astype(np.intp)
        sizes = np.bincount(strata[weights > 0]).tolist()
        if predictor.classes:
            strata = strata * len(predictor.classes) + y
        places, chances = drawn(rows.start, strata, data.n_rows, predictions.shape[1])
        places, chances = (each[weights[places] > 0] for each in (places, chances))
        extra = {
            role: rows.extra[role][places] for role in ("subject", "time") if role in rows.extra
        }
        sample = Rows(scored[places], y[places], extra).assign(
            group=sites and sites[places],
            weight=weights[places] / chances,
            chance=chances,
            **self._outcomes(rows[places], predictions[places], y[places]),
        )
        marginals, lookout = predictor.ranges and predictor.ranges.marginals, predictor.lookout
        return Findings(
            int(np.count_nonzero(weights)),
            n_unlabelled,
            len(y) - int(known.sum()) - n_unlabelled,
            Totals.of(self.metric, scored, y, weights),
            sample,
            {str(s): n for s, n in zip(sites.values, sizes, strict=False) if n and s is not None}
            if sites
            else {},
            marginals.count(lookout.looked_at(rows, data.n_rows)) if marginals else np.zeros(0),
            lookout.count(rows, data.n_rows),
        )

    def _outcomes(self, rows: Rows, predictions: Floats, y: Any) -> dict[str, Any]:
        """Return what was predicted and observed, for calibration; and which intervals held."""
        if len(self.predictor.classes) > 2:
            is_right = predictions.argmax(axis=1) == y
            return {"predicted": predictions.max(axis=1), "observed": is_right.astype(float)}
        found = {"predicted": predictions[:, -1], "observed": y.astype(float)}
        if self.level is not None:
            found["covered"] = np.zeros(0)
            if len(rows):
                lower, upper = self.predictor.bounds(rows, predictions, level=self.level).T
                found["covered"] = ((lower <= y) & (y <= upper)).astype(float)
        return found

    def _labels(self, y: Any, name: str) -> tuple[Floats, int]:
        """Return numbers or class codes, NaN where unknown; and how many rows have no label."""
        found, labelled = np.full(len(y), np.nan), present(y)
        rows = np.s_[:] if labelled is None else np.flatnonzero(labelled)
        if not len(y := y[rows]):
            return found, len(found)
        if self.predictor.classes:
            values, places = labels.factorise(y, name)
            codes = [self._codes.get(v, self._codes.get(folded(v), np.nan)) for v in values]
            found[rows] = np.array(codes)[places]
        else:
            found[rows] = as_numbers(y, name)
        return found, len(found) - len(y)

    @cached_property
    def _codes(self) -> dict[Label, int]:
        """By each spelling of a class. The closer ones come later, and prevail."""
        spellings = (folded, labels.canonical, lambda label: labels.as_written(str(label)))
        classes = list(enumerate(self.predictor.classes))
        return {spell(label): code for spell in spellings for code, label in classes}
