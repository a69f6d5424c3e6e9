"""Scores, gains and p-values as text."""

import math

from lsss_dask.report import phrases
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


def likeness_text(effect_size: float) -> str:
    """Format how well labels fit a model of the target: 100% if as well as its own, 0% at worst."""
    return f"{min(2 * (1 - effect_size), 1):.0%}"
