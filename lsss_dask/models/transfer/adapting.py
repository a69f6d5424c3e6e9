"""Fitting the target's model: with a source, without one, or without labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.blending import blend_for_table, blend_of_linear
from lsss_dask.models.transfer.label_scale import with_best_scale
from lsss_dask.models.transfer.members import Members
from lsss_dask.models.transfer.source import SourceModel
from lsss_dask.models.transfer.target import TargetModel
from lsss_dask.models.transfer.training import Effort, Training, is_wide
from lsss_dask.tasks.likelihood import Likelihood, Numbers

_PROCESS_ROWS = {"full": 1500, "light": 600}  # for one output; the cost is cubic in rows
_HELD_OUT = 0.25


class Adapted(NamedTuple):
    """The target's model, and its held-out predictions."""

    model: TargetModel
    test_rows: Ints  # all of a small target, or the holdout of a large one
    held_out: Floats  # their predictions, by members that saw neither them nor their subjects


def adapt(source: SourceModel, rows: Rows, seed: int = 0) -> Adapted:
    """A model of the target, from its rows and from what the source taught."""
    likelihood = source.likelihood.widened_for(rows.y)
    if likelihood is None:
        return fit_alone(rows, Numbers(), source.categorical, seed, source.effort)
    training = Training(likelihood, source.categorical, source.effort, seed)
    return _fit(source, *training.prepared(rows), training)


def fit_alone(
    rows: Rows,
    likelihood: Likelihood,
    categorical: Sequence[int] = (),
    seed: int = 0,
    effort: Effort = "full",
) -> Adapted:
    """A model of the target from its rows alone."""
    training = Training(likelihood, tuple(map(int, categorical)), effort, seed)
    rows, places = training.prepared(rows)
    return _fit(None, rows, places, with_best_scale(rows, training))


def for_new_site(source: SourceModel) -> TargetModel:
    """A model of a site that has no labels, with intervals as wide as the sources differ."""
    likelihood = source.likelihood
    average = likelihood.predictions(source.level[None])[0]
    margin = source.first_guess
    return TargetModel(likelihood, margin, (), average, source.dispersion, source.intervals)


def _fit(source: SourceModel | None, rows: Rows, places: Ints, training: Training) -> Adapted:
    if len(np.unique(rows.extra.get("subject", ()))) in (1, len(rows)):
        rows = rows.assign(subject=None)
    likelihood, is_linear = training.likelihood, is_wide(rows) or training.has_many_classes
    most = int(
        _PROCESS_ROWS[training.effort] / (1 if is_linear else likelihood.n_outputs) ** (1 / 3)
    )
    members = Members(
        rows, training.holdout(rows, _HELD_OUT) if len(rows) > most else None, training
    )
    blend = (
        blend_of_linear(source, members) if is_linear else blend_for_table(source, members, most)
    )

    test, held_out = members.test, likelihood.predictions(blend.held_out)
    dispersion = likelihood.dispersion(blend.held_out, training.outputs(test), test.weights)
    average = likelihood.predictions(blend.level[None])[0]
    if likelihood.n_classes:
        average = np.average(held_out, 0, test.weights)
    model = TargetModel(likelihood, blend.margin, blend.forests, average, dispersion)
    if isinstance(likelihood, Numbers):
        model = replace(model, intervals=source.intervals if source else None).calibrated(
            test, held_out
        )
    return Adapted(model, places[members.test_rows], held_out)
