"""What `auto` reports about its choice. This is stored with the result."""

from collections.abc import Sequence
from dataclasses import dataclass

ROW_SETS = {
    "typical": "the rows that score no higher than the median target row of their class",
    "half": "the most rows of each class whose mean score is about the target's",
    "all": "rows of every score",
}


@dataclass(frozen=True)
class Estimate:
    """Cross-validated AUC on the target. Errors are standard errors."""

    auc: float
    error: float
    gain: float  # over the target alone
    gain_error: float  # smaller than `error` suggests, since both are measured on the same rows


@dataclass(frozen=True)
class Estimates:
    alone: Estimate
    pooled: Estimate  # with every source row at weight 1
    chosen: Estimate  # less what picking the best of several adds by luck


@dataclass(frozen=True)
class AutoOutcome:
    choice: str  # in words
    rows: str  # "none", or a key of `ROW_SETS`
    estimator: str
    alike: bool  # whether validation found the source indistinguishable from the target
    estimates: Estimates | None  # with this source only; None if the target is too small
    together: Estimates | None  # with all the sources, if there are several


def describe(rows: str, row_weights: Sequence[float], weighted: bool) -> str:
    """`row_weights` has one for each class that is kept."""
    if not row_weights:
        return "no row"
    least, most = f"{min(row_weights):.2g}", f"{max(row_weights):.2g}"
    if not weighted and min(row_weights) < 1:
        return f"an even sample of {ROW_SETS[rows]}, since the estimator takes no weights"
    if least == most:
        return f"{ROW_SETS[rows]}, each with weight {most}"
    return f"{ROW_SETS[rows]}, with weights from {least} to {most} by class"
