"""Why each source differs and where its rows went, from the job's sample of the sources."""

from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Bools, Floats, Label
from lsss_dask.conformal.cut import Cut
from lsss_dask.data.rows import Rows
from lsss_dask.data.sources import places_in
from lsss_dask.explain.differences import differences_of_each
from lsss_dask.explain.findings import Rule
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.rules import rules
from lsss_dask.explain.terms import Terms
from lsss_dask.learning.sample import SourceSample
from lsss_dask.selection.cutting import Cutting
from lsss_dask.selection.decision import Decision
from lsss_dask.selection.report.reported import shown_names
from lsss_dask.selection.scoring import RATIO_BINS, Scoring
from lsss_dask.selection.summary import SelectRecord

_MOST_DESCRIBED = 20  # sources whose dropped rows get rules: those that drop the most


def explained(
    record: SelectRecord,
    decided: Decision,
    scoring: Scoring,
    sample: SourceSample,
    target: Rows,
    terms: Terms,
) -> SelectRecord:
    """Return the record with each source's differences and dropped rows, and the leaks."""
    cuts, n_sources = decided.cutting.cuts, len(record.sources)
    by_source = sample.to_explain(places_in(sample.sources, [*cuts]).tolist())
    names = shown_names(record.sources, range(n_sources), record.grouped)
    found = differences_of_each(target, by_source, terms, names=names)
    used = [source for source in record.sources if source.n_selected]
    used.sort(key=lambda source: (source.n_selected - source.n_source, -source.n_source))
    sources = []
    for summary, source, rows, own in zip(record.sources, cuts, by_source, found, strict=True):
        where: tuple[Rule, ...] = ()
        if len(rows) and summary in used[:_MOST_DESCRIBED]:
            dropped, fate = _dropped(scoring, decided.cutting, source, rows)
            scale = summary.n_source / len(rows)
            where = rules(rows, dropped, terms, scale=scale, fate=fate, n_sources=n_sources)
        sources.append(replace(summary, differences=own, dropped=where))
    leaking = leaks([target, Rows.stack(by_source)], terms)
    return replace(record, sources=tuple(sources), leaks=leaking)


def _dropped(scoring: Scoring, cutting: Cutting, source: Label, rows: Rows) -> tuple[Bools, str]:
    """Mark the rows that their own score or ratio drops, and say what becomes of them.

    A quota drops rows that are no different from those it keeps.
    """
    values: Floats
    if scoring.ratios:
        values = (
            scoring.ratio_steps(rows, [source], np.zeros(len(rows), np.intp)) / RATIO_BINS.steps
        )
    else:
        values = scoring.scorer.score(rows)[0]
    codes = rows.extra["stratum"].astype(np.int16)
    weights = Cut(cutting.cuts[source].weights).weigh(values, codes, cutting.bins)
    # Weighing by ratio seldom drops a row altogether.
    dropped = weights <= (weights.mean() / 2 if scoring.ratios else 0)
    return dropped, "given little or no weight" if weights[dropped].any() else "dropped"
