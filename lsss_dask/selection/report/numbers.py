"""A selection's figures as text, and its table of sources."""

from collections.abc import Sequence

from lsss_dask.report.estimates import gain_text, likeness_text, p_text
from lsss_dask.report.words import KINDS, shortened
from lsss_dask.selection.summary import SourceSummary


def weight_text(weight: float) -> str:
    return f"{weight:.2g}" if weight < 10 else f"{weight:,.0f}"


def ranking_table(ranking: Sequence[SourceSummary]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row of text for each source."""
    columns = {
        "source": [source.name for source in ranking],
        "rows": [f"{source.n_source:,}" for source in ranking],
        "kept": [f"{source.n_selected:,}" for source in ranking],
        "weight": [weight_text(sum(source.class_weights)) for source in ranking],
        "likeness": [likeness_text(source.effect_size) for source in ranking],
        "p-value": [p_text(source.log_p_value) for source in ranking],
        "gain by itself": [_own_gain(source) for source in ranking],
        "differs most in": [_main_difference(source) for source in ranking],
    }
    header = [name for name, cells in columns.items() if any(cells)]
    return header, [[columns[name][row] for name in header] for row in range(len(ranking))]


def _own_gain(source: SourceSummary) -> str:
    """Return the source's gain by itself, which only results stored by 0.1.0 have."""
    auto = source.auto
    if auto and auto.estimates and auto.together and auto.share is None:
        return gain_text(auto.estimates.chosen)
    return ""


def _main_difference(source: SourceSummary) -> str:
    return "".join(f"{shortened(d.column, 24)} ({KINDS[d.kind]})" for d in source.differences[:1])
