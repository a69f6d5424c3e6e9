"""What is known about a data set's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lsss_dask.arrays import Label, Matrix

UNWANTED = "asked"  # why a column is left out, when the user said so
IDENTIFYING = ("identifiers", "the subject")  # two more of the reasons
LABEL, GROUP = "(label)", "(group)"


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

    def uncentred(self, X: Matrix) -> Matrix:
        """`X` with the values that the user gave."""
        if self.offsets:
            X = X.astype(np.float64)
            X[:, list(self.offsets)] += list(self.offsets.values())
        return X
