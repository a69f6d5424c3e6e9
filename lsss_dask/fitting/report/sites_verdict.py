"""A model of every site in plain words."""

from collections.abc import Iterator, Sequence

import numpy as np

from lsss_dask.fitting.report import verdict
from lsss_dask.fitting.site_scores import RANGE_LEVEL, SiteScore
from lsss_dask.fitting.summary import ModelSummary
from lsss_dask.report.estimates import value_text
from lsss_dask.report.verdict import Command, Verdict, shell_path
from lsss_dask.report.words import counted
from lsss_dask.tasks.metrics import METRICS
from lsss_dask.validation.estimates import rows_needed

_MOST_LISTED = 30


def of(model: ModelSummary, out: str | None, listing: bool = True) -> Verdict:
    """Return the verdict. Without `listing`, the sites are left to a table."""
    return Verdict(
        warnings=[*(leak.sentence for leak in model.leaks), *model.warnings],
        advice=_fitted(model),
        provisos=list(verdict.more_rows(model)),
        gain=[*_own_scores(model), _new_site(model)],
        why=[*(_listed(model) if listing else ()), *verdict.columns(model)],
        steps=list(_steps(model, out)),
        notes=model.notes,
    )


def _fitted(model: ModelSummary) -> str:
    label, n_rows = (
        f" of {model.label!r}" if model.label else "",
        sum(s.n_rows for s in model.sites),
    )
    sites = f"each of {len(model.sites):,} sites" if len(model.sites) > 1 else "the only site"
    rows = f"{model.n_sampled:,}" + f" of the {n_rows:,}" * (model.n_sampled < n_rows)
    return f"Fitted a model{label} for {sites} and one for a new site, from {rows} rows."


def _title(model: ModelSummary) -> str:
    metric = METRICS[model.metric]
    return metric.title + " (lower is better)" * (metric.sign < 0)


def _own_scores(model: ModelSummary) -> Iterator[str]:
    scores = [site.estimate for site in model.sites if site.estimate]
    if scores:
        median = value_text(float(np.median([each.value for each in scores])), scores[0])
        yield (
            f"On a site's own new rows, expect the {_title(model)} to be {median} at the median "
            f"site, and {value_text(scores[0].value, scores[0])} at the worst. Measured by "
            f"{model.validation} within each site."
        )
    if n_unmeasured := len(model.sites) - len(scores):
        yield (
            f"At {counted(n_unmeasured, 'site')} there are too few rows for a score: that takes "
            f"{rows_needed(bool(model.predictor.classes))} to test on."
        )


def _new_site(model: ModelSummary) -> str:
    if not (new := model.new_site):
        return "Fewer than two sites have a score, so nothing can be said of that of a new site."
    like = next(site.as_new_site for site in model.sites if site.as_new_site)
    value, low, high = (value_text(each, like) for each in (new.value, new.low, new.high))
    return (
        f"At a new site with no labels, expect about {value}, and at {RANGE_LEVEL:.0%} of such "
        f"sites from {low} to {high}. Measured on {counted(new.n_sites, 'site')}, each left out."
    )


def _listed(model: ModelSummary) -> Iterator[str]:
    yield f"Each site's {METRICS[model.metric].title}, worst first; ± is one standard error:"
    yield from map(_line, model.sites[:_MOST_LISTED])
    if rest := model.sites[_MOST_LISTED:]:
        yield f"  The report and --json (model.sites) have the other {len(rest):,}."


def _line(site: SiteScore) -> str:
    own, as_new = score_texts(site)
    as_new = as_new and f"; {as_new} without its labels"
    return f"  {site.name}: {own or 'no score'} ({counted(site.n_rows, 'row')}{as_new})"


def score_texts(site: SiteScore) -> Sequence[str]:
    """Return the site's own score with its error, and its score as a new site; or empty text."""
    own, as_new = site.estimate, site.as_new_site
    return (
        f"{value_text(own.value, own)} ± {value_text(own.error, own)}" if own else "",
        value_text(as_new.value, as_new) if as_new else "",
    )


def _steps(model: ModelSummary, out: str | None) -> Iterator[str]:
    assert model.predictor.sites
    column = model.predictor.sites.column
    yield f"Predict with this. {column!r} names each row's site; any other row is of a new site."
    yield verdict.predict_command(model, out)
    yield "When a site has labels, fit its own model from this one:"
    yield Command(
        f"lsss-dask fit --target LABELLED --source {shell_path(out)} --out ours.zarr"
        if out
        else "lsss_dask.fit(labelled_rows, model)"
    )
