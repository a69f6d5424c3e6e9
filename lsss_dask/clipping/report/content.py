"""What a report says about a clipping."""

from collections.abc import Iterator, Sequence

import numpy as np

from lsss_dask.clipping.report import charts, faults, table
from lsss_dask.clipping.summary import ClipSummary, Fault
from lsss_dask.report import differences, phrases, words
from lsss_dask.report.content import Chart, Content, Headline, Section, Table
from lsss_dask.report.verdict import Verdict
from lsss_dask.tasks.metrics import METRICS

_MOST_CHARTED = 12  # of the smaller faults


def of(result: ClipSummary, said: Verdict) -> Content:
    """Return the report's content. `result` must have been through `verdict.renamed`."""
    order = table.most_unusual_first(result)
    by_source = dict(zip(result.names, result.differences, strict=False))
    largest, smaller = result.faults[: faults.IN_VERDICT], result.faults[faults.IN_VERDICT :]
    pictures = [
        *_label_charts(result, largest),
        *differences.main_charts(by_source, "other sources"),
        charts.overview(result),
    ]
    audits = [" ".join(faults.sentences(result, fault)) for fault in smaller]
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
        sections=[Section("Smaller faults", _label_charts(result, smaller), audits)],
        settings=f"Settings: {words.settings_text(result.settings)}.",
    )


def _label_charts(result: ClipSummary, some: Sequence[Fault]) -> list[Chart]:
    return [charts.labels(result, f.source, f.labels) for f in some[:_MOST_CHARTED] if f.labels]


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
