"""Our own model, trained on the target and some selected rows as one set."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.estimators.drawing import pooled
from lsss_dask.fitting.scoring import Adapting
from lsss_dask.learning.calibration import calibrated
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import LearntSources
from lsss_dask.models.transfer import TargetModel
from lsss_dask.validation.loop import Split, Validation, add_folds

STAGE = "fitting the model"

_MOST_ROWS_IN_A_FOLD = 10_000  # of the selection
_NO_SOURCE_MODEL = LearntSources(None, (), "")


def fit_one_set(given: TransferInputs, selected: Rows, seed: int) -> TargetModel:
    """Fit our model on the target and the selected rows, and calibrate it on target folds.

    The rows that the model itself holds out are mostly the source's.
    """
    task, data, graph = given.task, given.target_data, Graph()
    adapting = Adapting(task, tuple(sorted(data.schema.categories)), seed)
    if not len(selected) and "time" not in given.target.extra:
        return adapting.model(given.target, _NO_SOURCE_MODEL)
    validation = Validation.of_target(task, given.target, seed, data.row_bytes)
    step = len(selected) // _MOST_ROWS_IN_A_FOLD + 1
    some = graph.constant(selected.assign(weight=step * selected.weights_or_ones())[::step])
    whole = graph.constant(pooled(given.target, selected))
    model = graph.add(STAGE, adapting.model, whole, _NO_SOURCE_MODEL)
    by_fold = add_folds(graph, STAGE, validation, _held_out, adapting, some)
    last = graph.add(STAGE, partial(_calibrated, validation), model, by_fold)
    plan: Plan[TargetModel] = Plan(graph, last, lambda model: model)
    return run(plan, None, False)


def _held_out(split: Split, adapting: Adapting, selected: Rows) -> Floats:
    rows = pooled(split.train, selected[np.flatnonzero(split.usable(selected))])
    return adapting.model(rows, _NO_SOURCE_MODEL).predict(split.test.X)


def _calibrated(
    validation: Validation, model: TargetModel, by_fold: Sequence[Floats]
) -> TargetModel:
    return calibrated(model, validation, np.vstack(by_fold)) if by_fold else model
