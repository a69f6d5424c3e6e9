"""Why each source differs and where its rows went, from the sample that scoring collected."""

from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Bools
from lsss_dask.conformal.cut import Cut
from lsss_dask.conformal.summary import Bins
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sampler
from lsss_dask.explain.differences import differences_of_each
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.rules import rules
from lsss_dask.explain.terms import Terms
from lsss_dask.selection.decision import Decision
from lsss_dask.selection.inputs import SelectInputs
from lsss_dask.selection.report.reported import shown_names
from lsss_dask.selection.scoring import MERIT_BINS, Scored
from lsss_dask.selection.summary import SelectRecord

_ROWS_OF_A_SOURCE, _FEWEST_ROWS_OF_A_SOURCE, _MOST_SOURCES_IN_FULL = 5_000, 300, 4
_MOST_BYTES = 1 << 24
_STRIPES = 16
_MOST_DESCRIBED = 20  # sources whose dropped rows get rules: those that drop the most


def sampler(given: SelectInputs, seed: int) -> Sampler:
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
    described = sorted(record.sources, key=lambda s: s.n_selected - s.n_source)[:_MOST_DESCRIBED]
    sources = []
    for summary, cut, rows, own in zip(
        record.sources, cutting.cuts.values(), by_source, found, strict=True
    ):
        dropped, scale = _dropped(rows, cut, cutting.bins), summary.n_source / max(len(rows), 1)
        some = dropped.any() and not dropped.all() and summary in described
        where = rules(rows, dropped, terms, scale=scale, n_sources=len(names)) if some else ()
        sources.append(replace(summary, differences=own, dropped=where))
    return replace(record, sources=tuple(sources), leaks=leaks([target, sample.rows], terms))


def _dropped(rows: Rows, cut: Cut, bins: Bins) -> Bools:
    """By their own score or merit. A quota drops rows that are no different from those it keeps."""
    values = (
        rows.extra["merit"] / MERIT_BINS.steps if "merit" in rows.extra else rows.extra["score"]
    )
    return ~Cut(cut.weights).weigh(values, rows.extra["code"].astype(np.int16), bins).astype(bool)
