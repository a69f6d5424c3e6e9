"""What there is to say about a result, whether it goes to a page, a notebook or a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.axes import Axes

from lsss_dask.report.verdict import Verdict


class Chart(NamedTuple):
    title: str
    caption: str  # how to read it
    draw: Callable[[Axes], None]


class Section(NamedTuple):
    heading: str
    charts: Sequence[Chart]
    text: Sequence[str] = ()


class Headline(NamedTuple):
    """One of the few numbers that are set in large type."""

    label: str
    value: str
    detail: str


class Table(NamedTuple):
    heading: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Content:
    kind: str
    title: str
    verdict: Verdict
    headlines: Sequence[Headline]
    charts: Sequence[Chart]  # that show why
    table: Table | None = None  # its rows are numbered, and charts refer to them by these numbers
    more_tables: Sequence[Table] = ()
    details_heading: str = "In more detail"  # over the verdict's `test`, and these charts
    details: Sequence[Chart] = ()
    sections: Sequence[Section] = ()  # only the page has room for these
    settings: str
