"""The look that all charts share, and the pieces that several of them are made of."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from lsss_dask.report.words import compact

# After Okabe and Ito's colours, which colour-blind readers can tell apart, on light or dark.
BLUE, ORANGE, GREEN, VERMILION, PINK = "#2b87c8", "#e69f00", "#009e73", "#d55e00", "#cc79a7"
GREY = "#8a94a0"
FAINT = f"{GREY}66"
#: Text and marks. In HTML it becomes the colour of the surrounding text.
INK = "#1f2933"

CHART_INCHES = (4.6, 3.1)
MOST_ROWS = 12  # of a chart that has a row for each class or source

RC: dict[Any, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # names come from users' data
    "text.usetex": False,
    "figure.facecolor": "white",
    "axes.facecolor": "none",
    "axes.edgecolor": GREY,
    "axes.grid": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.labelcolor": INK,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.3,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.borderaxespad": 0.2,
}


def legend(ax: Axes, columns: int = 3, *handles_and_labels: Any) -> None:
    """Put the legend above the axes, where it hides nothing."""
    ax.legend(*handles_and_labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)


def counting(axis: Axis) -> None:
    """Set ticks for numbers of rows. Call it once the axis has its limits."""
    axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    full_below = 10_000 if axis.get_view_interval()[1] < 10_000 else 1000
    axis.set_major_formatter(lambda value, _: compact(value, full_below))


def label_rows(ax: Axes, names: Sequence[str], values: Sequence[str]) -> None:
    """Label rows 0, 1, 2, ... from the top down: names on the left, values on the right."""
    spare = max(4 - len(names), 0) / 2  # or a few bars would be very thick
    ax.set_ylim(len(names) - 0.4 + spare, -0.6 - spare)
    ax.set_yticks(range(len(names)), names)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    for row, value in enumerate(values):
        ax.text(1.03, row, value, transform=ax.get_yaxis_transform(), va="center", fontsize=9)


def parts_of_wholes(
    ax: Axes, names: Sequence[str], parts: Sequence[int], wholes: Sequence[int], colour: str
) -> None:
    """Draw a faint bar for each whole, and in it a coloured one for its part."""
    ax.barh(range(len(names)), wholes, 0.62, color=FAINT)
    ax.barh(range(len(names)), parts, 0.62, color=colour)
    values = [f"{compact(p)} of {compact(w)}" for p, w in zip(parts, wholes, strict=True)]
    label_rows(ax, names, values)
    ax.set_xlim(0, max(*wholes, 1))
    counting(ax.xaxis)
