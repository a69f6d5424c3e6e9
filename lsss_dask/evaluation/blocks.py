"""What `evaluate` keeps of some labelled rows. These findings merge, and stay small."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from lsss_dask import labels
from lsss_dask.arrays import Floats
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.evaluation.sample import drawn
from lsss_dask.evaluation.totals import Totals
from lsss_dask.fitting.oddities import Oddities
from lsss_dask.fitting.predictor import Predictor
from lsss_dask.labels import Coded
from lsss_dask.readers.tables.label_cells import present
from lsss_dask.tasks.regression import as_numbers


@dataclass(frozen=True)
class Findings:
    n_rows: int  # with a known label and a weight above 0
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
        sample=Rows.stack([part.sample for part in parts if len(part.sample)] or [parts[0].sample]),
        site_sizes=dict(reduce(add, (Counter(part.site_sizes) for part in parts))),
        **{name: total(name) for name in summed},
    )


@dataclass(frozen=True)
class BlockEvaluator:
    predictor: Predictor
    metric: str
    level: float | None  # of the intervals to check

    def of_block(self, block: Block) -> Findings:
        return merged([self._of_piece(rows, block.data) for rows in block])

    def _of_piece(self, rows: Rows, data: Dataset) -> Findings:
        predictor, oddity_counter = self.predictor, self.predictor.oddity_counter
        y, n_unlabelled = self._labels(rows.y, data.name)
        known = ~np.isnan(y)
        rows = replace(rows, y=np.nan_to_num(y).astype(np.intp if predictor.classes else float))
        rows = rows.assign(
            weight=known * (1.0 if rows.weights is None else rows.weights),
            group=None if rows.groups is None else Coded.of(rows.groups, data.name).compact(),
        )
        predictions = predictor.predictions(rows)
        marginals = predictor.ranges.marginals if predictor.ranges else None
        looked_at = oddity_counter.looked_at(rows, data.n_rows)
        return Findings(
            n_rows=int(np.count_nonzero(rows.weights)),
            n_unlabelled=n_unlabelled,
            n_unknown=len(y) - int(known.sum()) - n_unlabelled,
            totals=Totals.of(self.metric, self._scored(rows, predictions), rows.y, rows.weights),
            sample=self._sample(rows, predictions, data.n_rows),
            site_sizes=_site_sizes(rows),
            histograms=marginals.count(looked_at) if marginals else np.zeros(0),
            oddities=oddity_counter.count(rows, data.n_rows),
        )

    def _scored(self, rows: Rows, predictions: Floats) -> Floats:
        """Return what the metric is of: for an accuracy, the model's decisions."""
        if self.metric != "balanced_accuracy":
            return predictions
        return np.eye(predictions.shape[1])[self.predictor.decisions(rows, predictions)]

    def _sample(self, rows: Rows, predictions: Floats, n_rows: int) -> Rows:
        strata = np.zeros(len(rows), np.intp)
        if rows.groups is not None:
            strata += rows.groups.places
        if self.predictor.classes:
            strata = strata * len(self.predictor.classes) + rows.y
        places, chances = drawn(rows.start, strata, n_rows, predictions.shape[1])
        counted = rows.weights[places] > 0
        rows, predictions = rows[places[counted]], predictions[places[counted]]
        chances = chances[counted]
        if not len(rows):
            return Rows(predictions)
        sample = Rows(self._scored(rows, predictions), rows.y, rows.extra)
        outcomes = self._outcomes(rows, predictions)
        return sample.assign(weight=rows.weights / chances, chance=chances, **outcomes)

    def _outcomes(self, rows: Rows, predictions: Floats) -> dict[str, Floats]:
        """Return what was predicted and observed, for calibration; and which intervals cover."""
        if len(self.predictor.classes) > 2:
            is_right = predictions.argmax(axis=1) == rows.y
            return {"predicted": predictions.max(axis=1), "observed": is_right.astype(float)}
        found = {"predicted": predictions[:, -1].copy(), "observed": rows.y.astype(float)}
        if self.level is not None:
            lower, upper = self.predictor.bounds(rows, predictions, level=self.level).T
            found["covered"] = ((lower <= rows.y) & (rows.y <= upper)).astype(float)
        return found

    def _labels(self, y: Any, name: str) -> tuple[Floats, int]:
        """Return numbers or class codes, NaN where unknown; and how many rows have no label."""
        found, labelled = np.full(len(y), np.nan), present(y)
        rows = np.s_[:] if labelled is None else np.flatnonzero(labelled)
        if not len(y := y[rows]):
            return found, len(found)
        if self.predictor.classes:
            values, places = labels.factorise(y, name)
            found[rows] = np.array(list(map(self.predictor.class_code, values)), float)[places]
        else:
            found[rows] = as_numbers(y, name)
        return found, len(found) - len(y)


def _site_sizes(rows: Rows) -> dict[str, int]:
    if (sites := rows.groups) is None:
        return {}
    sizes = np.bincount(sites.places[rows.weights > 0], minlength=len(sites.values)).tolist()
    named = zip(sites.values, sizes, strict=True)
    return {str(site): size for site, size in named if size and site is not None}
