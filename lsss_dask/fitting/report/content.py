"""What a report shows of a fitted model."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes

from lsss_dask.fitting.report import verdict
from lsss_dask.fitting.summary import ModelSummary, SourceFindings
from lsss_dask.report import differences, style, thresholds, validation, words
from lsss_dask.report.content import Chart, Content, Headline, Table
from lsss_dask.report.estimates import gain_text, likeness_text, metric_title, p_text, value_text


def of(model: ModelSummary, out: str | None) -> Content:
    by_source = {source.name: source.differences for source in model.sources}
    charts = [importances(model), *differences.main_charts(by_source)]
    if model.estimates:
        charts.insert(0, validation.chart(model.estimates, model.estimator, "pooled", "this model"))
    return Content(
        kind="Model",
        title=f"A model of {model.label or 'the label'} for {model.target_name}",
        verdict=verdict.of(model, out),
        headlines=list(_headlines(model)),
        charts=charts,
        table=_sources(model.sources) if model.sources else None,
        more_tables=thresholds.tables(model.thresholds, model.predictor.classes),
        settings=model.settings and f"Settings: {model.settings}.",
    )


def _sources(sources: Sequence[SourceFindings]) -> Table:
    caption = (
        "Most like the target first. Likeness is 100% if a source's labels fit a model of the "
        "target as well as the target's own do. The p-value is the set test's."
    )
    rows = [
        [
            source.name,
            f"{source.n_rows:,}",
            "" if source.effect_size is None else likeness_text(source.effect_size),
            "" if source.log_p_value is None else p_text(source.log_p_value),
            "".join(
                f"{words.shortened(each.column, 24)} ({words.KINDS[each.kind]})"
                for each in source.differences[:1]
            ),
        ]
        for source in sorted(sources, key=lambda s: 1 if s.effect_size is None else s.effect_size)
    ]
    header = ["source", "rows", "likeness", "p-value", "differs most in"]
    return Table("The sources", caption, header, rows)


def _headlines(model: ModelSummary) -> Iterator[Headline]:
    if model.estimates:
        chosen, alone = model.estimates.chosen, model.estimates.alone
        error = f"± {value_text(chosen.error, alone)}"
        yield Headline(metric_title(chosen), value_text(chosen.value, alone), error)
        gain, _, gain_error = gain_text(chosen).partition(" ")
        yield Headline("Over the target alone", gain, gain_error)
    if model.estimates and model.pooling and model.lead:
        lead, lead_error = model.lead
        error = f"± {value_text(lead_error, alone)}"
        yield Headline("Over pooling", value_text(lead, alone, "+"), error)


def importances(model: ModelSummary) -> Chart:
    shown = model.importances[: style.MOST_ROWS]

    def draw(ax: Axes) -> None:
        ax.barh(range(len(shown)), [share for _, share in shown], 0.62, color=style.BLUE)
        names = [words.shortened(name) for name, _ in shown]
        style.label_rows(ax, names, [f"{share:.0%}" for _, share in shown])
        ax.set(xticks=[], xlabel="share of all columns' effect")

    caption = "How far the predictions for the target move when one column is shuffled."
    return Chart("Which columns matter most?", caption, draw)
