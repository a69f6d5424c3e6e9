"""The pictures of a clipping. `order` lists the sources as the table numbers them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from lsss_dask.arrays import Floats, Ints
from lsss_dask.clipping.report import faults
from lsss_dask.clipping.summary import ClipSummary, Labels
from lsss_dask.report import style
from lsss_dask.report.content import Chart
from lsss_dask.report.style import BLUE, FAINT, GREEN, GREY, MOST_ROWS, ORANGE, PINK, VERMILION
from lsss_dask.report.verdict import shareable
from lsss_dask.report.words import shortened

_MARKS = ((VERMILION, "x"), (BLUE, "+"), (GREEN, "1"), (ORANGE, "2"), (PINK, "3"))
# From nearly clear to solid, so that little is faint on a dark page too.
_SHADES = LinearSegmentedColormap.from_list("shades", ["#1268b314", "#1268b3ff"])
_MOST_WITH_VALUES = 5  # sources, for a matrix to have room for a number in each cell


def overview(result: ClipSummary) -> Chart:
    view = result.overview
    losers = np.unique(view.sources[view.removed])
    groups = [("removed", view.removed)] if len(losers) else []
    if len(losers) <= len(_MARKS):
        names = (f"from {shortened(result.names[source], 16)}" for source in losers)
        rows = (view.removed & (view.sources == source) for source in losers)
        groups = list(zip(names, rows, strict=True))

    def draw(ax: Axes) -> None:
        x, y = view.points[~view.removed].T
        ax.scatter(x, y, 7, color=FAINT, linewidths=0, label="kept", rasterized=True)
        for (name, rows), (colour, mark) in zip(groups, _MARKS, strict=False):
            x, y = view.points[rows].T
            ax.scatter(x, y, 16, colour, marker=mark, linewidths=0.9, label=name, rasterized=True)
        ax.set(xticks=[], yticks=[], xlabel="first axis", ylabel="second axis")
        style.legend(ax, 3 if all(len(name) < 14 for name, _ in groups) else 2)

    flat = f"{len(view.points):,} rows, laid flat"
    if not result.n_removed:
        return Chart("Where do the rows lie?", f"{flat}. None was removed.", draw)
    caption = (
        f"{flat} so that the removed ones (in colour) show. One "
        "that lies among kept rows stood out in another direction, or within its class."
    )
    return Chart("Where are the removed rows?", caption, draw)


def labels(result: ClipSummary, source: str, said: Labels) -> Chart:
    def draw(ax: Axes) -> None:
        lines = (said.usual_curve, BLUE, "other sources"), (said.curve, VERMILION, "these rows")
        for each, colour, name in lines:
            ax.plot(each.expected, each.observed, "o-", color=colour, markersize=4, label=name)
        ax.axline((said.expected,) * 2, slope=1, color=GREY, linewidth=0.8, linestyle=":")
        measure = shortened(faults.measure(result, said), 32)
        ax.set(xlabel="what the other sources predict", ylabel=measure)
        style.legend(ax)

    caption = (
        "Rows are grouped by what a model of the other sources predicts for them. Sound labels "
        "follow the dotted line."
    )
    return Chart(f"What do the labels of {shortened(source)} say?", caption, draw)


def curve(result: ClipSummary) -> Chart:
    def draw(ax: Axes) -> None:
        removed, divergence = result.curve_removed, result.curve_divergence
        ax.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
        ax.plot(removed, divergence, "o-", color=BLUE, linewidth=2, markersize=4)
        ax.set(xlabel="rows removed", ylabel="global divergence")
        ax.set_xlim(np.array([-0.03, 1.03]) * max(result.n_removed, 1))
        style.counting(ax.xaxis)

    caption = (
        "The sum of the divergences between all pairs of sources, as rows go. Zero means alike; "
        "being an estimate, it can dip below."
    )
    return Chart("Do the sources grow more alike?", caption, draw)


def pairs(result: ClipSummary, order: Ints) -> list[Chart]:
    """Chart the divergences before and after on one scale, or once if nothing was removed."""
    before, after = (m[np.ix_(order, order)] for m in (result.pairs_before, result.pairs_after))
    # Sources that are alike should look pale, not have their noise stretched over the scale.
    top = max(float(np.nanmax([before, after])), 0.25)
    names = [result.names[source] for source in order]
    how = (
        "How far the source of each row is from that of each column, numbered as in the table. "
        "Bluer is farther."
    )
    if np.isnan(before).any():
        how += " A blank pair shares no class."
    if not result.n_removed:
        return [
            Chart("How do the sources differ?", how, lambda ax: _matrix(ax, before, names, top))
        ]
    same = "The same for the rows that are kept, on the same scale."
    return [
        Chart("Differences before clipping", how, lambda ax: _matrix(ax, before, names, top)),
        Chart("Differences after clipping", same, lambda ax: _matrix(ax, after, names, top)),
    ]


def _matrix(ax: Axes, values: Floats, names: list[str], top: float) -> None:
    values = np.where(np.eye(len(names), dtype=bool), np.nan, values)
    image = ax.imshow(values, _SHADES, vmin=0, vmax=top, aspect="auto", interpolation="none")
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.05, 0, 0.05, 1)), label="divergence")
    bar.ax.spines[:].set_visible(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ticks = range(0, len(names), 1 if len(names) <= MOST_ROWS else -(-len(names) // 6))
    ax.set_xticks(ticks, [str(row + 1) for row in ticks])
    ax.set_yticks(ticks, [f"{shortened(names[row], 14)} · {row + 1}" for row in ticks])
    if len(names) <= _MOST_WITH_VALUES:
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            colour = "white" if value > 0.6 * top else style.INK
            text = f"{value:z.2f}" if value < 10 else f"{value:.0f}"
            ax.text(column, row, text, color=colour, ha="center", va="center", size=9)


def removed_by_source(result: ClipSummary) -> Chart:
    return _removed("source", result.names, result.class_removed.sum(1), result.class_rows.sum(1))


def removed_by_class(result: ClipSummary) -> Chart:
    names = tuple(shareable(result.classes, result.class_rows.sum(0).tolist(), "class"))
    what = "range of the label" if result.task == "regression" else "class"
    return _removed(what, names, result.class_removed.sum(0), result.class_rows.sum(0))


def _removed(what: str, names: tuple[str, ...], removed: Ints, rows: Ints) -> Chart:
    shown = np.argsort(-removed, kind="stable")[:MOST_ROWS]

    def draw(ax: Axes) -> None:
        labels = [shortened(names[i]) for i in shown]
        style.parts_of_wholes(ax, labels, removed[shown].tolist(), rows[shown].tolist(), VERMILION)
        ax.set(xlabel="rows", ylabel=what)

    caption = "The coloured part is removed and grey is kept."
    if len(shown) < len(names):
        caption += f" These are the {len(shown)} of {len(names):,} that lose the most."
    return Chart(f"What does each {what} lose?", caption, draw)
