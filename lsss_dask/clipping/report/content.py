"""What a report says about a clipping."""

from collections.abc import Iterator

import numpy as np

from lsss_dask.clipping.report import charts, faults, table
from lsss_dask.clipping.summary import ClipSummary
from lsss_dask.report import differences, phrases, words
from lsss_dask.report.content import Content, Headline, Section, Table
from lsss_dask.report.verdict import Verdict
from lsss_dask.tasks.metrics import METRICS

_MOST_CHARTED = 12  # faults


def of(result: ClipSummary, said: Verdict) -> Content:
    """`result` is `renamed`."""
    order = table.most_unusual_first(result)
    by_source = dict(zip(result.names, result.differences, strict=False))
    pictures = [*differences.main_charts(by_source, "other sources"), charts.overview(result)]
    sections = [
        Section(
            f"The labels of {words.shortened(fault.source, 40)}",
            [charts.labels(result, fault.source, fault.labels)] if fault.labels else [],
            list(faults.sentences(result, fault)),
        )
        for fault in result.faults
    ]
    details = charts.pairs(result, order)
    if result.n_removed:
        pictures.append(charts.removed_by_source(result))
        details.insert(0, charts.curve(result))
        if result.classes:
            details.append(charts.removed_by_class(result))
    return Content(
        kind="Clipping",
        title=f"What {len(result.names):,} sources have in common",
        verdict=said,
        headlines=list(_headlines(result)),
        charts=pictures,
        table=Table("Sources", table.CAPTION, *table.of(result)),
        details=details,
        sections=[
            each._replace(charts=each.charts[: n < _MOST_CHARTED])
            for n, each in enumerate(sections)
        ],
        settings=f"Settings: {words.settings_text(result.settings)}.",
    )


def _headlines(result: ClipSummary) -> Iterator[Headline]:
    share = words.share(result.n_removed, result.n_rows)
    yield Headline("Rows removed", f"{result.n_removed:,}", f"{share} of {result.n_rows:,}")
    if faulty := [fault.source for fault in result.faults if fault.outcome == "removed"]:
        sources = f"{len(faulty):,} of {len(result.names):,}"
        yield Headline("Faulty sources", sources, f"above all {words.shortened(faulty[0], 24)}")
    if result.n_removed and result.metric:
        for each in result.gains:
            gain, _, error = faults.gain_text(each, result.metric).partition(" ")
            title = f"Gain in {METRICS[result.metric].title} for {faults.MODELS[each.model]}"
            yield Headline(title, gain, f"{error}: {phrases.certainty(each.gain, each.error)}")
    elif result.n_removed:
        clipped = f"{np.count_nonzero(result.source_removed):,} of {len(result.names):,}"
        yield Headline("Sources clipped", clipped, f"{len(result.capped):,} reached the limit")
    if found := phrases.alike(result.differences):
        columns, first = {same[0].column for same in found}, words.shortened(found[0][0].column, 24)
        yield Headline("Columns that differ", f"{len(columns):,}", f"above all {first}")
