"""What a report shows of a model of every site."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from lsss_dask.fitting.report import content, sites_verdict
from lsss_dask.fitting.site_scores import RANGE_LEVEL
from lsss_dask.fitting.summary import ModelSummary
from lsss_dask.report import style, words
from lsss_dask.report.content import Chart, Content, Headline, Table
from lsss_dask.report.estimates import value_text
from lsss_dask.tasks.metrics import METRICS


def of(model: ModelSummary, out: str | None) -> Content:
    measured = any(site.estimate for site in model.sites)
    return Content(
        kind="Model",
        title=f"A model of {model.label or 'the label'} for every site",
        verdict=sites_verdict.of(model, out, listing=False),
        headlines=list(_headlines(model)),
        charts=[*([_worst_sites(model)] if measured else []), content.importances(model)],
        table=_table(model),
        settings=f"Settings: {model.settings}.",
    )


def _headlines(model: ModelSummary) -> Iterator[Headline]:
    title = METRICS[model.metric].title
    if scores := [site.estimate for site in model.sites if site.estimate]:
        median = float(np.median([each.value for each in scores]))
        yield Headline(f"{title} at the median site", value_text(median, scores[0]), "")
        worst = value_text(scores[0].value, scores[0])
        yield Headline("At the worst", worst, words.shortened(model.sites[0].name))
        if new := model.new_site:
            value, low, high = (value_text(v, scores[0]) for v in (new.value, new.low, new.high))
            yield Headline("At a new site", value, f"{low} to {high} at {RANGE_LEVEL:.0%} of them")


def _table(model: ModelSummary) -> Table:
    title = METRICS[model.metric].title
    caption = (
        "Worst first; ± is one standard error. The last column is the score of a model that saw "
        "none of the site's rows."
    )
    rows = [[s.name, f"{s.n_rows:,}", *sites_verdict.score_texts(s)] for s in model.sites]
    return Table("The sites", caption, ["site", "rows", title, "without its labels"], rows)


def _worst_sites(model: ModelSummary) -> Chart:
    shown = [(s.name, s.estimate, s.as_new_site) for s in model.sites if s.estimate]
    names, own, as_new = zip(*shown[: style.MOST_ROWS], strict=True)

    def draw(ax: Axes) -> None:
        rows, (values, errors) = range(len(own)), np.transpose([(e.value, e.error) for e in own])
        ax.hlines(rows, values - errors, values + errors, style.BLUE, linewidth=2)
        ax.scatter(values, rows, 35, style.BLUE, label="its own model")
        if any(as_new):
            unlabelled = [e.value if e else np.nan for e in as_new]
            ax.scatter(unlabelled, rows, 25, style.ORANGE, label="without its labels")
        ax.set(xlabel=METRICS[model.metric].title)
        style.label_rows(
            ax, list(map(words.shortened, names)), [value_text(e.value, e) for e in own]
        )
        style.legend(ax)

    caption = "The worst sites come first. Whiskers reach one standard error."
    return Chart("How good is it at each site?", caption, draw)
