"""The audit of each faulty source: which rows, what their labels say, and what removal gains."""

from collections.abc import Iterator

import numpy as np

from lsss_dask.clipping.summary import REVERSED, UNRELATED, ClipSummary, Fault, Gain, Labels
from lsss_dask.explain.terms import number, percent, rounded
from lsss_dask.names import listing
from lsss_dask.report import phrases
from lsss_dask.report.verdict import shareable
from lsss_dask.report.words import counted
from lsss_dask.tasks.metrics import METRICS

MODELS = {"linear": "a linear model", "boosting": "boosted trees"}
IN_VERDICT = 4  # faults

_SAME = 0.05  # shares that differ by less say nothing


def in_verdict(result: ClipSummary) -> Iterator[str]:
    """Yield a paragraph for each of the largest faults, and the other sources' names."""
    for fault in result.faults[:IN_VERDICT]:
        yield " ".join(sentences(result, fault))
    if rest := [fault.source for fault in result.faults[IN_VERDICT:]]:
        yield f"Smaller faults are in {listing(rest)}; the report describes each."


def sentences(result: ClipSummary, fault: Fault) -> Iterator[str]:
    yield _rows(result, fault)
    if fault.labels:
        yield from _labels(result, fault.labels, _the_others(result, fault))
    if fault.outcome == "kept":
        is_protected = fault.source in result.protected
        why = "it is protected" if is_protected else "their removal did not pass the test"
        yield f"They are kept, as {why}."
    elif fault.gain and result.metric:
        title, model = METRICS[result.metric].title, MODELS[fault.gain.model]
        size = gain_text(fault.gain, result.metric)
        certainty = phrases.certainty(fault.gain.gain, fault.gain.error)
        yield f"For {model}, their removal gains {size} in {title}: {certainty}."


def own_classes(result: ClipSummary) -> Iterator[str]:
    """Point out a common class that only a faulty source has, as if it wrote 1, 2 for 0, 1."""
    counts = result.class_rows
    for fault in result.faults if result.task == "classification" and len(counts) > 2 else ():
        own = counts[result.names.index(fault.source)]
        for place in np.flatnonzero((own == counts.sum(axis=0)) & (own > _SAME * own.sum())):
            yield (
                f"Only {fault.source} has the label {_class_name(result, int(place))}, so those "
                "rows could not be judged and are kept: check how it codes its labels."
            )


def gain_text(gain: Gain, metric: str) -> str:
    size, error = (
        phrases.value_text(value, metric, gain.before, sign)
        for value, sign in ((gain.gain, "+"), (gain.error, ""))
    )
    return f"{size} ± {error}"


def measure(result: ClipSummary, labels: Labels) -> str:
    """Return what `labels` are means of, for an axis."""
    if labels.of_class is None:
        return f"mean {result.label or 'label'}"
    return f"share of {_class_name(result, labels.of_class)}"


def _rows(result: ClipSummary, fault: Fault) -> str:
    n_rows = result.source_rows[result.names.index(fault.source)]
    rows = f"about {counted(round(rounded(fault.n_rows, 2)), 'row')}"
    rows += f" ({percent(min(fault.n_rows / n_rows, 1))} of its rows)"
    if fault.kind == "source":
        rows = "throughout"
    else:
        rows = f"in a cluster of {rows}" if fault.kind == "cluster" else f"in {rows}"
    where = f", mostly where {', or where '.join(fault.conditions)}" if fault.conditions else ""
    verb = "disagrees with" if fault.outcome == "disputed" else "contradicts"
    source = fault.source[:1].upper() + fault.source[1:] if _is_ours(fault.source) else fault.source
    return f"{source} {verb} {_the_others(result, fault)} {rows}{where}."


def _is_ours(name: str) -> bool:
    """Say whether we made the name up, so that it may take a capital."""
    return name.startswith(("source ", "small source "))


def _the_others(result: ClipSummary, fault: Fault) -> str:
    others = [name for name in result.names if name != fault.source]
    return others[0] if len(others) == 1 else "the other sources"


def _labels(result: ClipSummary, labels: Labels, others: str) -> Iterator[str]:
    if labels.of_class is None:
        observed, expected = (number(rounded(x)) for x in (labels.observed, labels.expected))
        said = f"{repr(result.label) if result.label else 'the label'} is typically {observed}"
    else:
        name, expected = _class_name(result, labels.of_class), percent(labels.expected)
        said = f"{percent(labels.observed)} are labelled {name}"
    is_odd = labels.agreement < max(UNRELATED * labels.usual_agreement, REVERSED)
    same_share = labels.of_class is not None and abs(labels.observed - labels.expected) < _SAME
    if not (is_odd and same_share):
        yield f"There {said}, where {others} would give {expected}."
    if is_odd:
        how = "run opposite to" if labels.agreement < REVERSED else "bear no relation to"
        usual = f", against {labels.usual_agreement:+z.2f} elsewhere" * (len(result.names) > 2)
        yield (
            f"The labels {how} what {others} would predict (a correlation of "
            f"{labels.agreement:+z.2f}{usual})."
        )


def _class_name(result: ClipSummary, place: int) -> str:
    return shareable(map(repr, result.classes), result.class_rows.sum(0).tolist(), "class")[place]
