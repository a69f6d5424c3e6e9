"""What a report shows of a fitted model."""

from collections.abc import Iterator
from dataclasses import replace

from matplotlib.axes import Axes

from lsss_dask.fitting.report import verdict
from lsss_dask.fitting.summary import ModelSummary
from lsss_dask.report import differences, style, words
from lsss_dask.report.content import Chart, Content, Headline
from lsss_dask.selection.report import charts
from lsss_dask.selection.report import content as of_selection
from lsss_dask.selection.report.numbers import gain_text, metric_title, value_text
from lsss_dask.selection.report.reported import Reported


def of(model: ModelSummary, job: Reported, out: str | None) -> Content:
    by_source = {source.name: source.differences for source in job.ranking}
    validation = (
        [charts.validation(model.estimates, model.estimator, "this model")]
        if model.estimates
        else []
    )
    return replace(
        of_selection.of(job),
        kind="Model",
        title=f"A model of {job.layout.label or 'the label'} for {of_selection.target_name(job)}",
        verdict=verdict.of(model, job, out),
        headlines=list(_headlines(model)),
        charts=[*validation, _importances(model), *differences.main_charts(by_source)],
        details=(),
        sections=(),
    )


def _headlines(model: ModelSummary) -> Iterator[Headline]:
    if model.estimates:
        chosen, alone = model.estimates.chosen, model.estimates.alone
        error = f"± {value_text(chosen.error, alone)}"
        yield Headline(metric_title(chosen), value_text(chosen.value, alone), error)
        gain, _, gain_error = gain_text(chosen).partition(" ")
        yield Headline("Over the target alone", gain, gain_error)
    if model.estimates and model.lead:
        lead, lead_error = model.lead
        error = f"± {value_text(lead_error, alone)}"
        yield Headline("Over pooling", value_text(lead, alone, "+"), error)


def _importances(model: ModelSummary) -> Chart:
    shown = model.importances[: style.MOST_ROWS]

    def draw(ax: Axes) -> None:
        ax.barh(range(len(shown)), [share for _, share in shown], 0.62, color=style.BLUE)
        names = [words.shortened(name) for name, _ in shown]
        style.label_rows(ax, names, [f"{share:.0%}" for _, share in shown])
        ax.set(xticks=[], xlabel="share of all columns' effect")

    caption = "How far the predictions for the target move when one column is shuffled."
    return Chart("Which columns matter most?", caption, draw)
