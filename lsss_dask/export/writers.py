"""Kept rows, streamed from their inputs to Parquet, CSV or Zarr."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.alignment import spellings
from lsss_dask.data.dataset import Dataset
from lsss_dask.errors import InputError
from lsss_dask.export.originals import Original, as_type
from lsss_dask.labels import Coded, as_array
from lsss_dask.names import Names
from lsss_dask.readers import formats
from lsss_dask.readers.subsets import pieces
from lsss_dask.readers.tables.cells import is_number, is_text
from lsss_dask.store.row_writer import Piece, RowWriter

#: For the next rows of an input, given their number and groups: the places of those to keep, and
#: their score, weight and source.
Choose: TypeAlias = Callable[[int, Coded | None], tuple[Ints, Mapping[str, NDArray[Any]], Coded]]

_ADDED = {"source": pa.string(), "row": pa.int64(), "score": pa.float64(), "weight": pa.float64()}
_ROW_GROUP_BYTES = 1 << 25
_FORMULA = r"^[=+\-@\t\r]"
_PLAIN_NUMBER = r"^-\d+(\.\d+)?$"


@dataclass(frozen=True)
class _Joined:
    """The columns of several inputs as those of one table."""

    types: dict[str, Any]
    own_names: list[dict[str, str]]  # for each input, what it calls the table's columns
    label: str | None
    spelling: Mapping[Label, Label]

    @classmethod
    def of(cls, originals: Sequence[Original]) -> "_Joined":
        surveys = [original.survey for original in originals]
        label = next((survey.label for survey in surveys if survey.label), None)
        spelling = spellings([survey.labels for survey in surveys])
        found: dict[str, list[Any]] = {}
        own_names = []
        for survey in surveys:
            known, own = Names(list(found), "the export"), {}
            for name, kind in survey.types.items():
                shared = label if label and name == survey.label else known.match(name) or name
                shared = name if shared in own else shared
                own[shared] = name
                found.setdefault(shared, []).append(kind)
            own_names.append(own)
        types = {name: _common_type(kinds) for name, kinds in found.items()}
        if label:
            types[label] = pa.string() if as_array(list(spelling)).dtype == object else pa.int64()
        return cls(types, own_names, label, spelling)


def _common_type(kinds: Sequence[Any]) -> Any:
    distinct = set(kinds) - {pa.null()}
    if len(distinct) == 1:
        return distinct.pop()
    return pa.float64() if all(map(is_number, distinct)) else pa.string()


def kept_table(inputs: Sequence[tuple[Original, Choose]], name_sources: bool) -> Any:
    """A `pyarrow.RecordBatchReader`. If the user has a `score`, ours is `lsss_score`."""
    joined = _Joined.of([original for original, _ in inputs])
    taken = {name.casefold() for name in joined.types}
    added = {name: name for name in _ADDED if name_sources or name != "source"}
    for name in added:
        while added[name] in taken:
            added[name] = f"lsss_{added[name]}"
    schema = pa.schema({**joined.types, **{added[name]: _ADDED[name] for name in added}})

    def batches() -> Iterator[Any]:
        for (original, choose), own in zip(inputs, joined.own_names, strict=True):
            for batch in original:
                rows, values, source = choose(len(batch.row), batch.groups)
                if len(rows):
                    cells, y = batch.cells.take(rows), batch.y and batch.y.take(rows)
                    columns = _columns(original, cells, y, own, joined)
                    more = {**values, "row": batch.row[rows], "source": _spelled(source, {})}
                    columns += [pa.array(more[n], from_pandas=True).cast(_ADDED[n]) for n in added]
                    yield pa.record_batch(columns, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _columns(
    original: Original, cells: Any, y: Coded | None, own: Mapping[str, str], joined: _Joined
) -> list[Any]:
    columns = []
    for name, kind in joined.types.items():
        if y and name == joined.label:
            columns.append(_spelled(y, joined.spelling).cast(kind))
        elif name in own:
            columns.append(original.tidy(cells, own[name], kind))
        else:
            columns.append(pa.nulls(len(cells), kind))
    return columns


def _spelled(column: Coded, spelling: Mapping[Any, Label]) -> Any:
    return pa.array([str(spelling.get(value, value)) for value in column.values]).take(
        column.places
    )


def write_parquet(reader: Any, location: str) -> int:
    from pyarrow import parquet

    # Trying a dictionary on measurements, which seldom repeat, would be most of the time.
    repeating = [each.name for each in reader.schema if not pa.types.is_floating(each.type)]
    options = {"use_dictionary": repeating, "write_page_checksum": True}
    n_rows, writing = 0, None
    with (
        formats.create(location) as stream,
        parquet.ParquetWriter(stream, reader.schema, **options) as writer,
        ThreadPoolExecutor(1) as background,  # encodes a row group while the next one is read
    ):
        for group in _row_groups(reader):
            if writing:
                writing.result()
            writing = background.submit(writer.write_table, group)
            n_rows += len(group)
        if writing:
            writing.result()
    return n_rows


def _row_groups(reader: Any) -> Iterator[Any]:
    held = []
    for batch in reader:
        held.append(batch)
        if sum(each.nbytes for each in held) > _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def write_text(reader: Any, location: str, named: str) -> int:
    """CSV or TSV, compressed or not, as the name `named` says."""
    from pyarrow import csv

    names = _defused(pa.array(reader.schema.names)).to_pylist()
    kinds = [pa.string() if pa.types.is_nested(kind) else kind for kind in reader.schema.types]
    schema, n_rows = pa.schema(zip(names, kinds, strict=True)), 0
    options = csv.WriteOptions(delimiter="\t" if formats.suffix(named) == ".tsv" else ",")
    with (
        formats.create(location, named) as stream,
        csv.CSVWriter(stream, schema, write_options=options) as writer,
    ):
        for batch in reader:
            plain = map(as_type, batch.columns, kinds)
            columns = [_defused(column) if is_text(column.type) else column for column in plain]
            writer.write_batch(pa.record_batch(columns, schema=schema))
            n_rows += len(batch)
    return n_rows


def _defused(text: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that makes it text."""
    formula = pc.match_substring_regex(text, _FORMULA)
    if not formula.true_count:
        return text
    formula = pc.and_not(formula, pc.match_substring_regex(text, _PLAIN_NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)


def write_store(inputs: Sequence[tuple[Dataset, Choose]], location: str) -> int:
    """The features as the job saw them. `groups` names each row's source."""
    schema = replace(inputs[0][0].schema, grouped=True)
    labelled = all(data.schema.labelled for data, _ in inputs)
    dtype = np.result_type(*(next(pieces(data)).X.dtype for data, _ in inputs))
    with RowWriter(location) as writer:
        for data, choose in inputs:
            for whole in pieces(data):
                rows, values, source = choose(whole.X.shape[0], whole.groups)
                if len(rows):
                    X, y, _, more = whole.take(rows)
                    X = X.astype(dtype, copy=False)
                    writer.append(Piece(X, y if labelled else None, source, {**more, **values}))
        if not writer.n_rows:
            raise InputError("no row was kept, and a store cannot be empty; add the target's rows")
        writer.finish(replace(schema, labelled=labelled), ())
    return writer.n_rows
