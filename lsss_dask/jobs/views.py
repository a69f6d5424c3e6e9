"""How results show themselves. The `report` package is loaded only when one is shown."""

from typing import Any


class Viewable:
    def plot(self) -> Any:
        """A Matplotlib figure of the result, drawn from its summary."""
        from lsss_dask.report.views import figure

        return figure(self)

    def _repr_html_(self) -> str:
        from lsss_dask.report.views import notebook_html

        return notebook_html(self)
