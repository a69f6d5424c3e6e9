"""Why each source differs and where its rows went, from the sample that scoring collected."""

from dataclasses import replace

import numpy as np

from lsss_dask.conformal.cut import Cut
from lsss_dask.conformal.summary import Bins
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sampler
from lsss_dask.explain.differences import differences_of_each
from lsss_dask.explain.findings import Rule
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.rules import rules
from lsss_dask.explain.terms import Terms
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.selection.decision import Decision
from lsss_dask.selection.report.reported import shown_names
from lsss_dask.selection.scoring import MERIT_BINS, Scored
from lsss_dask.selection.summary import SelectRecord, SourceSummary

_ROWS_OF_A_SOURCE, _FEWEST_ROWS_OF_A_SOURCE, _MOST_SOURCES_IN_FULL = 5_000, 300, 4
_MOST_BYTES = 1 << 24
_STRIPES = 16
_MOST_DESCRIBED = 20  # sources whose dropped rows get rules: those that drop the most


def sampler(given: TransferInputs, seed: int) -> Sampler:
    n_sources = _MOST_SOURCES_IN_FULL if given.grouped else len(given.sources)
    room = max(
        _MOST_BYTES // max(data.row_bytes for data in given.sources), _FEWEST_ROWS_OF_A_SOURCE
    )
    size = min(_ROWS_OF_A_SOURCE * min(n_sources, _MOST_SOURCES_IN_FULL), room)
    plain = Sampler(
        seed=seed, purpose="explanations", floor=_FEWEST_ROWS_OF_A_SOURCE, budget=room,
        least_floor=30, known_cells=len(given.sources), stripes=_STRIPES,
    )  # fmt: skip
    return replace(plain, share=size / sum(map(plain.rows_seen, given.sources)))


def explained(
    record: SelectRecord, decided: Decision, scored: Scored, target: Rows, terms: Terms
) -> SelectRecord:
    sample, cutting = scored.sample, decided.cutting
    assert sample is not None
    source_of = sample.rows.extra["source"]
    by_source = [sample.rows[source_of == sample.sources.index(source)] for source in cutting.cuts]
    names = shown_names(record.sources, range(len(record.sources)), record.grouped)
    found = differences_of_each(target, by_source, terms, names=names)
    used = [source for source in record.sources if source.n_selected]
    used.sort(key=lambda source: (source.n_selected - source.n_source, -source.n_source))
    sources = []
    for summary, cut, rows, own in zip(
        record.sources, cutting.cuts.values(), by_source, found, strict=True
    ):
        where: tuple[Rule, ...] = ()
        if summary in used[:_MOST_DESCRIBED]:
            where = _where_dropped(summary, rows, cut, cutting.bins, terms, len(names))
        sources.append(replace(summary, differences=own, dropped=where))
    return replace(record, sources=tuple(sources), leaks=leaks([target, sample.rows], terms))


def _where_dropped(
    source: SourceSummary, rows: Rows, cut: Cut, bins: Bins, terms: Terms, n_sources: int
) -> tuple[Rule, ...]:
    """By their own score or merit. A quota drops rows that are no different from those it keeps."""
    if not len(rows):
        return ()
    by_merit = "merit" in rows.extra
    values = rows.extra["merit"] / MERIT_BINS.steps if by_merit else rows.extra["score"]
    weights = Cut(cut.weights).weigh(values, rows.extra["code"].astype(np.int16), bins)
    # Weighing by merit seldom drops a row altogether.
    dropped = weights <= (weights.mean() / 2 if by_merit else 0)
    fate = "given little or no weight" if weights[dropped].any() else "dropped"
    scale = source.n_source / len(rows)
    return rules(rows, dropped, terms, scale=scale, fate=fate, n_sources=n_sources)
