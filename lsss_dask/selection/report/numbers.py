"""A selection's figures as text, and its table of sources."""

import math
from collections.abc import Sequence

from lsss_dask.report import phrases
from lsss_dask.report.words import KINDS, shortened
from lsss_dask.selection.summary import SourceSummary
from lsss_dask.tasks.metrics import METRICS
from lsss_dask.validation.estimates import Estimate


def p_text(log_p: float) -> str:
    """A p-value in a few characters, even one too small for a float."""
    if log_p > math.log(1e-3):
        return f"{math.exp(log_p):.3f}"
    exponent = math.floor(log_p / math.log(10))
    mantissa, carry = f"{10 ** (log_p / math.log(10) - exponent):.1e}".split("e")
    return f"{mantissa}e{exponent + int(carry)}"


def metric_title(estimate: Estimate) -> str:
    return METRICS[estimate.metric].title


def value_text(value: float, like: Estimate, sign: str = "") -> str:
    return phrases.value_text(value, like.metric, like.value, sign)


def gain_text(estimate: Estimate) -> str:
    gain, error = (
        value_text(estimate.gain, estimate, "+"),
        value_text(estimate.gain_error, estimate),
    )
    return f"{gain} ± {error}"


def weight_text(weight: float) -> str:
    return f"{weight:.2g}" if weight < 10 else f"{weight:,.0f}"


def likeness(source: SourceSummary) -> str:
    """100% if its labels fit a model of the target as well as the target's own, and 0% at worst."""
    return f"{min(2 * (1 - source.effect_size), 1):.0%}"


def ranking_table(ranking: Sequence[SourceSummary]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row of text for each source."""
    columns = {
        "source": [source.name for source in ranking],
        "rows": [f"{source.n_source:,}" for source in ranking],
        "kept": [f"{source.n_selected:,}" for source in ranking],
        "weight": [weight_text(sum(source.class_weights)) for source in ranking],
        "likeness": [likeness(source) for source in ranking],
        "p-value": [p_text(source.log_p_value) for source in ranking],
        "gain by itself": [_own_gain(source) for source in ranking],
        "differs most in": [_main_difference(source) for source in ranking],
    }
    header = [name for name, cells in columns.items() if any(cells)]
    return header, [[columns[name][row] for name in header] for row in range(len(ranking))]


def _own_gain(source: SourceSummary) -> str:
    """Only 0.1.0 validated each source by itself too."""
    auto = source.auto
    if auto and auto.estimates and auto.together and auto.share is None:
        return gain_text(auto.estimates.chosen)
    return ""


def _main_difference(source: SourceSummary) -> str:
    return "".join(f"{shortened(d.column, 24)} ({KINDS[d.kind]})" for d in source.differences[:1])
