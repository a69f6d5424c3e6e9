"""What is stored about inputs: in every result, and in a store of rows."""

from msgspec import field

from lsss_dask.arrays import Label
from lsss_dask.store.format import Stored


class ReadOptions(Stored):
    """As the user gave them."""

    label: str | None
    group: str | None
    columns: tuple[str, ...]
    drop: tuple[str, ...]
    text: tuple[str, ...]
    missing: tuple[str, ...]
    separator: str | None
    decimal: str | None
    header_line: int | None
    encoding: str
    allow_empty_chunks: bool
    subject: str | None = None
    time: str | None = None
    weight: str | None = None
    encodings: tuple[tuple[str, str], ...] = ()
    sheet: str | None = None


class Origin(Stored):
    location: str  # an absolute path or URL
    stamp: str
    options: ReadOptions
    names: tuple[str, ...]  # given to a table with no header
    group: Label | None  # the input is only the rows of this group
    format: int  # 1 if the input must be listed, parsed and stamped as 0.1.0 did
    piece_rows: int | None = None  # for Zarr, the rows in each piece of the checksum
    checksum: int | None = None


class Schema(Stored):
    """The columns that a job used. Positions count along `feature_names`."""

    n_features: int
    sparse: bool
    labelled: bool
    grouped: bool
    feature_names: tuple[str, ...] | None
    categories: dict[int, tuple[str, ...]]  # by position, what the codes 0, 1, ... stand for
    left_out: dict[str, str]  # columns, and why
    label_names: tuple[Label, ...]
    group_names: tuple[Label, ...]
    open_width: bool  # more columns of zeros may follow
    roles: dict[str, str] = field(default_factory=dict)  # the subject, time and weight
    frame: dict[str, str] = field(default_factory=dict)  # for the user's own models, with types
    numbered_frame: bool = False
    verbatim: tuple[str, ...] = ()  # the columns whose text was taken as written
    offsets: dict[int, float] = field(default_factory=dict)  # by position, what was subtracted


class Description(Stored):
    """Of a store that `ingest` or `export` wrote."""

    format: int
    schema: Schema
    notes: tuple[str, ...]
    origin: Origin | None
