"""What `evaluate` returns."""

from dataclasses import dataclass, fields
from typing import Any

from lsss_dask.evaluation.report import verdict
from lsss_dask.evaluation.summary import EvaluationSummary
from lsss_dask.report.viewable import Viewable
from lsss_dask.store import records
from lsss_dask.store.summaries import read_summary


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(EvaluationSummary, Viewable):
    """How a model does on labelled rows that it has not seen."""

    out: str | None = None

    @property
    def verdict(self) -> str:
        """The outcome in a few plain sentences."""
        return str(verdict.of(self))

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as strict JSON values."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {**records.for_json(values), "verdict": self.verdict}

    def _content(self) -> Any:
        from lsss_dask.evaluation.report import content

        return content.of(self)

    def __repr__(self) -> str:
        return f"<Evaluation: {self.metric} {self.value:.4g} on {self.n_rows:,} rows>"


def open_stored(location: str) -> Evaluation:
    return Evaluation(**vars(read_summary(location, EvaluationSummary)), out=location)
