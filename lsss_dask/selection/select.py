"""Largest Source Subset Selection, from the user's arguments to a plan."""

from functools import partial
from typing import Any

from dask.tokenize import tokenize

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.selection import decision
from lsss_dask.selection.auto.stage import AutoStage
from lsss_dask.selection.blocks import Scoring
from lsss_dask.selection.graph import SelectGraph
from lsss_dask.selection.inputs import SelectInputs, open_select_inputs
from lsss_dask.selection.result import Selection, Selections
from lsss_dask.selection.scorer import STAGE, add_scorer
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
        "auto" validates choices on the target; "lsss" is the paper's gate and cut; "peak",
        "half" and "instance" are other cuts of the same scores.
    epsilon
        The level of the set test, and of each row's test under "instance".
    method
        "convolution" evaluates the paper's Equation 1 exactly; "ranksum" is Mann and Whitney's.
    scorer
        The classifier that scores rows; a 100-tree random forest by default. Wrap one that is
        already fitted, on other rows than the target's, in `sklearn.frozen.FrozenEstimator`.
    estimator
        The classifier that you will train afterwards, which "auto" validates with.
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
        holdout=holdout, target_group=target_group, overwrite=overwrite, **reading,
    )  # fmt: skip
    return run(plan, client, progress)


def plan_select(
    target: Any,
    source: Any,
    *,
    scorer: Any = None,
    estimator: Any = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    target_group: str | int | None = None,
    **options: Any,
) -> Plan[Selection | Selections]:
    """Check the inputs and build the graph, reading the target but no row of a stored source."""
    settings = Settings(**{name: options.pop(name) for name in vars(Settings()) if name in options})
    given = open_select_inputs(target, source, ReadOptions(**options), out, overwrite, target_group)
    graph = Graph()
    fitted, how = add_scorer(graph, scorer, given.target, given.target_data.schema, settings)
    stamp = tokenize(given.target, scorer, how, settings.seed) if given.output else ""
    scoring = graph.add(STAGE, Scoring.of, fitted, given.target.classes, settings, stamp)

    auto = None
    if settings.rule == "auto":
        auto = AutoStage.of(given, scorer, estimator, settings.seed)
    job = SelectGraph(graph, scoring, settings, given.output)
    job.score(given.sources, auto.sampler if auto else None)
    known = [
        _known_before_scoring(given, s, f"{_model_name(scorer)}, {how}") for s in given.sources
    ]
    test = partial(graph.add, "testing", decision.run_test, scoring, settings)
    job.weigh_evidence(list(map(test, job.merged, known)))
    choice = auto.add_to(job) if auto else job.choose_by_rule()
    return job.finish(choice, given.several, [(given.target_data, s) for s in given.sources])


def _model_name(scorer: Any) -> str:
    model = getattr(scorer, "estimator", scorer) if hasattr(scorer, "classes_") else scorer
    return "RandomForestClassifier" if scorer is None else type(model).__name__


def _known_before_scoring(given: SelectInputs, source: Dataset, scorer: str) -> dict[str, Any]:
    target = given.target_data
    return {
        "name": source.name,
        "n_source": source.n_rows,
        "n_target": target.n_rows,
        "scorer": scorer,
        "notes": tuple(dict.fromkeys([*target.notes, *source.notes])),
        "target_origin": target.origin,
        "source_origin": source.origin,
    }
