"""The pictures of a selection."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lsss_dask.arrays import Ints
from lsss_dask.report import style
from lsss_dask.report.content import Chart
from lsss_dask.report.style import BLUE, FAINT, GREY, INK, MOST_ROWS, ORANGE
from lsss_dask.report.words import shortened
from lsss_dask.selection.outcome import Estimate, Estimates
from lsss_dask.selection.report import curves
from lsss_dask.selection.summary import SourceSummary
from lsss_dask.selection.verdict_auto import gain_text

_BARS = 20
_SCORE = "score (0 is typical of the target, 1 is strange)"


def validation(estimates: Estimates, estimator: str, choice: str) -> Chart:
    def draw(ax: Axes) -> None:
        rows = [estimates.alone, estimates.pooled, estimates.chosen]
        names = ["target alone", "with all rows", f"with {choice}"]
        _gains(ax, rows, [ORANGE, GREY, BLUE])
        style.label_rows(ax, names, [f"AUC {row.value:.3f}" for row in rows])

    caption = (
        f"{estimator}, cross-validated on the target. Right of the line is better than training "
        "on the target alone. Whiskers reach one standard error."
    )
    return Chart("Does it help?", caption, draw)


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
        "A model of the target scores every row. A source that is like the target fills the "
        "orange outline; rows far to the right contradict what the target teaches."
    )
    return Chart("How strange are the source's rows?", caption, draw)


def p_values(source: SourceSummary) -> Chart:
    def draw(ax: Axes) -> None:
        target, rows = _target_counts(source), source.counts.sum(axis=0)
        ax.plot(*curves.subset_curve(target, rows), color=BLUE, linewidth=2, label="subset")
        sizes, values = curves.instance_curve(target, rows)
        ax.step([0, *sizes], [values[0], *values], color=GREY, label="instance")
        ax.axhline(source.epsilon, color=GREY, linewidth=0.8, linestyle=":", label="level")
        ax.axvline(source.n_selected, color=INK, linewidth=1, linestyle="--", label="cut")
        if source.subset_p_value is not None:
            ax.plot(source.n_selected, source.subset_p_value, "o", color=INK, clip_on=False)
        ax.set(xlim=(-0.02 * source.n_source, 1.02 * source.n_source), ylim=(-0.03, 1.03))
        ax.set(xlabel="source rows taken, lowest score first", ylabel="p-value (descriptive)")
        style.counting(ax.xaxis)
        style.legend(ax, 4)

    dot = "; the dot is their own p-value" if source.n_selected else ""
    caption = (
        "The p-value of all the rows taken so far (subset) and of the last one (instance). The "
        f"cut is at the number of rows kept{dot}. Rows picked by score flatter the test, so these "
        "values only describe."
    )
    return Chart("How many rows pass for the target's?", caption, draw)


def classes(sources: Sequence[SourceSummary]) -> Chart:
    rows = np.sum([source.class_rows for source in sources], axis=0)
    kept = np.sum([source.class_kept for source in sources], axis=0)
    shown = np.sort(np.argsort(-rows, kind="stable")[:MOST_ROWS])

    def draw(ax: Axes) -> None:
        names = [shortened(sources[0].classes[code]) for code in shown]
        style.parts_of_wholes(ax, names, kept[shown].tolist(), rows[shown].tolist(), BLUE)
        ax.set(xlabel="source rows", ylabel="class")

    caption = "Blue is kept and grey is left out."
    if len(shown) < len(rows):
        caption += (
            f" These are the {len(shown)} largest of {len(rows):,} classes; "
            f"{np.count_nonzero(kept):,} keep any rows."
        )
    return Chart("What is kept of each class?", caption, draw)


def gain_by_source(ranking: Sequence[SourceSummary], gains: Sequence[Estimate]) -> Chart:
    def draw(ax: Axes) -> None:
        shown = gains[:MOST_ROWS]
        _gains(ax, shown, _colours(ranking))
        values = [gain_text(each) if each.gain or each.gain_error else "none" for each in shown]
        style.label_rows(ax, _names(ranking), values)

    caption = f"What each source adds by itself. Rows are kept from the blue ones.{_rest(ranking)}"
    return Chart("Which sources help?", caption, draw)


def scores_by_source(ranking: Sequence[SourceSummary]) -> Chart:
    def draw(ax: Axes) -> None:
        shown = ranking[:MOST_ROWS]
        counts = [_target_counts(shown[0]), *(source.counts.sum(axis=0) for source in shown)]
        low, lower, median, upper, high = np.transpose([_quantiles(each) for each in counts])
        rows, colours = range(len(counts)), [ORANGE, *_colours(shown)]
        ax.hlines(rows, low, high, colours, linewidth=1)
        ax.hlines(rows, lower, upper, colours, linewidth=6)
        ax.plot(median, rows, "|", color=INK, markersize=9, markeredgewidth=1.5)
        ax.set(xlim=np.array([-0.02, 1.02]) * max(*high, 0.1), xlabel="score (higher is stranger)")
        stranger = [f"{source.effect_size:.0%}" for source in shown]
        style.label_rows(ax, ["target", *_names(shown)], ["", *stranger])

    caption = (
        "The median, the middle half and the middle 90% of scores. On the right is how often a "
        f"source row looks stranger than a target row; 50% means alike.{_rest(ranking)}"
    )
    return Chart("Which sources look like the target?", caption, draw)


def _gains(ax: Axes, estimates: Sequence[Estimate], colours: Sequence[str]) -> None:
    gain, error = np.transpose([(each.gain, each.gain_error) for each in estimates])
    rows = range(len(estimates))
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.hlines(rows, gain - error, gain + error, colours, linewidth=2)
    ax.scatter(gain, rows, 45, colours)
    # A fixed least range, so that a gain of next to nothing looks like next to nothing.
    low, high = min(*(gain - error), -0.01), max(*(gain + error), 0.01)
    ax.set(xlim=(low - (high - low) / 20, high + (high - low) / 20), xlabel="gain in AUC")
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:+.3g}" if round(value, 9) else "0")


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
