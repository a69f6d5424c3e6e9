"""What is known about a data set's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lsss_dask.arrays import Label

UNWANTED = "asked"  # why a column is left out, when the user said so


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
    dtypes: Mapping[str, str] = field(default_factory=dict)  # by name, if it was a DataFrame
    left_out: Mapping[str, str] = field(default_factory=dict)  # columns, and why
    label_names: tuple[Label, ...] = ()  # the labels and groups that occur, if they are known
    group_names: tuple[Label, ...] = ()
    open_width: bool = False  # more columns of zeros may follow, as in svmlight
