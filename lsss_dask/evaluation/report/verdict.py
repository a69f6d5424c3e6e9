"""An evaluation in plain words."""

import math
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from lsss_dask.evaluation.summary import EvaluationSummary, Score
from lsss_dask.names import listing
from lsss_dask.report import phrases
from lsss_dask.report.verdict import Command, Verdict, shell_path
from lsss_dask.report.words import counted
from lsss_dask.tasks.metrics import METRICS

_MOST_NAMED = 5
_LARGE_TARGET = 1_000_000  # rows, since a target is loaded into memory


def of(found: EvaluationSummary) -> Verdict:
    faults = [
        *_miscalibration(found),
        *_undercoverage(found),
        *_worse(found, found.sites, "site", "at"),
        *_worse(found, found.periods, "period", "in"),
    ]
    return Verdict(
        warnings=found.warnings,
        advice=_answer(found),
        provisos=faults,
        gain=list(_scores(found)),
        why=list(_moves(found)),
        steps=list(_steps(found, bool(faults))),
        notes=[*found.notes, *_sampled(found)],
    )


def number(found: EvaluationSummary, value: float) -> str:
    """Spell a value of the metric, or its error."""
    return (
        "undefined" if math.isnan(value) else phrases.value_text(value, found.metric, found.value)
    )


def with_error(found: EvaluationSummary, value: float, error: float) -> str:
    if math.isnan(value):
        return number(found, value)
    if error > 1e-9 and not number(found, error).strip("0."):  # many rows deserve more digits
        digits = -math.floor(math.log10(error))
        return f"{value:z,.{digits}f} ± {error:.{digits}f}"
    return f"{number(found, value)} ± {number(found, error)}"


def _answer(found: EvaluationSummary) -> str:
    rows = f"on {counted(found.n_rows, 'row')}"
    if math.isnan(found.value):
        return f"The {METRICS[found.metric].title} is undefined {rows}: their labels are all alike."
    if _too_few(found):
        return f"Nothing can be said {rows}: they hold too few labels, subjects or rare cases."
    if found.holds is None:
        return f"The model stated no such score, so here is what it does {rows}."
    if found.holds:
        return f"The model's stated score still holds {rows}."
    rows = f"on {counted(found.n_rows + found.n_unknown, 'row')}"
    return f"The model does worse {rows} than it stated."


def _too_few(found: EvaluationSummary) -> bool:
    return math.isnan(found.value) or bool(found.stated and found.holds is None)


def _scores(found: EvaluationSummary) -> Iterator[str]:
    metric = METRICS[found.metric]
    lower = " (lower is better)" if metric.sign < 0 else ""
    stated = f", where it stated {with_error(found, *found.stated)}" if found.stated else ""
    if not math.isnan(found.value):
        measured = with_error(found, found.value, found.error)
        yield f"Its {metric.title}{lower} is {measured}{stated}; ± is one standard error."
    if found.holds and found.stated:
        lead = metric.sign * (found.value - found.stated[0])
        if lead > 2 * math.hypot(found.error, found.stated[1]):
            yield "That is clearly better, so check that the model has not learnt from these rows."
    if found.calibrated and not _too_few(found):
        yield f"Its {'probabilities' if found.classes else 'predictions'} show no clear bias."
    if (coverage := found.coverage) and coverage.holds:
        yield f"Its {coverage.level:.0%} intervals hold {coverage.share:.1%} of the labels."


def _miscalibration(found: EvaluationSummary) -> Iterator[str]:
    if found.calibrated:
        return
    worst = max(found.calibration, key=lambda each: abs(each.observed - each.predicted))
    if not found.classes:
        gap, said, seen = (
            phrases.value_text(value, "mae", abs(value))
            for value in (found.calibration_error, worst.predicted, worst.observed)
        )
        yield (
            f"Its predictions are biased, by {gap} on average: where it predicts {said}, the "
            f"labels are about {seen}."
        )
        return
    outcome = f"are {found.classes[1]!r}" if len(found.classes) == 2 else "are predicted rightly"
    yield (
        f"Its probabilities are off, by {100 * found.calibration_error:.2g} points on average: "
        f"where it says {worst.predicted:.1%}, {worst.observed:.1%} of the rows {outcome}."
    )


def _undercoverage(found: EvaluationSummary) -> Iterator[str]:
    if (coverage := found.coverage) and not coverage.holds:
        yield f"Its {coverage.level:.0%} intervals hold only {coverage.share:.1%} of the labels."


def _worse(found: EvaluationSummary, scores: Sequence[Score], what: str, at: str) -> Iterator[str]:
    if worse := [score for score in scores if score.holds is False]:
        named = ", ".join(f"{s.name!r} ({number(found, s.value)})" for s in worse[:_MOST_NAMED])
        more = f" and {len(worse) - _MOST_NAMED:,} more" if worse[_MOST_NAMED:] else ""
        starting = " those that start at" if what == "period" else ""
        yield (
            f"It does worse than stated {at} {len(worse):,} of {counted(len(scores), what)}:"
            f"{starting} {named}{more}."
        )


def _moves(found: EvaluationSummary) -> Iterator[str]:
    for each in found.moved[:_MOST_NAMED]:
        yield (
            f"Column {each.column!r} {each.how} than when the model was fitted "
            f"({each.share:.0%} of the rows have moved)."
        )
    if rest := [each.column for each in found.moved[_MOST_NAMED:]]:
        yield f"Lesser moves are in {listing(rest, _MOST_NAMED)}."
    if not found.compared_columns or found.moved or found.warnings:
        return
    if found.not_compared:
        yield f"No column has clearly moved, leaving aside {listing(found.not_compared)}."
    else:
        changed = ", so it is their relation to the label that may have" * (found.holds is False)
        yield f"No column has clearly moved since the model was fitted{changed}."


def _steps(found: EvaluationSummary, faulty: bool) -> Iterator[str]:
    if math.isnan(found.value) and not found.calibrated:
        yield "Check the labels: the model did not expect them to be all alike."
        return
    if _too_few(found):
        yield "Evaluate again when there are more labels."
        return
    if found.holds is not False and not faulty:
        first = "See to the warning above. Otherwise keep" if found.warnings else "Keep"
        yield f"{first} using the model, and evaluate it again as more labels arrive."
        return
    if found.moved:
        columns = listing([each.column for each in found.moved[:3]])
        yield f"First check that the units, spelling and meaning of {columns} have not changed."
    yield from _refitting(found)


def _refitting(found: EvaluationSummary) -> Iterator[str]:
    options: dict[str, Any] = {r: name for r, name in found.roles.items() if r != "group"}
    data = shell_path(found.data) if found.data else None
    if len(found.sites) > 1:
        yield "Fit a model of every site again, from these rows and any earlier ones:"
        options |= {"group": found.roles["group"], **found.fit_options}
        command, call = data and f"--source {data}", "None, rows"
    else:
        rows = "the latest of these rows" if found.n_rows > _LARGE_TARGET else "these rows"
        source, name = found.model and shell_path(found.model), "model"
        again = f"Fit again with {rows} as the target, joined by any earlier ones of the same site"
        if found.model_has_sources:
            yield f"{again}. The model stands for its sources, but not for its own target's rows:"
        else:
            yield f"{again}:"
            source, name, options = "SOURCE", "source", options | found.fit_options
        command, call = data and source and f"--target {data} --source {source}", f"rows, {name}"
    if command:
        more = "".join(
            f" --{option}{'=' if each.startswith('-') else ' '}{shlex.quote(each)}"
            for option, value in options.items()
            for each in ([value] if isinstance(value, str) else value)
        )
        yield Command(f"lsss-dask fit {command}{more} --out refitted.zarr")
    else:
        more = "".join(f", {role}={name!r}" for role, name in options.items())
        yield Command(f"lsss_dask.fit({call}{more})")


def _sampled(found: EvaluationSummary) -> Iterator[str]:
    if found.n_sampled < found.n_rows:
        yield (
            f"The score is of every row. The other figures are from a sample of {found.n_sampled:,}"
            ", which favours small sites and classes and is weighted to stand for them all."
        )
