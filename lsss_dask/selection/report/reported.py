"""A selection as its verdict and report see it, whether from one source or several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from lsss_dask.explain.findings import Difference
from lsss_dask.explain.terms import FEWEST_QUOTED
from lsss_dask.export.naming import ExportedNames
from lsss_dask.report.phrases import alike
from lsss_dask.report.words import without_folder
from lsss_dask.selection.summary import SelectRecord, SourceSummary
from lsss_dask.validation.estimates import Estimates


@dataclass(frozen=True, eq=False)
class Reported:
    ranking: Sequence[SourceSummary]  # under their `shown_names`
    layout: SelectRecord
    n_sources: int  # in the whole job, of which `ranking` may be one
    out: str | None
    columns: ExportedNames

    @property
    def best(self) -> SourceSummary:
        return self.ranking[0]

    @property
    def n_rows(self) -> int:
        return sum(source.n_source for source in self.ranking)

    @property
    def n_kept(self) -> int:
        return sum(source.n_selected for source in self.ranking)

    @property
    def total_weight(self) -> float:
        return sum(sum(source.class_weights) for source in self.ranking)

    @property
    def estimates(self) -> Estimates | None:
        """The estimates for all of the job's sources together."""
        auto = self.best.auto
        return (auto.together or auto.estimates) if auto else None

    @cached_property
    def differences(self) -> list[list[Difference]]:
        return alike(source.differences for source in self.ranking)

    def only(self, source: SourceSummary) -> "Reported":
        return replace(self, ranking=[source])


def shown_names(
    sources: Sequence[SourceSummary], numbers: Sequence[int], grouped: bool
) -> list[str]:
    """Return names without folders. A small group's name is a rare value, and is withheld."""
    names = without_folder([source.name for source in sources])
    for place, source in enumerate(sources):
        origin = source.source_origin
        if source.n_source < FEWEST_QUOTED and (grouped or (origin and origin.group is not None)):
            names[place] = f"small source {numbers[place] + 1}"
    return names
