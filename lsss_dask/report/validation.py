"""The chart of what validation measured."""

import numpy as np
from matplotlib.axes import Axes

from lsss_dask.report import style
from lsss_dask.report.content import Chart
from lsss_dask.report.estimates import metric_title, value_text
from lsss_dask.report.style import BLUE, GREY, ORANGE
from lsss_dask.validation.estimates import Estimates


def chart(
    estimates: Estimates, estimator: str, pooled: str = "with every row", chosen: str = "as advised"
) -> Chart:
    shown = [estimates.alone, estimates.pooled, estimates.chosen]
    title = metric_title(estimates.alone)

    def draw(ax: Axes) -> None:
        gain, error = np.nan_to_num([(each.gain, each.gain_error) for each in shown]).T
        rows, colours = range(len(shown)), [ORANGE, GREY, BLUE]
        ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
        ax.hlines(rows, gain - error, gain + error, colours, linewidth=2)
        ax.scatter(gain, rows, 45, colours)
        # The axis has a minimum range, so that a negligible gain looks negligible.
        least = 0.01 * (estimates.alone.metric != "mae" or estimates.alone.value or 1)
        low, high = min(*(gain - error), -least), max(*(gain + error), least)
        ax.set(xlim=(low - (high - low) / 20, high + (high - low) / 20), xlabel=f"gain in {title}")
        ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        ax.xaxis.set_major_formatter(lambda x, _: f"{x:+,g}" if abs(x) > least / 1e6 else "0")
        values = [value_text(each.value, estimates.alone) for each in shown]
        style.label_rows(ax, ["target alone", pooled, chosen], values)

    caption = (
        f"Cross-validated on the target, with the {title} on the right. Right of the line is "
        f"better than {estimator} on the target alone. Whiskers reach one standard error."
    )
    return Chart("Does it help?", caption, draw)
