"""What a report says about a clipping."""

from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.clipping.report import charts as charts
from lsss_dask.clipping.summary import ClipSummary
from lsss_dask.report import words
from lsss_dask.report.content import Content, Headline, Table


def of(result: ClipSummary) -> Content:
    result = _renamed(result)
    order = np.argsort(-_from_the_others(result.pairs_before), kind="stable")
    pictures = charts.pairs(result, order)
    if result.n_removed:
        pictures = [charts.curve(result), *pictures, charts.removed_by_source(result)]
        if result.classes:
            pictures.append(charts.removed_by_class(result))
    return Content(
        kind="Clipping",
        title=f"What {len(result.names):,} sources have in common",
        verdict=result.verdict.split("\n"),
        headlines=_headlines(result),
        charts=[charts.overview(result), *pictures],
        table=_sources(result, order),
        settings=f"Settings: {words.settings_text(result.settings)}.",
    )


def _renamed(result: ClipSummary) -> ClipSummary:
    short = dict(zip(result.names, words.without_folder(result.names), strict=True))
    names, capped, protected = (
        tuple(short[name] for name in each)
        for each in (result.names, result.capped, result.protected)
    )
    return replace(result, names=names, capped=capped, protected=protected)


def _headlines(result: ClipSummary) -> list[Headline]:
    share = words.share(result.n_removed, result.n_rows)
    before = f"{result.divergence_before:z,.2f} before clipping"
    clipped = f"{np.count_nonzero(result.source_removed):,} of {len(result.names):,}"
    return [
        Headline("Rows removed", f"{result.n_removed:,}", f"{share} of {result.n_rows:,}"),
        Headline("Global divergence", f"{result.divergence_after:z,.2f}", before),
        Headline("Sources clipped", clipped, f"{len(result.capped):,} reached the limit"),
    ]


def _from_the_others(pairs: Floats) -> Floats:
    """Each source's mean divergence from those that it can be compared with, or NaN."""
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(pairs, axis=1) / (np.isfinite(pairs).sum(axis=1) - 1)
    return means


def _sources(result: ClipSummary, order: Ints) -> Table:
    means = np.transpose([_from_the_others(m) for m in (result.pairs_before, result.pairs_after)])
    marks = dict.fromkeys(result.capped, " (at the limit)")
    marks |= dict.fromkeys(result.protected, " (protected)")
    rows = [
        [
            name + marks.get(name, ""),
            f"{n_rows:,}",
            f"{n_removed:,}",
            words.share(n_removed, n_rows),
            *("" if np.isnan(mean) else f"{mean:z.2f}" for mean in pair),
        ]
        for name, n_rows, n_removed, pair in zip(
            result.names, result.source_rows, result.source_removed, means, strict=True
        )
    ]
    caption = "Most unusual first. Before and after are a source's mean divergence from the others."
    header = ["source", "rows", "removed", "share", "before", "after"]
    return Table("Sources", caption, header, [rows[source] for source in order])
