"""Inputs are made to mean the same: columns by name, one code for a category, one spelling."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Label, Matrix
from lsss_dask.data.dataset import Dataset, read_step
from lsss_dask.data.features import widened
from lsss_dask.data.matching import Matching, match_columns
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, factorise
from lsss_dask.names import listing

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
            X = X[:, self.take].sorted_indices() if sp.issparse(X) else X.take(self.take, axis=1)
        elif self.codes:
            X = X.copy()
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


def align(datasets: Sequence[Dataset], like: Schema | None = None) -> list[Dataset]:
    """The data sets with the first one's columns, or with those of an earlier job, `like`."""
    named = [(data.name, data.schema) for data in datasets]
    if like:
        named.insert(0, ("the job's data", replace(like, open_width=False)))
    matching = match_columns(named)
    if like and matching.n_features < like.n_features:
        lost = [name for name in matching.left_out if name not in like.left_out]
        raise InputError(f"the job used columns that are left out here: {listing(lost)}")
    codes, notes = _shared_codes(named, matching, fixed=like is not None)
    schemas = [data.schema for data in datasets]
    labels = spellings([schema.label_names for schema in schemas])
    groups = spellings([schema.group_names for schema in schemas])
    notes = [*matching.notes, *notes, *_merged("labels", labels), *_merged("groups", groups)]
    sparse = [schema.sparse for _, schema in named]
    shared = Schema(
        n_features=matching.n_features,
        sparse=like.sparse
        if like
        else all(sparse) or (any(sparse) and matching.n_features > _WIDEST_DENSE),
        feature_names=matching.names,
        dtypes=named[0][1].dtypes,
        left_out=matching.left_out,
        open_width=all(schema.open_width for _, schema in named),
        categories={column: _first_spellings(code) for column, code in codes.items()},
    )
    places = matching.places[-len(datasets) :]
    first, *rest = (
        _aligned(data, shared, take, codes, labels, groups)
        for data, take in zip(datasets, places, strict=True)
    )
    return [replace(first, notes=tuple(dict.fromkeys((*first.notes, *notes)))), *rest]


def _aligned(
    data: Dataset,
    shared: Schema,
    take: tuple[int, ...] | None,
    shared_codes: Mapping[int, Mapping[str, int]],
    *spelling: Mapping[Label, Label],
) -> Dataset:
    own, codes = data.schema, {}
    for column, code in shared_codes.items():
        new = [code[word] for word in own.categories[take[column] if take else column]]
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


def spellings(inputs: Sequence[Iterable[Any]]) -> dict[Any, Any]:
    """For each value, the one spelling of all that differ only in case or a final period.

    Short codes such as `a` and `A`, or `Aa` and `AA`, stay apart if one input has both.
    """
    ordered = [sorted(values, key=str) for values in inputs]
    short = all(len(str(value)) <= 2 for values in ordered for value in values)
    if short and any(len(set(map(folded, values))) < len(values) for values in ordered):
        return {value: value for values in ordered for value in values}
    first: dict[str, Any] = {}
    return {v: first.setdefault(folded(v), v) for values in ordered for v in values}


def folded(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).casefold().removesuffix(".")


def _merged(what: str, spelling: Mapping[Any, Any]) -> list[str]:
    changed = [value for value, shared in spelling.items() if value != shared]
    return [f"Taken for other spellings, in {what}: {listing(changed)}."] if changed else []


def _shared_codes(
    named: Sequence[tuple[str, Schema]], matching: Matching, fixed: bool
) -> tuple[dict[int, dict[str, int]], list[str]]:
    """For each text column the code of every spelling, which follows the alphabet.

    If the first input's codes are `fixed`, new values come after them.
    """
    codes, notes = {}, []
    for column, inputs in _text_columns(named, matching).items():
        spelling = spellings(inputs)
        kept = list(inputs[0]) if fixed else []
        new = sorted({*spelling.values()} - {*kept}, key=lambda word: (word.casefold(), word))
        code = {word: place for place, word in enumerate([*kept, *new])}
        codes[column] = code | {word: code[shared] for word, shared in spelling.items()}
        notes += _merged(f"column {matching.name(column)!r}", spelling)
    if codes:
        names = [matching.name(column) for column in codes]
        notes.insert(0, f"Read as categories: {listing(names)}.")
    return codes, notes


def _text_columns(
    named: Sequence[tuple[str, Schema]], matching: Matching
) -> dict[int, list[tuple[str, ...]]]:
    """For each column that has text, every input's categories."""
    by_input = [
        {column: schema.categories[j] for column, j in enumerate(take) if j in schema.categories}
        if take
        else schema.categories
        for (_, schema), take in zip(named, matching.places, strict=True)
    ]
    found = {}
    for column in sorted({c for each in by_input for c, words in each.items() if words}):
        inputs = {name: each.get(column) for (name, _), each in zip(named, by_input, strict=True)}
        if numeric := [name for name, words in inputs.items() if words is None]:
            name, words = next((name, words) for name, words in inputs.items() if words)
            example = max(words, key=lambda word: sum(map(str.isalpha, word)))
            raise InputError(
                f"column {matching.name(column)!r} has numbers in {numeric[0]}, but text such as "
                f"{example[:40]!r} in {name}; use --missing, or give the column to --text or --drop"
            )
        found[column] = [each[column] for each in by_input]
    return found


def _first_spellings(code: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(code)[: max(code.values()) + 1]
