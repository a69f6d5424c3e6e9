"""A fitted model with all that it needs in order to read new rows and name its answers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.engine.graph import Graph, block_rows
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.fitting.ranges import Ranges
from lsss_dask.fitting.site_models import SiteModels
from lsss_dask.models.transfer import TargetModel
from lsss_dask.readers import inputs

WrittenLabel: TypeAlias = bool | int | float | str

_ROWS_LOOKED_AT = 50_000  # of new data, to see whether it lies within the ranges


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    model: TargetModel
    schema: Schema
    classes: tuple[WrittenLabel, ...]  # as the user wrote them; none for regression
    ranges: Ranges | None
    missing: tuple[str, ...] = ()  # the user's own spellings of a missing value
    sites: SiteModels | None = None  # if every site has a model; `model` is then a new site's

    @property
    def classes_(self) -> NDArray[Any]:
        if not self.classes:
            raise AttributeError("a regression model has no classes")
        return np.array(self.classes, None if len(set(map(type, self.classes))) == 1 else object)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class, or the number, for each row of any kind of input."""
        predictions = self._predictions(X)
        return self.classes_[self.model.decide(predictions)] if self.classes else predictions[:, 0]

    def predict_proba(self, X: Any) -> Floats:
        """Rows x `classes_`, calibrated on the target."""
        if not self.classes:
            raise InputError("a regression model has no probabilities; see predict_interval")
        return self._predictions(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Rows x (lower, upper): bounds that hold about `level` of the target's new labels."""
        self.model.require_level(level)
        return self._predictions(X, level)

    def open(
        self,
        data: Any,
        reading: dict[str, Any],
        scratch: Callable[[], str] | None = None,
        **how: Any,
    ) -> Dataset:
        """New rows, with the model's columns. None is left out, with or without a label."""
        roles = dict.fromkeys(("label", "group", "time", "weight"))  # the model knows its columns
        options = ReadOptions.of(
            {**reading, **roles, "missing": reading.get("missing") or self.missing},
            ("interval", "to", "overwrite"),
        )
        named = [(inputs.name_of(data, "the new data"), data)]
        return inputs.open_inputs(named, options, scratch, like=self.schema, **how)[0]

    def look_at(self, rows: Rows, n_rows: int) -> Ints | int:
        """Counts for `notes`, from the same few of a data set's `n_rows` however it is split."""
        step = n_rows // _ROWS_LOOKED_AT + 1
        return self.ranges.count(rows.X[-rows.start % step :: step]) if self.ranges else 0

    def notes(self, counts: Any) -> tuple[str, ...]:
        return tuple(Ranges.notes(counts, self.schema)) if self.ranges else ()

    def _predictions(self, X: Any, level: float | None = None) -> Floats:
        data = self.open(X, {})
        rows = block_rows(data)
        if data.n_rows <= rows:
            parts = [self._of_block(Block(data, 0, data.n_rows), level)]
        else:
            graph = Graph()
            shared, blocks = graph.constant(self), graph.blocks(data, rows)
            tasks = [
                graph.add("predicting", Predictor._of_block, shared, each, level) for each in blocks
            ]
            parts = run(Plan(graph, graph.add("joining", list, tasks), list))
        for note in self.notes(reduce(np.add, (counts for _, counts in parts))):
            warnings.warn(note, stacklevel=3)
        return np.concatenate([predictions for predictions, _ in parts])

    def _of_block(self, block: Block, level: float | None) -> tuple[Floats, Any]:
        answer = self.model.predict if level is None else partial(self.model.interval, level=level)
        found = [(answer(r.X), self.look_at(r, block.data.n_rows)) for r in block]
        return np.concatenate([each for each, _ in found]), sum(counts for _, counts in found)
