"""Charts of the columns that set a source apart, for the report of any job."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from lsss_dask.explain.findings import Bars, Difference
from lsss_dask.report import style
from lsss_dask.report.content import Chart
from lsss_dask.report.phrases import MOST_DIFFERENCES, alike
from lsss_dask.report.style import BLUE, FAINT, ORANGE
from lsss_dask.report.words import KINDS, shortened


def charts(
    differences: Sequence[Difference],
    reference: str = "target",
    source: str = "source",
    most: int = 4,
) -> list[Chart]:
    """Return a chart for each of the first `most` differences. The names are for the legend."""
    drawn = [(each, each.bars) for each in differences if each.bars and each.bars.ticks]
    return [_chart(each, bars, (reference, source)) for each, bars in drawn[:most]]


def main_charts(
    by_source: Mapping[str, Sequence[Difference]], reference: str = "target"
) -> list[Chart]:
    """Return the charts of the differences that a verdict on these sources mentions."""
    owners = {id(each): name for name, own in by_source.items() for each in own}
    firsts = [same[0] for same in alike(by_source.values())[:MOST_DIFFERENCES]]
    names = [owners[id(each)].removeprefix("the ") for each in firsts]
    return [
        c for each, name in zip(firsts, names, strict=True) for c in charts([each], reference, name)
    ]


def _chart(difference: Difference, bars: Bars, names: tuple[str, str]) -> Chart:
    averages = difference.kind == "relation"

    def draw(ax: Axes) -> None:
        rows = np.arange(len(bars.ticks))
        sides = [np.array(side, float) for side in (bars.reference, bars.source)]
        if averages:
            ax.hlines(rows, sides[0], sides[1], FAINT, linewidth=2)
        looks = zip(sides, names, (ORANGE, BLUE), "Do", (-0.19, 0.19), strict=True)
        handles = [
            ax.plot(side, rows, mark, color=colour)[0]
            if averages
            else ax.barh(rows + shift, side, 0.36, color=colour)
            for side, _, colour, mark, shift in looks
        ]
        style.label_rows(ax, [shortened(tick, 24) for tick in bars.ticks], [])
        ax.set_xlabel(shortened(bars.measure, 44))
        ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        if bars.shares:
            ax.xaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
        style.legend(ax, 2, handles, [shortened(name, 16) for name in names])

    caption = (
        "Where the two marks lie apart, the same values go with other labels."
        if averages
        else "Two bars of the same length mean that the two sides agree there."
    )
    return Chart(f"{shortened(difference.column, 30)}: {KINDS[difference.kind]}", caption, draw)
