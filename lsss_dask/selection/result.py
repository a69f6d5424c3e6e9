"""What `select` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, overload

import numpy as np

from lsss_dask.data.dataset import Dataset
from lsss_dask.engine.row_arrays import RowArrays, stored_arrays, unread
from lsss_dask.explain.findings import Difference, Leak
from lsss_dask.export.exportable import Exportable
from lsss_dask.export.inputs import TARGET_ROWS, ExportedInput
from lsss_dask.export.naming import ExportedNames, exported_names
from lsss_dask.report.estimates import p_text
from lsss_dask.report.viewable import Viewable
from lsss_dask.selection.report import numbers, verdict
from lsss_dask.selection.report.reported import Reported, shown_names
from lsss_dask.selection.summary import SelectRecord, SourceSummary
from lsss_dask.store import records
from lsss_dask.store.summaries import read_summary


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Selection(SourceSummary, Viewable, Exportable):
    """The verdict on one source and the rows chosen from it."""

    input_arrays: RowArrays  # for all rows of its input, which in a grouped one are not all its own
    names: tuple[str, ...]  # of all the result's sources
    number: int  # among them
    layout: SelectRecord
    out: str | None = None
    #: The target and the source, while the result is the one that `select` returned.
    datasets: tuple[Dataset, Dataset] | None = field(default=None)

    def _array(self, name: str) -> Any:
        values = self.input_arrays(name)
        if not self.layout.grouped:
            return values
        own = values[self.input_arrays("source") == self.number]
        return own if isinstance(own, np.ndarray) else own.compute_chunk_sizes()

    @cached_property
    def scores(self) -> Any:
        """Each row's nonconformity, from 0 (typical of the target) to 1."""
        return self._array("scores")

    @cached_property
    def mask(self) -> Any:
        """True for the rows to train on."""
        return self._array("mask")

    @cached_property
    def weights(self) -> Any:
        """Each row's training weight, where a target row has 1; 0 where `mask` is false."""
        return self._array("weights")

    @cached_property
    def row_p_values(self) -> Any:
        """Each row's own p-value."""
        from lsss_dask.conformal.summary import row_p_values

        if isinstance(self.scores, np.ndarray):
            return row_p_values(self.scores, self.target_scores)
        return self.scores.map_blocks(row_p_values, self.target_scores, meta=np.empty(0))

    @property
    def leaks(self) -> tuple[Leak, ...]:
        """Columns that all but give the label away."""
        return self.layout.leaks

    @property
    def verdict(self) -> str:
        """The outcome in a few plain sentences."""
        return str(verdict.of(reported(self)))

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values, without the arrays."""
        values = {each.name: getattr(self, each.name) for each in fields(SourceSummary)}
        scalars = {key: value for key, value in values.items() if type(value) is not np.ndarray}
        plain = records.for_json(scalars)
        for estimates in filter(None, map((plain["auto"] or {}).get, ("estimates", "together"))):
            for estimate in estimates.values():
                estimate[estimate["metric"]] = estimate["value"]
        leaks = records.for_json(self.leaks)
        return {**plain, "leaks": leaks, "verdict": self.verdict, "out": self.out}

    def _content(self) -> Any:
        from lsss_dask.selection.report import content

        return content.of(reported(self))

    @property
    def exported_names(self) -> ExportedNames:
        """The columns' names in an export. A result of 0.1.0 reads them from its inputs."""
        if self.layout.exported:
            return self.layout.exported
        target = ExportedInput("the target", self.target_origin, None)
        return exported_names(
            [target, ExportedInput(self.name, self.source_origin, None)], self.out
        )

    def _parts(self) -> list[ExportedInput]:
        layout, arrays = self.layout, partial(unread, self.input_arrays)
        target, source = self.datasets or (None, None)
        shared: dict[str, Any] = {
            "label": layout.label,
            "schema": layout.schema,
            "continuous": self.task == "regression",
        }
        theirs = dict(shared)
        if layout.grouped:
            theirs |= {"sources": arrays("source"), "names": self.names, "only": self.number}
        if layout.target_in_source:
            target, shared = source, theirs | {"only": TARGET_ROWS}
        values = arrays("mask"), arrays("scores"), arrays("weights")
        return [
            ExportedInput(
                "the target", self.target_origin, target, unwanted=layout.wild_rows, **shared
            ),
            ExportedInput(
                self.name, self.source_origin, source, *values, grouped=layout.grouped, **theirs
            ),
        ]

    def __repr__(self) -> str:
        return (
            f"<Selection of {self.n_selected:,} of {self.n_source:,} rows from {self.name} by "
            f"{self.rule}; p = {p_text(self.log_p_value)}>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Selections(Sequence[Selection], Viewable, Exportable):
    """One `Selection` for each source, in the order given. A name works as an index too."""

    sources: tuple[Selection, ...]
    out: str | None = None

    @overload
    def __getitem__(self, index: int | str) -> Selection: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Selection]: ...
    def __getitem__(self, index: int | str | slice) -> Selection | Sequence[Selection]:
        if isinstance(index, str):
            return {source.name: source for source in self.sources}[index]
        return self.sources[index]

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def ranking(self) -> list[Selection]:
        """The sources, most useful first."""
        return sorted(self.sources, key=lambda source: source.rank_key, reverse=True)

    def in_input_order(self, name: str) -> Any:
        """The scores, mask or weights of every row, one input after another.

        Rows of a `target_group` are not selected, and have no score.
        """
        inputs = self.sources[:1] if self.sources[0].layout.grouped else self.sources
        parts = [each.input_arrays(name) for each in inputs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def differences(self) -> list[Difference]:
        """Every source's differences, most important first. Each sentence names its source."""
        found = (each for source in self.sources for each in source.differences)
        return sorted(found, key=lambda difference: -difference.importance)

    @property
    def leaks(self) -> tuple[Leak, ...]:
        return self.sources[0].leaks

    @property
    def n_source(self) -> int:
        return sum(source.n_source for source in self.sources)

    @property
    def n_selected(self) -> int:
        return sum(source.n_selected for source in self.sources)

    @property
    def verdict(self) -> str:
        return str(verdict.of(reported(self)))

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The ranking as text: a header, and a row for each source."""
        return numbers.ranking_table(reported(self).ranking)

    def to_dict(self) -> dict[str, Any]:
        return {
            "n_source": self.n_source,
            "n_selected": self.n_selected,
            "ranking": [source.name for source in self.ranking],
            "sources": [source.to_dict() for source in self.sources],
            "leaks": records.for_json(self.leaks),
            "verdict": self.verdict,
            "out": self.out,
        }

    def _content(self) -> Any:
        from lsss_dask.selection.report import content

        return content.of(reported(self))

    def _parts(self) -> list[ExportedInput]:
        target, first = self.sources[0]._parts()
        if first.grouped:
            return [target, replace(first, name="the source", only=None)]
        return [target, first, *(source._parts()[1] for source in self.sources[1:])]

    def __repr__(self) -> str:
        return f"<Selections of {self.n_selected:,} of {self.n_source:,} rows, {len(self)} sources>"


def reported(result: Selection | Selections) -> Reported:
    ranking = result.ranking if isinstance(result, Selections) else [result]
    first = ranking[0]
    names = shown_names(ranking, [source.number for source in ranking], first.layout.grouped)
    renamed = [replace(source, name=name) for source, name in zip(ranking, names, strict=True)]
    n_sources = max(len(first.names), len(ranking))
    return Reported(renamed, first.layout, n_sources, result.out, first.exported_names)


def assemble(
    record: SelectRecord,
    arrays: Sequence[RowArrays],
    out: str | None = None,
    datasets: Sequence[Dataset] | None = None,
) -> Selection | Selections:
    """Return the result for a record and each input's `arrays`.

    `datasets` are the target, and then each input.
    """
    layout, selections = replace(record, sources=()), []
    names = tuple(summary.name for summary in record.sources)
    for number, summary in enumerate(record.sources):
        own = 0 if record.grouped else number
        pair = (datasets[0], datasets[1 + own]) if datasets else None
        selections.append(
            Selection(
                **vars(summary), input_arrays=arrays[own], names=names, number=number,
                layout=layout, out=out, datasets=pair,
            )
        )  # fmt: skip
    return Selections(tuple(selections), out) if record.several else selections[0]


def open_stored(location: str) -> Selection | Selections:
    record = read_summary(location, SelectRecord)
    return assemble(record, stored_arrays(location, record.n_inputs), location)
