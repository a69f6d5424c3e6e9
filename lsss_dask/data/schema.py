"""What is known about a data set's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from lsss_dask.arrays import Label, Matrix

UNWANTED = "asked"  # why a column is left out, when the user said so
IDENTIFYING = ("identifiers", "the subject")  # the reasons for columns that identify rows
DERIVED_FROM = "dates or text"  # the reason for a column used only through derived features
LABEL, GROUP = "(label)", "(group)"
TOPIC, SCORE = "topic", "score"  # the parts of text, each followed by its number


@dataclass(frozen=True)
class Schema:
    n_features: int
    sparse: bool = False
    labelled: bool = True
    grouped: bool = False
    feature_names: tuple[str, ...] | None = None
    #: For each text column, by position, the values that its codes 0, 1, ... stand for.
    #: Before inputs are aligned, a column with no value at all is here too, with none.
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)  # columns, and why
    label_names: tuple[Label, ...] = ()  # the labels and groups that occur, if they are known
    group_names: tuple[Label, ...] = ()
    open_width: bool = False  # more columns of zeros may follow, as in svmlight
    #: Which of "subject", "time" and "weight" the rows have, and the name of each one's column.
    roles: Mapping[str, str] = field(default_factory=dict)
    #: The columns of `Rows.frame` in order, with their types; empty if rows have no frame. One
    #: that is in `left_out` is there for the user's models only, and the others are our features.
    frame: Mapping[str, str] = field(default_factory=dict)
    numbered_frame: bool = False  # its column labels are the whole numbers that those names spell
    #: The columns whose text is taken as it is written, with LABEL and GROUP for those two.
    verbatim: tuple[str, ...] = ()
    #: What has been subtracted from a feature, by position, so that float32 can hold the rest.
    offsets: Mapping[int, float] = field(default_factory=dict)
    #: For each feature that is made from a date, text or a code: the user's column, and which part.
    derived: Mapping[int, tuple[str, str]] = field(default_factory=dict)

    @property
    def learnt(self) -> list[int]:
        """The features that were learnt from labels, which differ a little between copies."""
        return [place for place, (_, part) in self.derived.items() if part.startswith(SCORE)]

    def column_of(self, feature: int) -> str:
        """The name of the user's column that a feature is, or is made from."""
        if feature in self.derived:
            return self.derived[feature][0]
        return self.feature_names[feature] if self.feature_names else f"column_{feature + 1}"

    def without_derived(self) -> "Schema":
        """The features that are the user's columns themselves, which a schema alone describes."""
        if not self.derived:
            return self
        kept = [j for j in range(self.n_features) if j not in self.derived]
        names, places = tuple(map(self.column_of, kept)), {j: new for new, j in enumerate(kept)}
        others = {name: DERIVED_FROM for name, _ in self.derived.values() if name not in names}
        return replace(
            self,
            n_features=len(kept),
            feature_names=names,
            categories={places[j]: words for j, words in self.categories.items() if j in places},
            offsets={places[j]: offset for j, offset in self.offsets.items() if j in places},
            left_out={**self.left_out, **others},
            derived={},
        )

    def uncentred(self, X: Matrix) -> Matrix:
        """Return `X` with the offsets added back, as the user gave it."""
        if self.offsets:
            X = X.astype(np.float64)
            X[:, list(self.offsets)] += list(self.offsets.values())
        return X
