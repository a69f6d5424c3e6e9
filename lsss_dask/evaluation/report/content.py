"""What a report shows of an evaluation."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from lsss_dask.evaluation.report import verdict
from lsss_dask.evaluation.summary import EvaluationSummary, Score
from lsss_dask.report import style, thresholds, words
from lsss_dask.report.content import Chart, Content, Headline, Table
from lsss_dask.tasks.metrics import METRICS

_MOST_TICKS = 5
_BARS = "Bars reach two standard errors."


def of(found: EvaluationSummary) -> Content:
    breakdowns = {"site": found.sites, "period": found.periods}
    return Content(
        kind="Evaluation",
        title=f"The model of {found.roles.get('label', 'the label')} on later labels",
        verdict=verdict.of(found),
        headlines=list(_headlines(found)),
        charts=[_calibration(found), *_over_time(found), *_by_site(found), *_moved(found)],
        more_tables=[
            *thresholds.tables(found.thresholds, found.classes),
            *(_table(found, what, scores) for what, scores in breakdowns.items() if scores),
        ],
        settings="".join(f"{role}={name}. " for role, name in found.roles.items()).strip(),
    )


def _headlines(found: EvaluationSummary) -> Iterator[Headline]:
    scores = {METRICS[found.metric].title: (found.value, found.error), "Stated": found.stated}
    for title, score in scores.items():
        if score:
            value, _, error = verdict.with_error(found, *score).partition(" ")
            yield Headline(title, value, error)
    gap = found.calibration_error
    yield Headline(
        "Calibration gap",
        f"{100 * gap:.1f} points" if found.classes else f"{gap:.3g}",
        "on average",
    )
    if coverage := found.coverage:
        title = f"In the {coverage.level:.0%} intervals"
        yield Headline(title, f"{coverage.share:.1%}", f"± {coverage.error:.1%}")


def _calibration(found: EvaluationSummary) -> Chart:
    predicted, observed, errors = zip(
        *((each.predicted, each.observed, 2 * each.error) for each in found.calibration),
        strict=True,
    )
    names = ("predicted", "label")
    if len(found.classes) == 2:
        names = f"probability of {words.shortened(found.classes[1])}", "share of the rows"
    elif found.classes:
        names = "probability of the likeliest class", "share predicted rightly"

    def draw(ax: Axes) -> None:
        ends = [min(*predicted, *observed), max(*predicted, *observed)]
        ax.plot(ends, ends, color=style.GREY, linestyle="--", linewidth=1)
        ax.errorbar(predicted, observed, errors, fmt="o-", markersize=4, color=style.BLUE)
        ax.set(xlabel=names[0], ylabel=names[1])
        for axis in (ax.xaxis, ax.yaxis) if found.classes else ():
            axis.set_major_formatter(PercentFormatter(1))

    caption = f"Each point is rows with like predictions, and should lie on the line. {_BARS}"
    return Chart("Do its predictions come true?", caption, draw)


def _over_time(found: EvaluationSummary) -> Iterator[Chart]:
    periods = found.periods

    def draw(ax: Axes) -> None:
        ax.plot([each.value for each in periods], color=style.BLUE, linewidth=1)
        for place, each in enumerate(periods):
            ax.errorbar(place, each.value, 2 * each.error, fmt="o", ms=4, color=_colour(each))
        if found.stated:
            value, error = found.stated
            ax.axhspan(value - 2 * error, value + 2 * error, color=style.GREY, alpha=0.15, lw=0)
            ax.axhline(value, color=style.GREY, linestyle="--", linewidth=1)
        ticks = range(0, len(periods), -(-len(periods) // _MOST_TICKS))
        ax.set_xticks(ticks, [periods[place].name.replace(" ", "\n") for place in ticks], size=8)
        ax.set(xlabel="start of the period", ylabel=METRICS[found.metric].title)

    if periods:
        yield Chart("Does the score last?", _stated_caption(found), draw)


def _by_site(found: EvaluationSummary) -> Iterator[Chart]:
    shown = found.sites[: style.MOST_ROWS]

    def draw(ax: Axes) -> None:
        for row, each in enumerate(shown):
            ax.errorbar(each.value, row, xerr=2 * each.error, fmt="o", ms=4, color=_colour(each))
        if found.stated:
            value, error = found.stated
            ax.axvspan(value - 2 * error, value + 2 * error, color=style.GREY, alpha=0.15, lw=0)
            ax.axvline(value, color=style.GREY, linestyle="--", linewidth=1)
        names = [words.shortened(each.name) for each in shown]
        style.label_rows(ax, names, [verdict.number(found, each.value) for each in shown])
        ax.set(xlabel=METRICS[found.metric].title)

    if shown:
        yield Chart("Where does it do worst?", _stated_caption(found), draw)


def _moved(found: EvaluationSummary) -> Iterator[Chart]:
    shown = found.moved[: style.MOST_ROWS]

    def draw(ax: Axes) -> None:
        ax.barh(range(len(shown)), [each.share for each in shown], 0.62, color=style.ORANGE)
        names = [words.shortened(each.column) for each in shown]
        style.label_rows(ax, names, [f"{each.share:.0%}" for each in shown])
        ax.set(xticks=[], xlim=(0, 1), xlabel="share of the rows")

    if shown:
        caption = "The rows that would have to change for a column to look as it did at fitting."
        yield Chart("Which columns have moved?", caption, draw)


def _colour(score: Score) -> str:
    return style.VERMILION if score.holds is False else style.BLUE


def _stated_caption(found: EvaluationSummary) -> str:
    stated = " The band is what the model stated, and orange points fall short of it."
    return _BARS + stated * bool(found.stated)


def _table(found: EvaluationSummary, what: str, scores: Sequence[Score]) -> Table:
    worse = {True: "no", False: "yes", None: ""}
    rows = [
        [
            score.name,
            f"{score.n_rows:,}",
            verdict.with_error(found, score.value, score.error),
            verdict.with_error(found, *score.stated) if score.stated else "",
            worse[score.holds],
        ]
        for score in scores
    ]
    caption = f"The last column allows for the errors, and for looking at {len(rows):,} at once."
    return Table(
        f"By {what}",
        caption,
        [what, "rows", METRICS[found.metric].title, "stated", "clearly worse"],
        rows,
    )
