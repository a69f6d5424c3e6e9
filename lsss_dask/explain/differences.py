"""The columns that set each source apart from its reference, most important first."""

from collections.abc import Sequence

import numpy as np

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import TOPIC
from lsss_dask.explain.bins import Binned
from lsss_dask.explain.comparison import Comparison
from lsss_dask.explain.findings import Difference
from lsss_dask.explain.screening import (
    MOST_ROWS,
    affordable_rows,
    outcomes,
    screened_columns,
    subsample,
)
from lsss_dask.explain.terms import Terms

_ROWS_OF_ALL_SOURCES, _FEWEST_ROWS = 30_000, 200
_N_BINS, _SCREENING_GROUPS = 20, 32


def differences_of_each(
    target: Rows | None,
    sources: Sequence[Rows],
    terms: Terms,
    *,
    names: Sequence[str] | None = None,
) -> list[tuple[Difference, ...]]:
    """How a uniform sample of each source differs from the target, or with None from the others."""
    most = int(np.clip(_ROWS_OF_ALL_SOURCES // len(sources), _FEWEST_ROWS, MOST_ROWS))
    most_compared = min(3 * most, MOST_ROWS)
    samples = [(source, most) for source in sources]
    rows, spans = _binned(samples if target is None else [*samples, (target, most_compared)], terms)
    pool, last = subsample(len(rows), 2 * most_compared), rows[spans[-1]]
    comparisons = []
    for span, name in zip(spans, names or ["the source"] * len(sources), strict=False):
        if target is None:
            others = pool[(pool < span.start) | (pool >= span.stop)]
            called, reference = (
                "the other sources",
                rows[others[subsample(len(others), most_compared)]],
            )
        else:
            called, reference = "the target", last
        sides = reference, rows[span]
        comparisons.append(Comparison(sides, terms, (called, name), len(sources), target is None))
    # A column in which many of the sources differ describes the sites, as a latitude does.
    n_differing = np.count_nonzero([each.sizes for each in comparisons], axis=0)
    found = [each.differences(n_differing > max(len(sources) / 3, 3)) for each in comparisons]
    if target is not None:
        return found
    # One source's fault makes every other source differ from the rest in that column.
    faulty = {each.column for own in found for each in own if each.is_fault}
    return [tuple(d for d in own if d.is_fault or d.column not in faulty) for own in found]


def _binned(samples: Sequence[tuple[Rows, int]], terms: Terms) -> tuple[Binned, list[slice]]:
    """Bin at most so many rows of each sample together, and return each sample's slice too."""
    by_subject = any("subject" in sample.extra for sample, _ in samples)
    parts, spans = [], [slice(0, 0)]
    for sample, most in samples:
        some, start = affordable_rows(sample.X, most, 1 / len(samples)), spans[-1].stop
        subjects = sample.extra.get("subject", np.arange(len(sample)))[some]
        subjects = start + np.unique(subjects, return_inverse=True)[1] if by_subject else None
        parts.append(Rows(sample.X, sample.y)[some].assign(subject=subjects))
        spans.append(slice(start, start + len(some)))
    rows = Rows.stack(parts)
    # Many sources take turns in a few groups, in which a fault of one still shows.
    groups = np.repeat(np.arange(len(parts))[::-1] % _SCREENING_GROUPS, list(map(len, parts)))
    member = groups[:, None] == np.unique(groups)
    contrasts = [member]
    if rows.y is not None:
        Y = outcomes(rows.y, terms.classes is None)
        contrasts += [Y, (member - member.mean(0)) * Y[:, :1]]
    columns = [each for each in screened_columns(rows.X, contrasts) if _is_compared(each, terms)]
    return Binned.of(rows, np.array(columns, np.intp), terms, _N_BINS), spans[1:]


def _is_compared(feature: int, terms: Terms) -> bool:
    """Whether it is readable, or else a topic of a column that is no category as well."""
    is_category = terms.name(feature) in (terms.schema.feature_names or ())
    return terms.is_readable(feature) or (terms.part(feature).startswith(TOPIC) and not is_category)
