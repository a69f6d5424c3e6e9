"""What `fit` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from lsss_dask.arrays import Floats
from lsss_dask.explain.findings import Difference
from lsss_dask.fitting.report import sites_verdict, verdict
from lsss_dask.fitting.summary import ModelSummary
from lsss_dask.report.viewable import Viewable
from lsss_dask.store import records
from lsss_dask.store.summaries import read_summary

_NOT_SHOWN = ("predictor", "source_model", "seen_rows", "fold_sources", "site_names")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model(ModelSummary, Viewable):
    """A model of the target that has also learnt from the sources."""

    out: str | None = None

    @property
    def classes_(self) -> NDArray[Any]:
        return self.predictor.classes_

    @property
    def task(self) -> str:
        return "classification" if self.predictor.classes else "regression"

    def predict(self, X: Any, threshold: float | None = None) -> NDArray[Any]:
        """The class, or the number, for each row. A dict is one row; columns go by name.

        Of two classes, a `threshold` gives the second wherever its probability is at least that.
        """
        return self.predictor.predict(X, threshold)

    def predict_proba(self, X: Any) -> Floats:
        """Rows x `classes_`, calibrated on the target."""
        return self.predictor.predict_proba(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Rows x (lower, upper): bounds that cover about `level` of the target's new labels."""
        return self.predictor.predict_interval(X, level)

    def contributions(self, X: Any, of_class: object = None) -> Any:
        """A DataFrame with each column's part in each prediction, and a `base`.

        A row adds up to the predicted number, or to the log odds of `of_class`. By default that
        is the second of two classes, and of more the predicted one.
        """
        return self._reasons.frame(X, of_class)

    @cached_property
    def _reasons(self) -> Any:
        from lsss_dask.fitting.reasons import Reasons

        return Reasons(self.predictor)

    @property
    def differences(self) -> Sequence[Difference]:
        """What sets the sources apart from the target, most important first."""
        found = (each for source in self.sources for each in source.differences)
        return tuple(sorted(found, key=lambda each: -each.importance))

    @property
    def selection(self) -> Any:
        raise AttributeError("fit chooses no rows; run select on the same inputs for a selection")

    @property
    def verdict(self) -> str:
        """The outcome in a few plain sentences."""
        return str((sites_verdict if self.sites else verdict).of(self, self.out))

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values, without the model's own numbers."""
        shown = [name for name in ModelSummary.__dataclass_fields__ if name not in _NOT_SHOWN]
        summary = records.for_json({name: getattr(self, name) for name in (*shown, "differences")})
        for plain, source in zip(summary["sources"], self.sources, strict=True):
            plain["p_value"] = source.p_value
        described = {"task": self.task, "classes": list(self.predictor.classes)}
        return {**described, **summary, "verdict": self.verdict, "out": self.out}

    def _content(self) -> Any:
        from lsss_dask.fitting.report import content, sites_content

        return (sites_content if self.sites else content).of(self, self.out)

    def __repr__(self) -> str:
        return f"<Model for {self.task}, of {self.predictor.schema.n_features:,} features>"


def open_stored(location: str) -> Model:
    return Model(**vars(read_summary(location, ModelSummary)), out=location)
