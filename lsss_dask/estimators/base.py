"""What the estimators share: how they take a target, its sources, and new rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import places_in
from lsss_dask.errors import InputError
from lsss_dask.estimators.arguments import as_pandas, is_table, seed_of
from lsss_dask.estimators.domains import Pair, by_domain, refuse_misuse
from lsss_dask.labels import canonical
from lsss_dask.learning.inputs import TransferInputs, open_datasets, open_transfer_inputs
from lsss_dask.learning.screening import wild_warning
from lsss_dask.models.feeding import MatrixFeed
from lsss_dask.models.learner import Learner, Trained
from lsss_dask.names import is_numbered
from lsss_dask.readers import inputs
from lsss_dask.report.words import counted
from lsss_dask.tasks.inference import task_of
from lsss_dask.tasks.wild_labels import wild_labels

_ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}


def estimator_has(method: str) -> Callable[[Any], bool]:
    """Return a check for `available_if`: whether the wrapped estimator has this method."""

    def check(self: Any) -> bool:
        model = self._model
        if isinstance(model, str) and not hasattr(self, "estimator_"):
            return (method == "decision_function") == (model == "linear")
        return model is None or hasattr(getattr(self, "estimator_", model), method)

    return check


def warn_of(left_out: Iterable[str]) -> None:
    """Warn of the rows that were left out, since an estimator prints no verdict."""
    for sentence in left_out:
        warnings.warn(sentence, stacklevel=2)


def _with_classes(own: NDArray[Any], classes: Sequence[Label]) -> NDArray[Any]:
    """Add to the target's classes those that only the sources have, in the same type."""
    if not (lacked := set(classes) - set(map(canonical, own))):
        return own
    if isinstance(own[0], str):
        return np.union1d(own, list(map(str, lacked)))
    every = np.union1d(own, np.array(list(lacked)))
    return every.astype(own.dtype) if lacked <= {0, 1} else every


class OnTables(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A base for estimators that read inputs and train their models as `select` does."""

    _default: ClassVar[str | None] = "linear"

    estimator: Any
    random_state: Any

    @property
    def _model(self) -> Any:
        return self._default if self.estimator is None else self.estimator

    @property
    def _task(self) -> str:
        return "classification" if is_classifier(self) else "regression"

    def _checked(self, X: Any, y: Any) -> Pair:
        """Return the validated target, and set scikit-learn's attributes for its columns."""
        X = as_pandas(X)
        X, y = validate_data(
            self, X, y, skip_check_array=is_table(X), ensure_min_samples=2, **_ACCEPTED
        )
        y = column_or_1d(y, warn=True)
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_ = np.unique(y)
            if len({canonical(label, "the target") for label in self.classes_}) < len(
                self.classes_
            ):
                raise InputError("some of the target's labels differ only in spacing or spelling")
        return X, y

    def _open(
        self,
        target: Pair,
        sources: Mapping[str, Any],
        scorer: Any = None,
        source_classes: bool = False,
        **options: Any,
    ) -> TransferInputs:
        if sources:
            options |= {"models": (scorer, self._model), "source_classes": source_classes}
            given = open_transfer_inputs(target, sources, task=self._task, **options)
        else:
            given = self._open_alone(target, **options)
        warn_of(given.warnings)
        self._encoder, self._schema = given.encoder, replace(given.target_data.schema, frame={})
        if is_classifier(self):
            self.classes_ = _with_classes(self.classes_, given.task.strata)
            spelt = [canonical(label) for label in self.classes_]
            self._codes: Ints = places_in(given.task.strata, spelt)  # of each of `classes_`
        return replace(given, several=len(sources) > 1)

    def _open_alone(
        self, target: Pair, metric: str | None = None, **reading: Any
    ) -> TransferInputs:
        """Open a target without sources, with a selection's columns but no limit on its size."""
        only = {"the target": target}
        encoder, [data], options, _ = open_datasets(None, only, [self._model], None, **reading)
        rows = data.load()
        task = task_of(rows.y, data.name, self._task, metric)
        rows = task.encoded(rows, data.name)
        left_out: tuple[str, ...] = ()
        if (wild := wild_labels(rows, task.likelihood)).any():
            rows, left_out = rows[~wild], (wild_warning(counted(wild.sum(), "row"), rows.y[wild]),)
        return TransferInputs(encoder, task, rows, data, [], (), False, options, (), None, left_out)

    def _learner(self, given: TransferInputs, seed: int) -> Learner:
        schema = given.target_data.schema
        learner = Learner.of("estimator", self._model, given.task, schema, seed, one_thread=False)
        learner = learner.for_target(given.target)
        if learner.prefit:
            raise InputError("the estimator is trained here, so it cannot be frozen")
        return replace(learner, labels=self._labels) if is_classifier(self) else learner

    @property
    def _labels(self) -> Any:
        """The label of each code."""
        return self.classes_[np.argsort(self._codes)]

    def _ask_for_columns_of(self, models: Iterable[Trained]) -> None:
        """Require of new rows only our features, and the other columns that a model uses."""
        feeds = [each.feed for each in models if not isinstance(each.feed, MatrixFeed)]
        used = {str(label) for feed in feeds for label in set(feed.columns) - feed.blanks}
        frame = {
            name: kind
            for name, kind in (feeds[0].schema.frame if feeds else {}).items()
            if name in used or name not in self._schema.left_out or is_numbered(name)
        }
        self._schema = replace(self._schema, frame=frame)

    def _new(self, X: Any) -> Any:
        """Return new rows as a table with named columns, or else as a validated matrix."""
        check_is_fitted(self)
        X = as_pandas(X)
        by_name = is_table(X) and self._schema.feature_names
        return X if by_name else validate_data(self, X, reset=False, **_ACCEPTED)

    def _rows(self, X: Any) -> Rows:
        """New rows, with the columns and category codes of those that were fitted."""
        named = [("X", (self._new(X), None))]
        [data] = inputs.open_inputs(
            named, ReadOptions(), like=self._encoder, frames=True, frames_like=self._schema
        )
        return data.load()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_ours = isinstance(self.estimator, str | None)
        inner = None if is_ours else get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan = inner is None or inner.allow_nan
        tags.input_tags.sparse = inner is None or inner.sparse
        return tags


class Transfer(OnTables, ABC):
    __metadata_request__fit: ClassVar = {"sample_domain": True}

    def fit(
        self, X: Any, y: Any = None, Xt: Any = None, yt: Any = None, sample_domain: Any = None
    ) -> Self:
        """Learn the target's task with the help of a source. Plain `fit(X, y)` has no source.

        Parameters
        ----------
        X, y, Xt, yt
            The source and the target. The source may be Dask collections, the path of a Zarr
            group, or the path of a table file with the name of its label column as `y`.
        sample_domain
            Instead of `Xt` and `yt`: a number for each row of `X`, negative for the target's and
            otherwise naming its source. Use this inside a `Pipeline` or a search.
        """
        refuse_misuse(Xt)
        target, pairs = by_domain(X, y, Xt, yt, sample_domain)
        sources = {name: X if inputs.is_path(X) else pair for name, pair in pairs.items()}
        label = y if isinstance(y, str) else None
        self._fit(self._checked(*target), sources, label, seed_of(self.random_state))
        return self

    @abstractmethod
    def _fit(
        self, target: Pair, sources: Mapping[str, Any], label: str | None, seed: int
    ) -> None: ...
