"""Inputs are made to mean the same: columns by name, one code for a category, one spelling."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Label, Matrix
from lsss_dask.data.dataset import Dataset, read_step
from lsss_dask.data.features import widened
from lsss_dask.data.matching import EARLIER_JOB, LACKING, match_columns
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import GROUP, LABEL, Schema
from lsss_dask.data.spelling import first_spellings, merged_note, shared_codes, spellings
from lsss_dask.labels import Coded, factorise

_WIDEST_DENSE = 1000  # where some inputs are sparse, wider ones all become sparse


@dataclass(frozen=True, eq=False)
class Alignment:
    """Turns rows as one input has them into rows as the job wants them."""

    name: str
    before: Callable[[Rows], Rows] | None
    width: int  # of the input, with any zeros that it leaves unsaid
    take: tuple[int, ...] | None
    codes: Mapping[int, Floats]  # for each text column, the shared code of each of its own
    sparse: bool
    labels: Mapping[Label, Label]
    groups: Mapping[Label, Label]

    def __call__(self, rows: Rows) -> Rows:
        rows = self.before(rows) if self.before else rows
        y, groups = self._respelled(rows.y, self.labels), self._respelled(rows.groups, self.groups)
        return replace(rows, X=self._features(rows.X), y=y).assign(group=groups)

    def _features(self, X: Matrix) -> Matrix:
        X = widened(X, self.width)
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
        if self.sparse == sp.issparse(X):
            return X
        return sp.csr_matrix(X) if self.sparse else X.toarray()

    def _respelled(self, column: Any, spelling: Mapping[Label, Label]) -> Any:
        if column is None or not spelling:
            return column
        labels, places = factorise(column, self.name)
        return Coded([spelling.get(label, label) for label in labels], places)


def align(
    datasets: Sequence[Dataset],
    like: Schema | None = None,
    frames: bool = False,
    complete: bool = False,
) -> list[Dataset]:
    """The data sets with the first one's columns, or with those of an earlier job, `like`.

    With `frames`, all give `Rows.frame` if that one does. If `complete`, none may lack a column.
    """
    named = [(data.name, data.schema) for data in datasets]
    matching = everyone = match_columns(named, like, complete)
    if like:
        named.insert(0, (EARLIER_JOB, replace(like, open_width=False)))
        everyone = replace(matching, places=[None, *matching.places])
    codes, notes = shared_codes(named, everyone, fixed=like is not None)
    schemas = [data.schema for data in datasets]
    verbatim = tuple(dict.fromkeys(name for _, schema in named for name in schema.verbatim))
    labels = spellings([schema.label_names for schema in schemas], LABEL in verbatim)
    groups = spellings([schema.group_names for schema in schemas], GROUP in verbatim)
    notes = [*matching.notes, *matching.unused, *notes]
    notes += [*merged_note("labels", labels), *merged_note("groups", groups)]
    sparse = [schema.sparse for _, schema in named]
    shared = Schema(
        n_features=matching.n_features,
        sparse=like.sparse
        if like
        else all(sparse) or (any(sparse) and matching.n_features > _WIDEST_DENSE),
        feature_names=matching.names,
        left_out=matching.left_out,
        open_width=all(schema.open_width for _, schema in named),
        categories={column: first_spellings(code) for column, code in codes.items()},
        verbatim=verbatim,
        frame=named[0][1].frame if frames else {},
        numbered_frame=named[0][1].numbered_frame,
    )
    aligned = []
    for data, take in zip(datasets, matching.places, strict=True):
        aligned.append(_aligned(data, shared, take, codes, labels, groups))
        if shared.frame:
            from lsss_dask.data.user_frames import with_frames

            aligned[-1] = with_frames(aligned[-1], data.schema, take, complete)
    first, *rest = aligned
    return [replace(first, notes=tuple(dict.fromkeys((*first.notes, *notes)))), *rest]


def _aligned(
    data: Dataset,
    shared: Schema,
    take: tuple[int, ...] | None,
    job_codes: Mapping[int, Mapping[str, int]],
    *spelling: Mapping[Label, Label],
) -> Dataset:
    own, codes = data.schema, {}
    for column, code in job_codes.items():
        new = [code[word] for word in own.categories.get(take[column] if take else column, ())]
        if new != list(range(len(new))):
            codes[column] = np.array([*new, np.nan])
    known = list(zip((own.label_names, own.group_names), spelling, strict=True))
    labels, groups = ({a: to[a] for a in names if to[a] != a} for names, to in known)
    label_names, group_names = (tuple(dict.fromkeys(map(to.__getitem__, n))) for n, to in known)
    schema = replace(shared, labelled=own.labelled, grouped=own.grouped, roles=own.roles)
    data = replace(data, schema=replace(schema, label_names=label_names, group_names=group_names))
    width = max(own.n_features, max(take) + 1) if take else shared.n_features
    if own.sparse and not shared.sparse:
        row_bytes = 8 * shared.n_features
        data = replace(data, row_bytes=row_bytes, chunk_rows=read_step(data.n_rows, row_bytes))
    if take or codes or labels or groups or (own.sparse, own.n_features) != (shared.sparse, width):
        how = Alignment(
            data.name, data.transform, width, take, codes, shared.sparse, labels, groups
        )
        data = replace(data, transform=how)
    return data
