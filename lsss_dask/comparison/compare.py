"""The LSSS paper's experiment on anyone's data: repeated stratified holdouts of the target."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.comparison.result import BASELINE, Comparison
from lsss_dask.conformal.cut import share_out
from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import MOST_TASKS, Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError, require_choice
from lsss_dask.estimators.base import for_matrices
from lsss_dask.estimators.baselines import DoubleBootstrap, DynamicTrAdaBoost, TrAdaBoost, TrBagg
from lsss_dask.estimators.training_rows import TrainingRows, draw, joined, share_that_fits
from lsss_dask.models import training
from lsss_dask.models.learner import blamed_on, predictions_of
from lsss_dask.models.training import Estimator
from lsss_dask.seeding import derive_seed
from lsss_dask.selection.inputs import SelectInputs, open_select_inputs
from lsss_dask.selection.recut import recut
from lsss_dask.selection.select import select
from lsss_dask.settings import (
    COMPARED,
    DEFAULT_EPSILON,
    DEFAULT_REPEATS,
    DEFAULT_SOURCE_ROWS,
    DEFAULT_TRAIN_SIZE,
    RULES,
    Settings,
    require_whole,
)
from lsss_dask.tasks.metrics import METRICS

_COMMITTEES = {
    "tradaboost": TrAdaBoost,
    "dynamic-tradaboost": DynamicTrAdaBoost,
    "trbagg": TrBagg,
    "double-bootstrap": DoubleBootstrap,
}


def compare(
    target: Any,
    source: Any,
    estimator: Any = None,
    *,
    methods: Sequence[str] = COMPARED,
    repeats: int = DEFAULT_REPEATS,
    train_size: float = DEFAULT_TRAIN_SIZE,
    source_rows: int = DEFAULT_SOURCE_ROWS,
    epsilon: float = DEFAULT_EPSILON,
    balance: str | None = None,
    target_group: Any = None,
    client: Any = None,
    seed: int = 0,
    progress: bool | None = None,
    **reading: Any,
) -> Comparison:
    """Measure which way of using a source gives the best AUC on held-out target rows.

    Parameters
    ----------
    target, source, estimator, epsilon, target_group, client, seed, progress, **reading
        As for `select`. Several sources are joined into one.
    methods
        Any of "pool", the rules of `select`, "tradaboost", "dynamic-tradaboost", "trbagg" and
        "double-bootstrap". Training on the target alone is always included.
    repeats
        The number of holdouts. Every method gets the same ones.
    train_size
        The share of the target to train on, or from 2 upwards the number of rows.
    source_rows
        A larger source is represented by a random sample of about this many rows.
    balance
        As for `select`, and applied to every rule but "auto".
    """
    methods = (BASELINE, *([methods] if isinstance(methods, str) else methods))
    for method in methods:
        require_choice("each method", method, COMPARED)
    require_whole("repeats", repeats, 2, MOST_TASKS)
    require_whole("source_rows", source_rows, 100)
    settings = Settings(epsilon=epsilon, balance=balance, seed=seed)
    given = open_select_inputs(
        target, source, task="classification", target_group=target_group, client=client, **reading
    )
    experiment = _Experiment(
        estimator=for_matrices(estimator, given.target_data.schema, seed),
        quotas=_training_quotas(given.target.y, train_size),
        target=given.target,
        classes=given.task.strata,
        source=_source_sample(given, source_rows, seed, client),
        methods=tuple(dict.fromkeys(methods)),
        settings=settings,
    )
    graph = Graph()
    shared = graph.constant(experiment)
    tasks = [graph.add("comparing", _Experiment.repeat, shared, i) for i in range(repeats)]
    plan = Plan(graph, graph.add("finishing", list, tasks), lambda outcomes: outcomes)
    return experiment.sum_up(run(plan, client, progress), given)


def _training_quotas(codes: Ints, train_size: float) -> Ints:
    """Rows of each class to train on: in proportion, and where possible neither none nor all."""
    sizes = np.bincount(codes)
    if np.count_nonzero(sizes > 1) < 2:
        raise InputError(
            "the target needs two classes with two or more rows each, to hold some out"
        )
    if isinstance(train_size, Real) and 0 < train_size < 1:
        total = round(train_size * len(codes))
    elif isinstance(train_size, Integral) and 2 <= train_size < len(codes):
        total = int(train_size)
    else:
        raise InputError(
            f"train_size must be a share between 0 and 1, or from 2 to {len(codes) - 1:,} rows; "
            f"got {train_size!r}"
        )
    quotas: Ints = np.maximum(np.minimum(share_out(sizes, total), sizes - 1), 1)
    largest = sizes.argmax()  # makes up for the classes that were rounded up or down
    quotas[largest] = np.clip(quotas[largest] + total - quotas.sum(), 1, sizes[largest] - 1)
    return quotas


def _source_sample(given: SelectInputs, most_rows: int, seed: int, client: Any) -> TrainingRows:
    share = share_that_fits([(data, data.n_rows) for data in given.sources], most_rows)
    classes = given.task.strata
    sample = joined([draw(data, classes, share, seed, client=client) for data in given.sources])
    if len(sample.codes) == 0:
        raise InputError("the source has no rows of the target's classes")
    return sample


@dataclass(frozen=True)
class _Outcome:
    aucs: dict[str, Floats]  # for each method: from scores, and from predicted labels
    p_values: list[float]  # the set test's, if a rule ran


@dataclass(frozen=True)
class _Experiment:
    estimator: Estimator
    quotas: Ints
    target: Rows
    classes: tuple[Any, ...]
    source: TrainingRows
    methods: tuple[str, ...]
    settings: Settings

    def repeat(self, number: int) -> _Outcome:
        seed, codes = derive_seed(self.settings.seed, f"holdout {number}"), self.target.y
        order = np.random.default_rng(seed).permutation(len(codes))
        chosen = [order[codes[order] == code][:quota] for code, quota in enumerate(self.quotas)]
        train = np.isin(np.arange(len(codes)), np.concatenate(chosen))
        known = TrainingRows(self.target.X[train], codes[train], np.ones(train.sum()))
        selections = self._selections(known, seed)
        weights = {rule: selection.weights for rule, selection in selections.items()}
        weights |= {BASELINE: 0 * self.source.weights, "pool": self.source.weights}
        with blamed_on("estimator", "be trained"):
            models = {m: self._train(m, known, weights.get(m), seed) for m in self.methods}
        test = self.target.X[~train], codes[~train]
        return _Outcome(
            {name: _both_aucs(model, *test) for name, model in models.items()},
            [selection.p_value for selection in selections.values()][:1],
        )

    def _selections(self, known: TrainingRows, seed: int) -> dict[str, Any]:
        """The source is scored once, and cut again for each further rule."""
        rules = [rule for rule in RULES if rule in self.methods]
        if not rules:
            return {}
        scored = select(
            self._pair(known), self._pair(self.source), rules[0], self.settings.epsilon,
            estimator=self.estimator, seed=seed, progress=False,
        )  # fmt: skip
        balance = self.settings.balance
        return {
            rule: scored if rule == "auto" else recut(scored, rule, balance=balance, progress=False)
            for rule in rules
        }

    def _train(self, method: str, known: TrainingRows, weights: Any, seed: int) -> Estimator:
        if method in _COMMITTEES:
            committee = _COMMITTEES[method](self.estimator, random_state=seed)
            return committee.fit(*self._pair(self.source), *self._pair(known))
        kept = weights > 0
        added = TrainingRows(self.source.X[kept], self.source.codes[kept], weights[kept])
        rows = joined([known, added])
        return training.fit(self.estimator, *self._pair(rows), rows.weights)

    def _pair(self, rows: TrainingRows) -> tuple[Matrix, Any]:
        """Real labels where they share a type, so that `class_weight` means something."""
        classes = self.classes
        uniform = len(set(map(type, classes))) == 1
        return rows.X, np.array(classes)[rows.codes] if uniform else rows.codes

    def sum_up(self, outcomes: Sequence[_Outcome], given: SelectInputs) -> Comparison:
        both = {name: np.array([each.aucs[name] for each in outcomes]) for name in self.methods}
        notes = (note for data in (given.target_data, *given.sources) for note in data.notes)
        return Comparison(
            aucs={name: values[:, 0] for name, values in both.items()},
            hard_aucs={name: values[:, 1] for name, values in both.items()},
            p_values=np.concatenate([each.p_values for each in outcomes]),
            n_train=int(self.quotas.sum()),
            n_test=len(self.target.y) - int(self.quotas.sum()),
            n_source=sum(data.n_rows for data in given.sources),
            n_source_used=len(self.source.codes),
            notes=tuple(dict.fromkeys(notes)),
        )


def _both_aucs(model: Estimator, X: Matrix, codes: Ints) -> Floats:
    beliefs = [predictions_of(model, X), model.predict(X)[:, None] == model.classes_]
    return METRICS["auc"].measure(np.array(beliefs, np.float64), codes).values
