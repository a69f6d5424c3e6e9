"""The columns that set a source apart from its reference, most important first."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.explain.bins import Binned, numbered, thinned
from lsss_dask.explain.comparison import Comparison
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.screening import MOST_COLUMNS, affordable, outcomes, telling_columns
from lsss_dask.explain.terms import Terms

_MOST_ROWS, _ROWS_OF_ALL_SOURCES, _FEWEST_ROWS = 5000, 60_000, 200


def differences(
    reference: Rows,
    source: Rows,
    terms: Terms,
    *,
    names: tuple[str, str] = ("the target", "the source"),
    importances: Floats | None = None,
    n_sources: int = 1,
) -> tuple[Difference, ...]:
    """How a uniform sample of a source differs from one of its reference.

    `importances` are a model's, one for each column. `n_sources` is the number of such
    comparisons in the job, over all of which false alarms are held down.
    """
    rows, (first, second) = _binned([reference, source], [_most_rows(n_sources)] * 2, terms)
    return Comparison((rows[first], rows[second]), terms, names, importances, n_sources).found()


def differences_of_each(
    reference: Rows | None,
    sources: Sequence[Rows],
    terms: Terms,
    *,
    names: Sequence[str] | None = None,
    importances: Floats | None = None,
) -> list[tuple[Difference, ...]]:
    """The `differences` of each source from the target, or with None from the other sources."""
    most = _most_rows(len(sources))
    most_compared = min(3 * most, _MOST_ROWS)
    samples = [*sources] if reference is None else [*sources, reference]
    limits = [*[most] * len(sources), most_compared][: len(samples)]
    rows, spans = _binned(samples, limits, terms)
    target = None if reference is None else rows[spans[-1]]
    pool = thinned(len(rows), 2 * most_compared)
    comparisons = []
    for span, name in zip(spans, names or ["the source"] * len(sources), strict=False):
        against = target
        if against is None:
            others = pool[(pool < span.start) | (pool >= span.stop)]
            against = rows[others[thinned(len(others), most_compared)]]
        both = ("the other sources" if target is None else "the target", name)
        comparisons.append(
            Comparison(
                (against, rows[span]), terms, both, importances, len(sources), target is None
            )
        )
    # A column in which most of several sources differ describes the sites, as a latitude does.
    varying = np.sum([each.differing[0] for each in comparisons], axis=0) > max(len(sources) / 3, 3)
    found = [each.found(varying) for each in comparisons]
    return _without_mirrors(found) if target is None else found


def _without_mirrors(found: list[tuple[Difference, ...]]) -> list[tuple[Difference, ...]]:
    """One source's fault makes every other source differ from the rest in that column."""
    faulty = {each.column for own in found for each in own if each.is_fault}
    return [tuple(d for d in own if d.is_fault or d.column not in faulty) for own in found]


def _most_rows(n_sources: int) -> int:
    return int(np.clip(_ROWS_OF_ALL_SOURCES // (2 * n_sources), _FEWEST_ROWS, _MOST_ROWS))


def _binned(
    samples: Sequence[Rows], limits: Sequence[int], terms: Terms
) -> tuple[Binned, list[slice]]:
    """All rows in the same bins, and where each sample is among them."""
    labelled = all(sample.y is not None for sample in samples)
    by_subject = any("subject" in sample.extra for sample in samples)
    parts, n_subjects = [], 0
    for sample, most in zip(samples, limits, strict=True):
        part = replace(sample, frame=None)[affordable(sample.X, most, 1 / len(samples))]
        extra = {"subject": n_subjects + _subjects(part)} if by_subject else {}
        parts.append(Rows(part.X, part.y if labelled else None, extra))
        n_subjects += len(part)
    rows, sizes = Rows.stack(parts), [len(part) for part in parts]
    ends = np.cumsum(sizes).tolist()
    spans = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
    return Binned.of(rows, _worth_a_look(rows, sizes, terms), terms), spans


def _subjects(rows: Rows) -> Ints:
    return numbered(rows.extra["subject"]) if "subject" in rows.extra else np.arange(len(rows))


def _worth_a_look(rows: Rows, sizes: Sequence[int], terms: Terms) -> Ints:
    if rows.X.shape[1] <= MOST_COLUMNS:
        return np.arange(rows.X.shape[1])
    # Many sources take turns in a few groups, in which a fault of one still shows.
    groups = np.repeat(np.arange(len(sizes))[::-1] % 32, sizes)
    member = (groups[:, None] == np.unique(groups)).astype(np.float64)
    contrasts = [member]
    if rows.y is not None:
        Y = outcomes(rows.y, terms.classes is None)
        Y -= Y.mean(0)
        contrasts += [Y, (member - member.mean(0)) * Y[:, :1]]
    return telling_columns(rows.X, contrasts)
