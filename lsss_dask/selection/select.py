"""Largest Source Subset Selection, from the user's arguments to a plan."""

from typing import Any

from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.learning.inputs import open_with_settings
from lsss_dask.selection.result import Selection, Selections
from lsss_dask.selection.stages import plan_selection
from lsss_dask.settings import DEFAULT_EPSILON, DEFAULT_RULE
from lsss_dask.store.files import PathLike


def select(
    target: Any,
    source: Any,
    rule: str = DEFAULT_RULE,
    epsilon: float = DEFAULT_EPSILON,
    method: str = "convolution",
    scorer: Any = None,
    estimator: Any = None,
    out: PathLike | None = None,
    client: Any = None,
    seed: int = 0,
    *,
    task: str | None = None,
    metric: str | None = None,
    subject: Any = None,
    time: Any = None,
    weight: Any = None,
    max_rows: int | None = None,
    balance: str | None = None,
    folds: int | None = None,
    holdout: float | None = None,
    target_group: str | int | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    **reading: Any,
) -> Any:
    """Test whether a source is relevant to the target, and choose which of its rows to train on.

    Parameters
    ----------
    target, source
        Each an `(X, y)` pair, a DataFrame, or the path or URL of a Zarr group or table file.
        `source` may be a list or a dict of these.
    rule
        "auto" weighs rows by how well they agree with the target;
        "lsss" is the paper's gate and cut; "peak",
        "half" and "instance" are other cuts of the same scores.
    epsilon
        The level of the set test, and of each row's test under "instance".
    method
        "convolution" evaluates the paper's Equation 1 exactly; "ranksum" is Mann and Whitney's.
    scorer
        The model that scores rows; a 100-tree random forest by default. Wrap one that is
        already fitted, on other rows than the target's, in `sklearn.frozen.FrozenEstimator`.
    estimator
        The model that you will train afterwards, which "auto" validates with: your own, or
        "boosting", "linear" or "forest". By default boosting, or linear for sparse or wide data.
    task, metric
        "classification" or "regression", and what to validate by: "auc", "average_precision",
        "log_loss" or "balanced_accuracy"; "r2" or "mae". By default the labels say which task.
    subject, time, weight
        Columns: whose each row is, so that a subject is never both trained and tested on; when
        it is from, so that validation runs forward; and your own weights, which multiply ours.
        Each may instead be an array for the target, or a list of one for each input.
    out, overwrite
        Where to store the result, and whether it may replace an earlier one. Running an
        interrupted job again resumes it.
    client
        A Dask client, or a scheduler's address or file. By default the current client, or
        failing that this machine's cores.
    max_rows
        Keep at most this many rows in all.
    balance
        Reweight the classes: "tpr" by the scorer's true positive rates, "equal" to equal totals.
    folds, holdout
        Score the target by cross-fitting on this many folds (its size gives leave-one-out), or
        fit the scorer without this share of it and test against that share alone.
    target_group
        With `group="column"`, each group of the source is a source of its own. This names the one
        that is the target instead; `target` is then None.
    progress
        Whether to show progress; by default, in a terminal or notebook.
    **reading
        How to read the inputs, such as `label="quality"`: the fields of `ReadOptions`.

    Returns
    -------
    A `Selection`, or for a list or dict of sources, `Selections`.
    """
    plan = plan_select(
        target, source, rule=rule, epsilon=epsilon, method=method, scorer=scorer,
        estimator=estimator, out=out, seed=seed, max_rows=max_rows, balance=balance, folds=folds,
        holdout=holdout, target_group=target_group, overwrite=overwrite, task=task, metric=metric,
        subject=subject, time=time, weight=weight, client=client, **reading,
    )  # fmt: skip
    return run(plan, client, progress)


def plan_select(
    target: Any, source: Any, *, scorer: Any = None, estimator: Any = None, **options: Any
) -> Plan[Selection | Selections]:
    """Check the inputs and build the graph, reading the target but no row of a stored source."""
    given, settings = open_with_settings(target, source, (scorer, estimator), options)
    return plan_selection(given, settings, scorer, estimator)
