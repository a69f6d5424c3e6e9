"""Largest Source Subset Selection, from the user's arguments to a plan."""

from dataclasses import replace
from typing import Any

from dask.tokenize import tokenize

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.selection import explaining
from lsss_dask.selection.auto.stage import AutoStage
from lsss_dask.selection.decision import Described, record_of, run_tests
from lsss_dask.selection.graph import SelectGraph
from lsss_dask.selection.inputs import SelectInputs, open_select_inputs
from lsss_dask.selection.result import Selection, Selections
from lsss_dask.selection.scorer import STAGE, add_scorer
from lsss_dask.selection.scoring import Scoring
from lsss_dask.selection.summary import SelectRecord
from lsss_dask.settings import DEFAULT_EPSILON, DEFAULT_RULE, Settings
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
    settings = Settings(**{name: options.pop(name) for name in vars(Settings()) if name in options})
    given = open_select_inputs(
        target, source, models=(scorer, estimator), task=settings.task, metric=settings.metric,
        **options,
    )  # fmt: skip
    graph = Graph()
    fitted, how = add_scorer(graph, scorer, given, settings)
    auto = AutoStage.of(given, estimator, settings.seed) if settings.rule == "auto" else None
    merits, validation = auto.add_to(graph) if auto else (None, None)
    stamp = tokenize(given.target, scorer, how, settings.seed) if given.output else ""
    scoring = graph.add(STAGE, Scoring.of, fitted, given.task, settings, stamp, merits)
    job = SelectGraph(
        graph, scoring, settings, given.sources, given.output, given.weighted, given.skipped,
        explaining.sampler(given, settings.seed),
    )  # fmt: skip
    tests = graph.add("testing", run_tests, scoring, settings, job.scored, _described(given, how))
    decided, terms = job.decide(tests, validation), given.terms
    layout = SelectRecord(
        (), given.several, given.grouped, given.weighted, terms.schema, terms.label,
        target_in_source=bool(given.skipped),
    )  # fmt: skip
    if not given.skipped:
        job.passes.watch(given.target_data)
    record = graph.add("explaining", record_of, layout, decided)
    target_rows = graph.constant(replace(given.target, frame=None))
    record = graph.add(
        "explaining", explaining.explained, record, decided, job.scored, target_rows, terms
    )
    return job.finish(decided, record, [given.target_data, *given.sources])


def _described(given: SelectInputs, scorer: str) -> Described:
    target = given.target_data
    return Described(
        shared={"n_target": target.n_rows, "scorer": scorer, "target_origin": target.origin},
        grouped=given.grouped,
        names=tuple(data.name for data in given.sources),
        origins=tuple(data.origin for data in given.sources),
        notes=tuple(tuple(dict.fromkeys([*given.notes, *data.notes])) for data in given.sources),
    )
