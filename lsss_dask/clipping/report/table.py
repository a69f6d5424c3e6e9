"""A clipping's table of sources, for the terminal and the report."""

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.clipping.summary import ClipSummary
from lsss_dask.report import words

CAPTION = (
    "Most unusual first. Divergence is a source's mean from the others, and 0 if they are alike."
)

_FAULTS = {"source": "all faulty", "region": "faulty region", "cluster": "faulty cluster"}
_STAYING = {"kept": "suspect", "disputed": "disputed"}


def most_unusual_first(result: ClipSummary) -> Ints:
    """Return the sources with a fault, and then the others, each by falling divergence."""
    sound = ~np.isin(result.names, [fault.source for fault in result.faults])
    return np.lexsort((-_from_the_others(result.pairs_before), sound))


def of(result: ClipSummary) -> tuple[list[str], list[list[str]]]:
    """A header, and a row of text for each source."""
    marks = dict.fromkeys(result.capped, " (at the limit)")
    marks |= dict.fromkeys(result.protected, " (protected)")
    found = {
        fault.source: _FAULTS[fault.kind] if fault.outcome == "removed" else _STAYING[fault.outcome]
        for fault in result.faults
    }
    columns = {
        "source": [name + marks.get(name, "") for name in result.names],
        "rows": [f"{n:,}" for n in result.source_rows],
        "removed": [f"{n:,}" for n in result.source_removed],
        "share": list(map(words.share, result.source_removed, result.source_rows)),
        "labels": [found.get(name, "") for name in result.names],
        "divergence": _divergences(result.pairs_before),
        "after": _divergences(result.pairs_after),
        "differs most in": [
            "".join(f"{words.shortened(d.column, 24)} ({words.KINDS[d.kind]})" for d in own[:1])
            for own in result.differences
        ],
    }
    of_removal = () if result.n_removed else ("removed", "share", "after")
    header = [name for name, cells in columns.items() if any(cells) and name not in of_removal]
    return header, [[columns[name][row] for name in header] for row in most_unusual_first(result)]


def _divergences(pairs: Floats) -> list[str]:
    return ["" if np.isnan(mean) else f"{mean:z.2f}" for mean in _from_the_others(pairs)]


def _from_the_others(pairs: Floats) -> Floats:
    """Each source's mean divergence from those that it can be compared with, or NaN."""
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(pairs, axis=1) / (np.isfinite(pairs).sum(axis=1) - 1)
    return means
