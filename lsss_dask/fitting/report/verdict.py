"""A fitted model in plain words."""

from collections.abc import Iterator

from lsss_dask.fitting.summary import ModelSummary
from lsss_dask.report import phrases
from lsss_dask.report.estimates import gain_text, metric_title, value_text
from lsss_dask.report.verdict import Command, Verdict, shell_path
from lsss_dask.report.words import counted
from lsss_dask.tasks.metrics import METRICS
from lsss_dask.validation.estimates import Estimates, rows_needed

_MOST_COLUMNS = 5


def of(model: ModelSummary, out: str | None) -> Verdict:
    differences = phrases.alike(source.differences for source in model.sources)
    return Verdict(
        warnings=[*(leak.sentence for leak in model.leaks), *model.warnings],
        advice=_fitted(model),
        provisos=[*phrases.columns_to_mend(differences), *more_rows(model)],
        gain=list(_score(model, model.estimates)) if model.estimates else [_unmeasured(model)],
        why=[*columns(model), *phrases.differences(differences)],
        steps=["Predict for new rows with:", predict_command(model, out)],
        notes=model.notes,
    )


def _fitted(model: ModelSummary) -> str:
    label, sources = f" of {model.label!r}" if model.label else "", model.sources
    whose = sources[0].name if len(sources) == 1 else f"{len(sources):,} sources"
    whose = whose if sources else "the sources, as an earlier model had learnt them"
    n_rows = sum(source.n_rows for source in sources)
    rows = f"{model.n_sampled:,}" + f" of the {n_rows:,}" * (model.n_sampled < n_rows)
    return (
        f"Fitted a model{label} for the target, from its {counted(model.n_target, 'row')} and "
        f"{rows} rows of {whose}."
    )


def more_rows(model: ModelSummary) -> Iterator[str]:
    if model.more_rows_would_help:
        yield "More source rows would still help: raise --sample-rows (sample_rows)."


def _unmeasured(model: ModelSummary) -> str:
    needed = rows_needed(bool(model.predictor.classes))
    return f"The target has too few rows to measure how good it is: that takes {needed} to test on."


def _score(model: ModelSummary, estimates: Estimates) -> Iterator[str]:
    chosen, alone = estimates.chosen, estimates.alone
    lower = " (lower is better)" if METRICS[chosen.metric].sign < 0 else ""
    value, error, by_itself, pooled = (
        value_text(each, alone)
        for each in (chosen.value, chosen.error, alone.value, estimates.pooled.value)
    )
    pooling = f", and {pooled} with {model.pooling}" if model.pooling else ""
    yield (
        f"Expect its {metric_title(chosen)}{lower} on new rows to be {value} ± {error}. "
        f"To compare, {model.estimator} gets {by_itself} on the target alone{pooling}."
    )
    gains = (
        f"Once all the target's rows are trained on, expect a gain of {gain_text(chosen)} over the "
        f"target alone ({phrases.certainty(chosen.gain, chosen.gain_error)})."
    )
    if model.pooling and model.lead:
        lead, lead_error = model.lead
        gains += (
            f" The lead over pooling is {value_text(lead, alone, '+')} ± "
            f"{value_text(lead_error, alone)} ({phrases.certainty(lead, lead_error)})."
        )
    yield gains
    yield (
        f"Measured by {model.validation} on {model.n_validated:,} target rows; ± is one standard "
        "error."
    )


def columns(model: ModelSummary) -> Iterator[str]:
    if top := [each for each in model.importances[:_MOST_COLUMNS] if each[1] >= 0.01]:
        named = ", ".join(f"{name!r} ({share:.0%})" for name, share in top)
        yield f"The columns that move its predictions most: {named}."


def predict_command(model: ModelSummary, out: str | None) -> Command:
    if not out:
        return Command("model.predict(new_rows)")
    intervals = model.predictor.model.intervals
    interval = " --interval 0.9" * bool(intervals and len(intervals.scores) >= 9)
    return Command(f"lsss-dask predict {shell_path(out)} NEW_DATA --to predictions.csv{interval}")
