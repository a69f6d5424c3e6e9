"""The pictures of a selection."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lsss_dask.arrays import Ints
from lsss_dask.report import style
from lsss_dask.report.content import Chart
from lsss_dask.report.estimates import likeness_text
from lsss_dask.report.style import BLUE, FAINT, GREY, INK, MOST_ROWS, ORANGE
from lsss_dask.report.verdict import shareable
from lsss_dask.report.words import shortened
from lsss_dask.selection.report import curves, numbers
from lsss_dask.selection.summary import SourceSummary

_BARS = 20
_SCORE = "score (0 fits the target, 1 contradicts it)"


def scores(source: SourceSummary) -> Chart:
    def draw(ax: Axes) -> None:
        edges = np.linspace(0, 1, _BARS + 1)
        rows = _coarse(source.counts.sum(axis=0)) / source.n_source
        kept = _coarse(source.kept_counts.sum(axis=0)) / source.n_source
        target = _coarse(_target_counts(source)) / len(source.target_scores)
        ax.stairs(target, edges, color=ORANGE, linewidth=2, zorder=3, label="target")
        ax.stairs(kept, edges, fill=True, color=BLUE, label="source, kept")
        ax.stairs(rows, edges, baseline=kept, fill=True, color=FAINT, label="source, left out")
        ax.set(xlim=(-0.005, 1.005), ylim=(0, None), xlabel=_SCORE, ylabel="share of rows")
        ax.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
        ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
        style.legend(ax)

    caption = (
        "A model of the target scores how badly it predicts each row's label. A source that is "
        "like the target fills the orange outline; a pile on the right is often wrong labels."
    )
    return Chart("How well do the source's labels fit?", caption, draw)


def p_values(source: SourceSummary) -> Chart:
    def draw(ax: Axes) -> None:
        target, rows = _target_counts(source), source.counts.sum(axis=0)
        ax.plot(*curves.subset_curve(target, rows), color=BLUE, linewidth=2, label="all so far")
        sizes, values = curves.instance_curve(target, rows)
        ax.step([0, *sizes], [values[0], *values], color=GREY, label="last row")
        ax.axhline(source.epsilon, color=GREY, linewidth=0.8, linestyle=":", label="level")
        ax.axvline(source.n_selected, color=INK, linewidth=1, linestyle="--", label="kept")
        if source.subset_p_value is not None:
            ax.plot(source.n_selected, source.subset_p_value, "o", color=INK, clip_on=False)
        ax.set(xlim=(-0.02 * source.n_source, 1.02 * source.n_source), ylim=(-0.03, 1.03))
        ax.set(xlabel="source rows taken, best fitting first", ylabel="p-value")
        style.counting(ax.xaxis)
        style.legend(ax, 4)

    dot = ", and the dot is their own p-value" if source.n_selected else ""
    caption = (
        "The test on more and more rows, and on the last of them alone. The dashed line is at the "
        f"number of rows kept{dot}. Picking rows by their fit flatters the test, so this "
        "proves nothing."
    )
    return Chart("How many rows would pass?", caption, draw)


def classes(sources: Sequence[SourceSummary]) -> Chart:
    first = sources[0]
    rows = np.sum([source.class_rows for source in sources], axis=0)
    kept = np.sum([source.class_kept for source in sources], axis=0)
    shown = np.sort(np.argsort(-rows, kind="stable")[:MOST_ROWS])
    what, names = "range of the label", [str(each) for each in first.classes]
    if first.task == "classification":
        in_target = np.bincount(first.target_codes, minlength=len(rows))
        what, names = "class", shareable(names, rows + in_target, "class")

    def draw(ax: Axes) -> None:
        labels = [shortened(names[code]) for code in shown]
        style.parts_of_wholes(ax, labels, kept[shown].tolist(), rows[shown].tolist(), BLUE)
        ax.set(xlabel="source rows")

    caption = "Blue is kept and grey is left out."
    if len(shown) < len(rows):
        caption += (
            f" These are the {len(shown)} largest of {len(rows):,} classes; "
            f"{np.count_nonzero(kept):,} keep any rows."
        )
    return Chart(f"What is kept of each {what}?", caption, draw)


def weights_by_source(ranking: Sequence[SourceSummary]) -> Chart:
    def draw(ax: Axes) -> None:
        shown = ranking[:MOST_ROWS]
        weights = [ranking[0].n_target, *(sum(source.class_weights) for source in shown)]
        ax.barh(range(len(weights)), weights, 0.62, color=[ORANGE, *_colours(shown)])
        style.label_rows(ax, ["target", *_names(shown)], [*map(numbers.weight_text, weights)])
        ax.set(xlabel="total weight of the rows kept")
        style.counting(ax.xaxis)

    caption = f"How much each one counts in training, where a target row has 1.{_rest(ranking)}"
    return Chart("Which sources count most?", caption, draw)


def scores_by_source(ranking: Sequence[SourceSummary]) -> Chart:
    def draw(ax: Axes) -> None:
        shown = ranking[:MOST_ROWS]
        counts = [_target_counts(shown[0]), *(source.counts.sum(axis=0) for source in shown)]
        low, lower, median, upper, high = np.transpose([_quantiles(each) for each in counts])
        rows, colours = range(len(counts)), [ORANGE, *_colours(shown)]
        ax.hlines(rows, low, high, colours, linewidth=1)
        ax.hlines(rows, lower, upper, colours, linewidth=6)
        ax.plot(median, rows, "|", color=INK, markersize=9, markeredgewidth=1.5)
        ax.set(xlim=np.array([-0.02, 1.02]) * max(*high, 0.1), xlabel=_SCORE)
        style.label_rows(
            ax,
            ["target", *_names(shown)],
            ["", *(likeness_text(each.effect_size) for each in shown)],
        )

    caption = (
        "The median, the middle half and the middle 90% of each one's scores, with its likeness "
        f"on the right. Rows are kept from the blue ones.{_rest(ranking)}"
    )
    return Chart("Whose labels fit the target?", caption, draw)


def _target_counts(source: SourceSummary) -> Ints:
    n_levels = source.counts.shape[1]
    levels = (source.target_scores * (n_levels - 1) + 0.5).astype(np.intp)
    return np.bincount(levels, minlength=n_levels)


def _coarse(counts: Ints) -> Ints:
    starts = -(-np.arange(_BARS) * (len(counts) - 1) // _BARS)
    return np.add.reduceat(counts, starts)


def _quantiles(counts: Ints) -> list[float]:
    wanted = np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * counts.sum()
    return list(np.searchsorted(np.cumsum(counts), wanted) / (len(counts) - 1))


def _names(ranking: Sequence[SourceSummary]) -> list[str]:
    return [shortened(source.name) for source in ranking[:MOST_ROWS]]


def _colours(ranking: Sequence[SourceSummary]) -> list[str]:
    return [BLUE if source.n_selected else GREY for source in ranking[:MOST_ROWS]]


def _rest(ranking: Sequence[SourceSummary]) -> str:
    return f" These are the first {MOST_ROWS} of {len(ranking):,}." * (len(ranking) > MOST_ROWS)
