"""What a job may ask about its labels, whether they are classes or numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.rows import Rows
from lsss_dask.tasks.folds import Fold, make_folds
from lsss_dask.tasks.likelihood import Likelihood
from lsss_dask.tasks.metrics import METRICS, Measured, Metric


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A kind of label, with its strata, metric and default models.

    Predictions have a row for each row, and a column for each class or one for the number.
    """

    kind: ClassVar[str]
    model_kind: ClassVar[str]  # scikit-learn's word for the models that suit it

    metric_name: str

    @property
    @abstractmethod
    def n_classes(self) -> int:
        """The number of classes, or 0 if the labels are numbers."""

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood:
        """The likelihood that our own model maximises, given the metric."""

    @property
    @abstractmethod
    def strata(self) -> tuple[Label, ...]:
        """The names of the kinds of row that are counted, sampled and cut apart."""

    @abstractmethod
    def _encode(self, y: Any, name: str) -> tuple[Any, Ints]:
        """The labels as models see them, and each one's stratum."""

    @abstractmethod
    def nonconformity(self, predictions: Floats, y: Any) -> Floats:
        """Score each row, from 0 if its label was predicted to 1 if it was contradicted."""

    @abstractmethod
    def forest(self, n_trees: int) -> Any: ...

    @abstractmethod
    def linear(self) -> Any:
        """Return an unfitted linear model, tuned for rows whose mean square length is 1."""

    @abstractmethod
    def boosting(self) -> Any: ...

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    def encoded(self, rows: Rows, name: str) -> Rows:
        """Return the rows with class codes or floats for labels, and the extra column "stratum".

        A class that the target lacks has the code and the stratum `len(strata)`.
        """
        y, strata = self._encode(rows.y, name)
        return replace(rows, y=y).assign(stratum=strata)

    def stratify(self, rows: Rows, name: str) -> tuple[Rows, range]:
        """Return the encoded rows and the range of their strata, as a sampler wants them."""
        return self.encoded(rows, name), range(len(self.strata) + 1)

    def folds(self, rows: Rows, seed: int, n_folds: int = 5, holdout: float = 0) -> list[Fold]:
        """Return folds of encoded rows: stratified, by whole subjects, and forward in time."""
        subjects, times = rows.extra.get("subject"), rows.extra.get("time")
        strata = rows.extra["stratum"]
        return make_folds(len(rows), seed, n_folds, holdout, strata, subjects, times)

    def measure(self, predictions: Floats, rows: Rows, clusters: Ints | None = None) -> Measured:
        """The metric of each model, from its held-out predictions: (model, row, output)."""
        subjects = rows.extra.get("subject")
        return self.metric.measure(predictions, rows.y, rows.weights, subjects, clusters)
