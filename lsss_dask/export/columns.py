"""The columns of several inputs as those of one table, and a block's kept rows in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Label
from lsss_dask.data.spelling import spellings
from lsss_dask.encoding.lossless import common_type
from lsss_dask.export.choosing import Batch, BlockArrays, Chooser, Chosen, Cursor
from lsss_dask.export.matrices import MatrixBlock
from lsss_dask.export.naming import added_names
from lsss_dask.export.originals import Original
from lsss_dask.export.tables import OriginalTable, TableBlock
from lsss_dask.export.writing.arrow_parts import from_numbers
from lsss_dask.export.writing.text import SPELT_NUMBERS
from lsss_dask.labels import Coded, as_array
from lsss_dask.names import Names

_ADDED = {"source": pa.string(), "row": pa.int64(), "score": pa.float64(), "weight": pa.float64()}


@dataclass(frozen=True)
class Columns:
    fields: tuple[Any, ...]  # of the inputs' own columns
    own_names: tuple[Mapping[str, str], ...]  # for each input, what it calls them
    label: str | None
    as_it_was: bool  # whether the label is an amount, and so a column like any other
    spelling: Mapping[Label, Label]
    added: Mapping[str, str]  # what ours are called

    @classmethod
    def of(cls, originals: Sequence[Original], for_text: bool) -> "Columns":
        first = originals[0].given
        label = next(filter(None, (each.label for each in originals)), None)
        kinds, own_names, large, from_text = dict[str, list[Any]](), [], set(), set()
        for each in originals:
            known, own = Names(list(kinds), "the export"), {}
            table = each.source.opened if isinstance(each.source, OriginalTable) else None
            for name, kind in each.types.items():
                shared = label if label and name == each.label else known.match(name) or name
                shared = name if shared in own else shared
                own[shared] = name
                kinds.setdefault(shared, []).append(kind)
                large |= {shared} if table and name in table.survey.large else set()
            from_text |= set(own if table and not table.roles.typed else ())
            own_names.append(own)
        types = {name: common_type(found, name in large) for name, found in kinds.items()}
        as_it_was = first.continuous and all(label in own for own in own_names)
        classes = [] if first.continuous else [each.classes for each in originals]
        if label and not as_it_was:
            spelt = as_array([each for own in classes for each in own]).dtype == object
            types[label] = (
                pa.float64() if first.continuous else pa.string() if spelt else pa.int64()
            )
            from_text.discard(label)
        fields = [
            _field(name, kind, for_text and name in from_text) for name, kind in types.items()
        ]
        added = added_names(types, first.schema)
        if len(originals) == 1 and not (first.grouped and first.only is None):
            del added["source"]
        return cls(tuple(fields), tuple(own_names), label, as_it_was, spellings(classes), added)

    @property
    def schema(self) -> Any:
        return pa.schema([*self.fields, *((n, _ADDED[role]) for role, n in self.added.items())])

    def kept(
        self, number: int, block: TableBlock | MatrixBlock, chooser: Chooser, marks: BlockArrays
    ) -> Iterator[Any]:
        """Arrow batches of the kept rows in one block of the input with that number."""
        schema, own = self.schema, self.own_names[number]
        for batch, chosen in chosen_rows(block, chooser, marks):
            ours = [self._spelled(chosen.source, {})] if "source" in self.added else []
            row = batch.row[chosen.rows].astype(np.int64, copy=False)
            ours += map(from_numbers, (row, chosen.score, chosen.weight))
            y = None if batch.y is None or self.as_it_was else batch.y[chosen.rows]
            for span, cells in _cells(block, batch, chosen):
                labels = None if y is None else y[span]
                theirs = [self._column(field, block, cells, own, labels) for field in self.fields]
                yield pa.record_batch([*theirs, *(each[span] for each in ours)], schema=schema)

    def _column(self, field: Any, block: Any, cells: Any, own: Mapping[str, str], y: Any) -> Any:
        if y is not None and field.name == self.label:
            numbers = isinstance(y, np.ndarray) and y.dtype.kind in "biuf"
            if numbers and field.type != pa.string():
                return from_numbers(y.astype(np.int64 if field.type == pa.int64() else np.float64))
            return self._spelled(Coded.of(y, "the input"), self.spelling).cast(field.type)
        if field.name not in own:
            return pa.nulls(len(cells), field.type)
        return block.tidy(cells[own[field.name]], own[field.name], field)

    @staticmethod
    def _spelled(column: Coded, spelling: Mapping[Any, Label]) -> Any:
        words = [None if v is None else str(spelling.get(v, v)) for v in column.values]
        return pa.array(words, pa.string()).take(column.places)


def chosen_rows(
    block: TableBlock | MatrixBlock, chooser: Chooser, marks: BlockArrays
) -> Iterator[tuple[Batch, Chosen]]:
    cursor = Cursor(marks)
    for batch in block.batches():
        chosen = chooser.choose(cursor, batch)
        if len(chosen.rows):
            yield batch, chosen


def _cells(block: Any, batch: Batch, chosen: Chosen) -> Iterator[tuple[slice, Any]]:
    places, everything = batch.places[chosen.rows], len(chosen.rows) == len(batch.cells)
    if isinstance(block, MatrixBlock):
        return block.as_tables(batch.cells if everything else batch.cells[places])
    return iter([(np.s_[:], batch.cells if everything else batch.cells.take(places))])


def _field(name: str, kind: Any, as_spelt: bool) -> Any:
    """Return a column's Arrow field. With `as_spelt`, numbers stay text, so 1.10 stays 1.10."""
    if as_spelt and kind in (pa.int64(), pa.float64()):
        return pa.field(name, pa.string(), metadata=SPELT_NUMBERS)
    return pa.field(name, pa.float64() if kind == pa.null() else kind)
