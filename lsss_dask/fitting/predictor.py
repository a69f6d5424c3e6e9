"""A fitted model with all that it needs in order to read new rows and name its answers.

Rows in memory need neither Dask nor a training library, and threads may share a predictor.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lsss_dask.arrays import Floats, Ints, Label, take_rows
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.data.spelling import folded
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.errors import InputError
from lsss_dask.fitting.few_rows import few_rows
from lsss_dask.fitting.oddities import OddityCounter
from lsss_dask.fitting.ranges import Ranges
from lsss_dask.fitting.site_models import NEW_SITE, SiteModels
from lsss_dask.labels import Coded, canonical
from lsss_dask.models.transfer import TargetModel

WrittenLabel: TypeAlias = bool | int | float | str


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    model: TargetModel
    encoder: Encoder
    classes: tuple[WrittenLabel, ...]  # as the user wrote them; none for regression
    ranges: Ranges | None
    target_group: Label | None = None  # the site that the model is for, if it was one of a table's
    sites: SiteModels | None = None  # if every site has a model; `model` is then a new site's

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def group_column(self) -> str | None:
        """The column of new data that names each row's site, if that matters to the model."""
        if self.sites:
            return self.sites.column
        return None if self.target_group is None else self.encoder.roles.get("group")

    @property
    def classes_(self) -> NDArray[Any]:
        if not self.classes:
            raise AttributeError("a regression model has no classes")
        return np.array(self.classes, None if len(set(map(type, self.classes))) == 1 else object)

    def class_code(self, label: object) -> int | None:
        """Return the code of the class with the same spelling, or else number, or folded case."""
        found = (codes.get(spell(label)) for spell, codes in self._class_codes.items())
        return next((code for code in found if code is not None), None)

    @cached_property
    def _class_codes(self) -> dict[Callable[[Any], Label], dict[Label, int]]:
        spellings: list[Callable[[Any], Label]] = [str, canonical, folded]
        return {spell: {spell(c): j for j, c in enumerate(self.classes)} for spell in spellings}

    @cached_property
    def oddity_counter(self) -> OddityCounter:
        return OddityCounter(self.encoder, self.ranges, self.target_group)

    def predict(self, X: Any, threshold: float | None = None) -> NDArray[Any]:
        """Return the class, or the number, for each row of any kind of input."""
        self.require_threshold(threshold)
        if not self.classes:
            return self.answers(X, self.predictions)[:, 0]
        codes = self.answers(
            X, lambda rows: self.decisions(rows, self.predictions(rows), threshold)
        )
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: Any) -> Floats:
        """Return rows x `classes_`, calibrated on the target."""
        if not self.classes:
            raise InputError("a regression model has no probabilities; see predict_interval")
        return self.answers(X, self.predictions)

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Return rows x (lower, upper): bounds that cover about `level` of new labels."""
        self.require_level(level)
        return self.answers(X, partial(self.bounds, level=level))

    def require_level(self, level: float) -> None:
        """Raise InputError unless the target, or else the first site, has such intervals."""
        (self.sites.models[0] if self.sites else self.model).require_level(level)

    def require_threshold(self, threshold: float | None) -> None:
        if threshold is not None and len(self.classes) != 2:
            has = f"has {len(self.classes):,}" if self.classes else "predicts numbers"
            raise InputError(f"a threshold is for two classes, and this model {has}")
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"a threshold is a probability, such as 0.2; got {threshold}")

    def answers(self, X: Any, answer: Callable[[Rows], NDArray[Any]]) -> NDArray[Any]:
        """Return `answer(encoded rows)` for any kind of input, and warn of what is odd in it."""
        if (rows := few_rows(self.encoder, X, self.group_column)) is not None:
            found, odd = answer(rows), self.oddity_counter.count(rows, len(rows))
        else:
            from lsss_dask.fitting.new_data import answers_by_block, open_new

            data = open_new(self.encoder, X, {"group": self.group_column})
            found, odd = answers_by_block(data, answer, self.oddity_counter)
        for note in self.oddity_counter.notes(odd):
            warnings.warn(note, stacklevel=4)
        return found

    def by_model(self, rows: Rows, ask: Callable[[TargetModel, Any], NDArray[Any]]) -> NDArray[Any]:
        """Return `ask(model, index of its rows)`, where each row is asked of its own model."""
        if self.sites is None or rows.groups is None:
            return ask(self.model, np.s_[:])
        places = self.sites.places(Coded.of(rows.groups, "the new data").compact())
        order = np.argsort(places, kind="stable")
        parts = []
        for own in np.split(order, np.flatnonzero(np.diff(places[order])) + 1):
            place = places[own[0]]
            parts.append(ask(self.model if place == NEW_SITE else self.sites.models[place], own))
        answers = np.concatenate(parts)
        answers[order] = answers.copy()
        return answers

    def predictions(self, rows: Rows) -> Floats:
        """Return rows x classes of probabilities, or rows x 1 of numbers."""
        return self.by_model(rows, lambda model, own: model.predict(take_rows(rows.X, own)))

    def decisions(self, rows: Rows, predictions: Floats, threshold: float | None = None) -> Ints:
        """Return each row's class code: by the metric's own rule, or 1 from `threshold` up."""
        if threshold is not None:
            return (predictions[:, 1] >= threshold).astype(np.intp)
        return self.by_model(rows, lambda model, own: model.decide(predictions[own]))

    def bounds(self, rows: Rows, predictions: Floats | None = None, *, level: float) -> Floats:
        """Return rows x (lower, upper)."""
        found = self.predictions(rows) if predictions is None else predictions
        return self.by_model(
            rows, lambda model, own: model.interval(rows.X[own], level, found[own])
        )
