"""A matrix is given the encoder's features, and every input the job's spelling of its labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Label, Matrix
from lsss_dask.data.dataset import Dataset, read_step
from lsss_dask.data.features import widened
from lsss_dask.data.matching import LACKING
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import GROUP, LABEL, Schema
from lsss_dask.data.spelling import merged_note, spellings
from lsss_dask.encoding.columns import Category, Number
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded


@dataclass(frozen=True, eq=False)
class _Features:
    """Turns one matrix's columns into the encoder's features."""

    before: Callable[[Rows], Rows] | None
    width: int  # of the input, with the trailing columns of zeros that svmlight omits
    take: tuple[int, ...] | None
    codes: Mapping[int, Floats]  # for each text column, the shared code of each of its own
    encoder: Encoder

    def __call__(self, rows: Rows) -> Rows:
        rows = self.before(rows) if self.before else rows
        return replace(rows, X=self._features(rows.X))

    def __dask_tokenize__(self) -> object:
        return self.before, self.width, self.take, self.encoder.stamp

    def _features(self, X: Matrix) -> Matrix:
        X = widened(X, self.width)
        X = X.toarray() if sp.issparse(X) and not self.encoder.sparse else X
        if self.take is not None:
            X = X[:, list(self.take)]
            if sp.issparse(X):
                X.sort_indices()
            elif LACKING in self.take:
                X[:, np.equal(self.take, LACKING)] = np.nan
        elif self.codes:
            X = X.copy() if sp.issparse(X) else X.copy("K")
        for column, codes in self.codes.items():
            X[:, column] = codes[np.nan_to_num(X[:, column], nan=-1).astype(np.intp)]
        X = X if sp.issparse(X) else self.encoder.transform_matrix(X)
        return sp.csr_matrix(X) if self.encoder.sparse else X


def encoded_matrix(data: Dataset, encoder: Encoder, places: Mapping[str, int]) -> Dataset:
    """Return the matrix with the encoder's features. `places` locates each named column in it."""
    own, take, codes = data.schema, list[int](), {}
    for column in encoder.columns:
        place = places.get(column.name, LACKING) if type(column) in (Number, Category) else LACKING
        words = None if place == LACKING else own.categories.get(place)
        if place != LACKING and words != () and (words is None) == isinstance(column, Category):
            kinds = ("text", "numbers") if words else ("numbers", "text")
            raise InputError(
                f"column {column.name!r} has {kinds[0]} in {data.name}, but {kinds[1]} in the "
                "job's other data; give the column to --drop"
            )
        if words and isinstance(column, Category):
            new = column.codes([*words, None])
            if not np.array_equal(new[:-1], np.arange(len(words))):
                codes[len(take)] = new
        take += [place] * len(column.features)
    width = max(own.n_features, max(take) + 1) if take else encoder.width
    chosen = tuple(take) if take and take != list(range(width)) else None
    if own.sparse and not encoder.sparse:
        row_bytes = 8 * encoder.width
        data = replace(data, row_bytes=row_bytes, chunk_rows=read_step(data.n_rows, row_bytes))
    same = (own.sparse, own.n_features) == (encoder.sparse, width)
    if same and not (chosen or codes or encoder.offsets or encoder.missing):
        return data
    return replace(data, transform=_Features(data.transform, width, chosen, codes, encoder))


@dataclass(frozen=True, eq=False)
class _Respelling:
    name: str
    before: Callable[[Rows], Rows] | None
    labels: Mapping[Label, Label]
    groups: Mapping[Label, Label]

    def __call__(self, rows: Rows) -> Rows:
        rows = self.before(rows) if self.before else rows
        y, groups = self._respelled(rows.y, self.labels), self._respelled(rows.groups, self.groups)
        return replace(rows, y=y).assign(group=groups)

    def _respelled(self, column: Any, spelling: Mapping[Label, Label]) -> Any:
        if column is None or not spelling:
            return column
        coded = Coded.of(column, self.name).compact()  # new data may have missing ones
        return Coded([v if v is None else spelling.get(v, v) for v in coded.values], coded.places)


def with_shared_schema(
    datasets: Sequence[Dataset], shared: Schema
) -> tuple[list[Dataset], list[str]]:
    """Give each data set the `shared` features and one spelling of labels and groups; and notes."""
    schemas = [data.schema for data in datasets]
    exact = [name for name in (LABEL, GROUP) if any(name in each.verbatim for each in schemas)]
    labels = spellings([schema.label_names for schema in schemas], LABEL in exact)
    groups = spellings([schema.group_names for schema in schemas], GROUP in exact)
    shared, found = replace(shared, verbatim=(*shared.verbatim, *exact)), []
    for data, own in zip(datasets, schemas, strict=True):
        schema = replace(
            shared,
            labelled=own.labelled,
            grouped=own.grouped,
            roles=own.roles,
            label_names=tuple(dict.fromkeys(labels[name] for name in own.label_names)),
            group_names=tuple(dict.fromkeys(groups[name] for name in own.group_names)),
        )
        known = ((own.label_names, labels), (own.group_names, groups))
        changes = [{a: to[a] for a in names if to[a] != a} for names, to in known]
        if any(changes):
            transform = _Respelling(data.name, data.transform, *changes)
            data = replace(data, transform=transform, respell=replace(transform, before=None))
        found.append(replace(data, schema=schema))
    return found, [*merged_note("labels", labels), *merged_note("groups", groups)]
