"""What the transfer classifiers share: how they take a target and a source, and new rows."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_random_state, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lsss_dask import labels
from lsss_dask.arrays import Label, Matrix
from lsss_dask.data.dataset import Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.estimators.domains import by_domain, refuse_misuse
from lsss_dask.estimators.training_rows import TrainingRows
from lsss_dask.models import training
from lsss_dask.models.defaults import linear_svm
from lsss_dask.models.feed import columns_for
from lsss_dask.models.training import Estimator
from lsss_dask.readers import inputs

_ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}


@dataclass(frozen=True)
class Problem:
    """A checked call of `fit`."""

    estimator: Estimator  # seeded, and ready for matrices
    target: Dataset
    sources: list[Dataset]
    classes: tuple[Label, ...]  # canonical, in the order of `labels`
    labels: NDArray[Any]  # the classes as the user wrote them
    seed: int

    def target_rows(self) -> TrainingRows:
        rows = self.target.load()
        assert rows.y is not None
        codes = labels.encode(rows.y, self.classes, self.target.name)[0]
        return TrainingRows(rows.X, codes, np.ones(len(codes)))


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def for_matrices(estimator: Estimator | None, schema: Schema, seed: int) -> Estimator:
    """The default or a seeded copy; one that picks its columns by name is handed DataFrames."""
    if estimator is None:
        return linear_svm(sorted(schema.categories))
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and is_classifier(estimator)):
        raise InputError(f"estimator must be a scikit-learn classifier; got {estimator!r:.80}")
    model, columns = training.seeded(estimator, seed), columns_for(estimator, schema)
    if columns is None:
        return model
    return Pipeline([("frame", FunctionTransformer(columns.frame)), ("model", model)])


class TransferClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    __metadata_request__fit: ClassVar = {"sample_domain": True}

    estimator: Estimator | None
    random_state: Any

    def fit(
        self, X: Any, y: Any = None, Xt: Any = None, yt: Any = None, sample_domain: Any = None
    ) -> Self:
        """Learn the target's task with the help of a source. Plain `fit(X, y)` has no source.

        Parameters
        ----------
        X, y, Xt, yt
            The source and the target. The source may be Dask arrays, the path of a Zarr group,
            or the path of a table file with the name of its label column as `y`.
        sample_domain
            Instead of `Xt` and `yt`: a number for each row of `X`, negative for the target's and
            otherwise naming its source. Use this inside a `Pipeline` or a search.
        """
        refuse_misuse(Xt)
        (Xt, yt), sources = by_domain(X, y, Xt, yt, sample_domain)
        is_table = _is_table(Xt)
        Xt, yt = validate_data(self, Xt, yt, skip_check_array=is_table, **_ACCEPTED)
        yt = column_or_1d(yt, warn=True)
        check_classification_targets(yt)
        self.classes_ = np.unique(yt)
        classes = tuple(labels.canonical(label, "the target") for label in self.classes_)
        if len(set(classes)) < len(classes):
            raise InputError("some of the target's labels differ only in spacing or spelling")

        columns = tuple(Xt.columns) if is_table else ()
        options = ReadOptions(columns=columns, label=y if isinstance(y, str) else None)
        named = [(name, X if inputs.is_path(X) else pair) for name, pair in sources.items()]
        target, *opened = inputs.open_inputs(
            [("the target", (Xt, yt)), *named], options, labelled=True
        )
        self._table_schema = target.schema if is_table else None
        seed = seed_of(self.random_state)
        estimator = for_matrices(self.estimator, target.schema, seed)
        self._fit(Problem(estimator, target, opened, classes, self.classes_, seed))
        return self

    @abstractmethod
    def _fit(self, problem: Problem) -> None: ...

    def _matrix(self, X: Any) -> Matrix:
        """New rows, with the columns and category codes of those that were fitted."""
        check_is_fitted(self)
        if self._table_schema is None or not _is_table(X):
            return validate_data(self, X, reset=False, **_ACCEPTED)
        options = ReadOptions(columns=tuple(self.feature_names_in_))
        return inputs.open_inputs([("X", X)], options, like=self._table_schema)[0].load().X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = None if self.estimator is None else get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan = inner is None or inner.allow_nan
        tags.input_tags.sparse = inner is None or inner.sparse
        return tags


def _is_table(X: Any) -> bool:
    is_frame = isinstance(X, getattr(sys.modules.get("pandas"), "DataFrame", ()))
    return is_frame and all(isinstance(name, str) for name in X.columns)
