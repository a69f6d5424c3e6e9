"""An encoder, from what the inputs of a job hold in each of its columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from lsss_dask.data.matching import Matching
from lsss_dask.data.schema import Schema
from lsss_dask.data.spelling import merged_note
from lsss_dask.encoding.columns import Blank, Category, Number
from lsss_dask.encoding.encoder import AnyColumn, Encoder
from lsss_dask.encoding.words import shared_spellings
from lsss_dask.settings import WIDE_COLUMNS

FEATURE_KINDS = ("empty", "numbers", "text")  # each prevails over those before it


@dataclass(frozen=True)
class Contents:
    """What some inputs hold in one column."""

    kind: str = "empty"  # any other than `FEATURE_KINDS` is a reason to leave it out
    words: tuple[Collection[str], ...] = ()  # of each input
    verbatim: bool = False
    partial: bool = False

    def __add__(self, other: "Contents") -> "Contents":
        return Contents(
            max(self.kind, other.kind, key=lambda kind: (*FEATURE_KINDS, kind).index(kind)),
            self.words + other.words,
            self.verbatim or other.verbatim,
            self.partial or other.partial,
        )


def fit_encoder(
    matching: Matching,
    contents: Mapping[str, Contents],
    inputs: Sequence[tuple[str, Schema]],
    missing: tuple[str, ...],
) -> tuple[Encoder, list[str]]:
    """The encoder, and a note on each column in which words were taken as one."""
    columns, notes, left_out = list[AnyColumn](), [], dict(matching.left_out)
    for name, found in contents.items():
        if found.kind not in FEATURE_KINDS:
            left_out[name] = found.kind
        elif found.kind == "text" and any(found.words):
            spelling = shared_spellings(found.words, found.verbatim)
            columns.append(Category.of(name, spelling, found.verbatim, found.partial))
            notes += merged_note(f"column {name!r}", spelling)
        else:
            columns.append(Number(name) if found.kind == "numbers" else Blank(name))
    width = matching.n_features if matching.names is None else len(columns)
    sparse = [schema.sparse for _, schema in inputs]
    roles = {role: name for _, schema in reversed(inputs) for role, name in schema.roles.items()}
    is_sparse = all(sparse) or (any(sparse) and width > WIDE_COLUMNS)
    return Encoder(tuple(columns), width, is_sparse, left_out, missing, roles=roles), notes
