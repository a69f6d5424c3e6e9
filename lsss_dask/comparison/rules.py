"""What `select` makes of one holdout: the weight of each source row under each rule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.options import ROLES, ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.engine.running import run
from lsss_dask.labels import Coded
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.selection.recut import recut
from lsss_dask.selection.stages import plan_selection
from lsss_dask.settings import Settings
from lsss_dask.tasks.inference import task_of
from lsss_dask.tasks.task import Task


def weights_by_rule(
    rules: Sequence[str],
    train: Rows,
    source: Rows,
    task: Task,
    schema: Schema,
    estimator: Any,
    settings: Settings,
) -> tuple[dict[str, Floats], float | None]:
    """Return the source rows' weights under each rule, and the set test's p-value.

    `auto` tells sources apart; the other rules join them.
    """
    if not rules:
        return {}, None
    sites, joined = source.extra["source"], _as_read(source.assign(source=None), task)
    # With subjects or times, the rows to train on may lack a class.
    target = _as_read(train, task)
    own_task = task_of(target.y, "the target", task.kind, task.metric_name)
    data, rows = _dataset("the target", target, schema), own_task.encoded(target, "the target")
    sources = [_dataset("the source", joined, schema)]
    given = TransferInputs(
        Encoder.of(data.schema), own_task, rows, data, sources, (), False, ReadOptions(), (), None
    )

    def selected(rule: str, given: TransferInputs) -> Any:
        chosen = replace(settings, rule=rule, balance=None)
        return run(plan_selection(given, chosen, None, estimator, explain=False), None, False)

    scored = selected("auto" if "auto" in rules and not sites.any() else "lsss", given)
    weights = {
        rule: recut(scored, rule, balance=settings.balance, progress=False).weights
        for rule in rules
        if rule != "auto"
    }
    if "auto" in rules and sites.any():
        grouped = _dataset("the source", joined.assign(group=sites), schema)
        apart = selected("auto", replace(given, sources=[grouped], several=True))
        weights["auto"] = apart.in_input_order("weights")
    elif "auto" in rules:
        weights["auto"] = scored.weights
    return {rule: np.asarray(each, np.float64) for rule, each in weights.items()}, scored.p_value


def _as_read(rows: Rows, task: Task) -> Rows:
    """Return the rows as they were before the task encoded them."""
    y = Coded(task.strata, rows.y) if task.kind == "classification" else rows.y
    is_unweighted = rows.weights is None or (rows.weights == 1).all()
    return replace(rows, y=y).assign(stratum=None, weight=None if is_unweighted else rows.weights)


def _dataset(name: str, rows: Rows, schema: Schema) -> Dataset:
    roles = {role: role for role in ROLES if role in rows.extra}
    schema = replace(schema, roles=roles, grouped=rows.groups is not None, group_names=())
    return replace(in_memory(name, rows.X), rows=rows, schema=schema, checked=True)
