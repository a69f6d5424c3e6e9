"""What `fit` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from numpy.typing import NDArray

from lsss_dask.arrays import Floats
from lsss_dask.data.dataset import Dataset
from lsss_dask.engine.row_arrays import RowArrays, stored_arrays
from lsss_dask.explain.findings import Difference, Leak
from lsss_dask.export.exportable import Exportable
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.fitting.report import verdict
from lsss_dask.fitting.summary import FitRecord, ModelSummary
from lsss_dask.report.viewable import Viewable
from lsss_dask.selection import result as selections
from lsss_dask.selection.result import Selection, Selections
from lsss_dask.store import records
from lsss_dask.store.summaries import read_summary


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model(ModelSummary, Viewable, Exportable):
    """A model of the target that has also learnt from the sources."""

    #: What `select` gives for the same arguments: each source's test, weights and differences.
    selection: Selection | Selections
    out: str | None = None

    @property
    def classes_(self) -> NDArray[Any]:
        return self.predictor.classes_

    @property
    def task(self) -> str:
        return "classification" if self.predictor.classes else "regression"

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class, or the number, for each row. Columns are matched by name."""
        return self.predictor.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Rows x `classes_`, calibrated on the target."""
        return self.predictor.predict_proba(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Rows x (lower, upper): bounds that hold about `level` of the target's new labels."""
        return self.predictor.predict_interval(X, level)

    @property
    def differences(self) -> Sequence[Difference]:
        """What sets the sources apart from the target, most important first."""
        return self.selection.differences

    @property
    def leaks(self) -> Sequence[Leak]:
        """Columns that all but give the label away."""
        return self.selection.leaks

    @property
    def verdict(self) -> str:
        """The outcome in a few plain sentences."""
        return str(verdict.of(self, selections.reported(self.selection), self.out))

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values, without the model's own numbers."""
        names = [each.name for each in fields(ModelSummary) if each.name != "predictor"]
        return {
            "task": self.task,
            "classes": list(self.predictor.classes),
            **records.for_json(
                {name: getattr(self, name) for name in (*names, "differences", "leaks")}
            ),
            "selection": self.selection.to_dict(),
            "verdict": self.verdict,
            "out": self.out,
        }

    def _content(self) -> Any:
        from lsss_dask.fitting.report import content

        return content.of(self, selections.reported(self.selection), self.out)

    def _parts(self) -> Sequence[ExportedInput]:
        return self.selection._parts()

    def __repr__(self) -> str:
        return f"<Model for {self.task}, of {self.predictor.schema.n_features:,} features>"


def assemble(
    record: FitRecord,
    arrays: Sequence[RowArrays],
    out: str | None = None,
    datasets: Sequence[Dataset] | None = None,
) -> Model:
    selection = selections.assemble(record.selection, arrays, out, datasets)
    return Model(**vars(record.model), selection=selection, out=out)


def open_stored(location: str) -> Model:
    record = read_summary(location, FitRecord)
    return assemble(record, stored_arrays(location, record.selection.n_inputs), location)
