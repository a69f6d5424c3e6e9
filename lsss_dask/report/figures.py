"""Charts as Matplotlib figures, and as SVG to put inside HTML. pyplot plays no part."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from lsss_dask.report.content import Chart
from lsss_dask.report.style import CHART_INCHES, INK, RC

# Text stays text, so the browser sets it, in whichever of its fonts has the letters.
_SVG_RC: dict[Any, Any] = {"svg.fonttype": "none", "svg.image_inline": True, "savefig.bbox": None}
_RASTER_DPI = 160


class Sheet(Figure):
    """A figure that shows itself in a notebook, whether or not pyplot has been imported."""

    def _repr_svg_(self) -> str:
        return _svg(self, salt=None)


def sheet(charts: Sequence[Chart]) -> Sheet:
    """The charts two abreast, each under its title."""
    n_rows, (width, height) = -(-len(charts) // 2), CHART_INCHES
    with rc_context(RC):
        layout = ConstrainedLayoutEngine(w_pad=0.2, h_pad=0.1)
        figure = Sheet((2 * (width + 0.4), n_rows * (height + 0.6)), layout=layout)
        panels = figure.subfigures(n_rows, 2, squeeze=False)
        for chart, panel in zip(charts, panels.flat, strict=False):
            panel.suptitle(chart.title, x=0.04, ha="left", size=11, weight="bold")
            chart.draw(panel.add_subplot())
    return figure


def inline_svg(chart: Chart, salt: str) -> str:
    """Draw a chart as SVG. `salt` keeps its element ids apart from others on the same page."""
    with rc_context({**RC, "font.family": "DejaVu Sans"}):
        figure = Figure(CHART_INCHES, layout="constrained", frameon=False)
        chart.draw(figure.add_subplot())
        svg = _svg(figure, salt)
    # Matplotlib escapes < in text, so this reaches only its own tags.
    return re.sub("<[^>]+>", lambda tag: tag[0].replace(INK, "currentColor"), svg)


def _svg(figure: Figure, salt: str | None) -> str:
    text = io.StringIO()
    with rc_context({**_SVG_RC, "svg.hashsalt": salt}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", dpi=_RASTER_DPI, metadata=no_metadata)
    svg = text.getvalue()
    # Its style sheet would apply to the whole page, and its group ids would repeat.
    svg = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :])
    return re.sub(r"\s*\n\s*", " ", svg)
