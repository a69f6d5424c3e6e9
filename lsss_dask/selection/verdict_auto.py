"""What `auto` chose and why, in plain words."""

from collections.abc import Iterator, Sequence

from lsss_dask.selection.outcome import Estimate, Estimates
from lsss_dask.selection.summary import SourceSummary

_TOO_SMALL = "Nothing could be validated: that takes two classes with two target rows each."


def choice(summary: SourceSummary) -> Iterator[str]:
    if summary.auto:
        if summary.n_selected:
            adjusted = ", before the row budget and balancing" if _adjusted(summary) else ""
            yield f"It chose {summary.auto.choice}{adjusted}."
        yield _comparison(summary.auto.estimator, summary.auto.estimates)


def joint_choice(ranking: Sequence[SourceSummary]) -> Iterator[str]:
    if outcome := ranking[0].auto:
        yield _comparison(outcome.estimator, outcome.together or outcome.estimates)


def disagreement(summary: SourceSummary) -> Iterator[str]:
    """Why rows were kept from a source that fails the set test, or none from one that passes."""
    if not (summary.auto and summary.auto.estimates):
        return
    if summary.relevant == (summary.n_selected > 0):
        return
    chosen = summary.auto.estimates.chosen
    if summary.relevant and chosen.gain:
        yield "It passes the test, but was left out when the sources were weighed together."
    elif summary.relevant:
        yield "Rows can look like the target's and add nothing: in validation, these did not help."
    elif chosen.gain > chosen.gain_error:
        yield "A source can differ from the target and still help, and in validation this one did."
    elif summary.auto.alike:
        yield "The difference is slight, and a model of the source does as well on the target."
    else:
        yield (
            "The test judges the source as a whole, at full weight. Chosen and weighted like "
            "this, such a source usually helps a little; here the gain is within the noise."
        )


def gain_text(estimate: Estimate) -> str:
    if not (estimate.gain or estimate.gain_error):
        return "none"
    return f"{estimate.gain:+.3f} ± {estimate.gain_error:.3f}"


def _adjusted(summary: SourceSummary) -> bool:
    return bool(summary.settings.max_rows or summary.settings.balance)


def _comparison(estimator: str, estimates: Estimates | None) -> str:
    if estimates is None:
        return _TOO_SMALL
    alone, pooled, chosen = (
        f"{each.value:.3f} ± {each.error:.3f}"
        for each in (estimates.alone, estimates.pooled, estimates.chosen)
    )
    text = f"Cross-validated AUC of {estimator}: {alone} on the target alone, {pooled} pooling all"
    if estimates.chosen == estimates.alone:
        return f"{text} rows."
    return f"{text} rows, {chosen} with this choice (gain: {gain_text(estimates.chosen)})."
