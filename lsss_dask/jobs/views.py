"""How results show themselves. The `report` package is loaded only when one is shown."""

from typing import Any

from lsss_dask.storage.files import PathLike


class Viewable:
    """Every view is drawn from the result's summary, and reads none of its rows."""

    def plot(self) -> Any:
        """The result's charts as one Matplotlib figure, to show in a notebook or to `savefig`."""
        from lsss_dask.report.views import figure

        return figure(self)

    def report(self, to: PathLike | None = None, *, overwrite: bool = False) -> str:
        """Write a self-contained HTML page, by default beside `out`, and return its location.

        An earlier report there is replaced; any other file only with `overwrite`.
        """
        from lsss_dask.report.views import write_page

        return write_page(self, to, overwrite)

    def _repr_html_(self) -> str:
        from lsss_dask.report.views import notebook_html

        return notebook_html(self)
