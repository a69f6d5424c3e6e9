"""The ways of using a source, each trained on one part of the target and asked about the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.comparison.result import BASELINE
from lsss_dask.comparison.rules import weights_by_rule
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.estimators.baselines import DoubleBootstrap, DynamicTrAdaBoost, TrAdaBoost, TrBagg
from lsss_dask.estimators.drawing import pooled
from lsss_dask.fitting.scoring import Adapting
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import LearntSources, SourceSample, source_learner
from lsss_dask.learning.site_column import schema_with_site, with_site
from lsss_dask.models import defaults
from lsss_dask.models.learner import Learner
from lsss_dask.seeding import derive_seed
from lsss_dask.settings import RULES, Settings
from lsss_dask.tasks.task import Task
from lsss_dask.validation.loop import Split

COMMITTEES = {
    "tradaboost": TrAdaBoost,
    "dynamic-tradaboost": DynamicTrAdaBoost,
    "trbagg": TrBagg,
    "double-bootstrap": DoubleBootstrap,
}


class Answer(NamedTuple):
    predictions: Floats
    decide: Callable[[], Ints]  # the classes that the model itself would name

    @classmethod
    def of(cls, predictions: Floats) -> Self:
        return cls(predictions, lambda: np.asarray(predictions.argmax(axis=1)))


@dataclass(frozen=True)
class Methods:
    names: tuple[str, ...]
    estimator: Any  # as the user gave it
    task: Task
    schema: Schema
    settings: Settings
    adapting: Adapting  # how `fit` makes its model
    weight_unit: float

    @classmethod
    def of(
        cls, names: tuple[str, ...], estimator: Any, given: TransferInputs, settings: Settings
    ) -> Self:
        task, schema, seed = given.task, given.target_data.schema, settings.seed
        learner = Learner.of("estimator", estimator, task, schema, seed).for_target(given.target)
        if learner.prefit:
            raise InputError("the estimator is trained by each method, so it cannot be frozen")
        learn = source_learner(given, seed, "full")
        adapting = Adapting(task, tuple(sorted(schema.categories)), seed, learn)
        return cls(names, estimator, task, schema, settings, adapting, learner.weight_unit)

    @property
    def _model(self) -> Any:
        default = defaults.default_kind(self.task, self.schema)
        return default if self.estimator is None else self.estimator

    @property
    def notes(self) -> tuple[str, ...]:
        voting = [name for name in self.names if name in COMMITTEES]
        if not voting or self.estimator is not None or self._model == "linear":
            return ()
        return (
            f"Built from linear models, to be quick: {', '.join(voting)}. With --estimator "
            "boosting they use boosted trees, as the others do.",
        )

    def learnt(self, sample: SourceSample) -> LearntSources | None:
        """Return the source model, if a method needs it. It sees no target row."""
        learn = self.adapting.learn
        return learn(sample, "model") if learn and "model" in self.names else None

    def answers(
        self, split: Split, source: Rows, learnt: LearntSources | None
    ) -> tuple[list[Answer], float | None]:
        """Return each method's answer for a holdout, and the set test's p-value if a rule ran."""
        train, test = split.train, split.test
        seed = derive_seed(self.settings.seed, f"holdout {split.number}")
        weights, p_value = weights_by_rule(
            [rule for rule in RULES if rule in self.names], train, source, self.task, self.schema,
            self.estimator, replace(self.settings, seed=seed),
        )  # fmt: skip
        weights |= {BASELINE: np.zeros(len(source)), "pool": source.weights}
        answers: dict[str, Answer] = {}
        for name in self.names:
            if name in weights:  # rules often agree, with each other or on all rows or none
                same = (m for m in answers if np.array_equal(weights.get(m, ()), weights[name]))
                rows = source.assign(weight=weights[name])[weights[name] > 0]
                answers[name] = answers.get(next(same, "")) or self._train(
                    pooled(train, rows), test
                )
            elif name in COMMITTEES:
                answers[name] = self._vote(name, train, source, test, seed)
            elif name == "pool+site":
                answers[name] = self._pool_with_sites(train, source, test)
            else:
                assert learnt
                answers[name] = Answer.of(self.adapting(split, learnt, None)[1])
        return list(answers.values()), p_value

    def _learner(self, model: Any, schema: Schema) -> Learner:
        learner = Learner.of("estimator", model, self.task, schema, self.settings.seed)
        return replace(learner, weight_unit=self.weight_unit)

    def _train(self, rows: Rows, test: Rows, schema: Schema | None = None) -> Answer:
        trained = self._learner(self._model, schema or self.schema).train(rows)
        return Answer(trained.predict(test), partial(trained.decide, test))

    def _vote(self, name: str, train: Rows, source: Rows, test: Rows, seed: int) -> Answer:
        learner = self._learner("linear" if self.estimator is None else self.estimator, self.schema)
        return Answer.of(COMMITTEES[name]().vote_of(learner, train, source, seed).predict(test))

    def _pool_with_sites(self, train: Rows, source: Rows, test: Rows) -> Answer:
        sites = np.r_[np.zeros(len(train), np.intp), 1 + source.extra["source"]]
        schema = schema_with_site(self.schema, int(sites.max()) + 1)
        rows = with_site(pooled(train, source), sites, schema)
        return self._train(rows, with_site(test, np.zeros(len(test), np.intp), schema), schema)
