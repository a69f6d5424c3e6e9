"""How results show themselves. Matplotlib is loaded only when one is shown."""

from abc import ABC, abstractmethod
from typing import Any

from lsss_dask.store.files import PathLike


class Viewable(ABC):
    """Every view is drawn from the result's summary, and reads none of its rows."""

    out: str | None

    @abstractmethod
    def _content(self) -> Any:
        """The `Content` of the result's report."""

    def plot(self) -> Any:
        """The result's charts as one Matplotlib figure, to show in a notebook or to `savefig`."""
        from lsss_dask.report.figures import sheet

        content = self._content()
        return sheet([*content.charts, *content.details])

    def report(self, to: PathLike | None = None, *, overwrite: bool = False) -> str:
        """Write a self-contained HTML page, by default beside `out`, and return its location.

        An earlier report there is replaced; any other file only with `overwrite`.
        """
        from lsss_dask.report.page import write_page

        return write_page(self._content(), self.out, to, overwrite)

    def _repr_html_(self) -> str:
        from lsss_dask.report.page import render

        return render(self._content(), whole=False)
