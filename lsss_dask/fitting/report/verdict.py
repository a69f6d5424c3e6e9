"""A fitted model in plain words."""

from collections.abc import Iterator

from lsss_dask.fitting.summary import ModelSummary
from lsss_dask.report import phrases
from lsss_dask.report.verdict import Command, Verdict, shell_path
from lsss_dask.selection.report import verdict as of_selection
from lsss_dask.selection.report.numbers import gain_text, metric_title, value_text
from lsss_dask.selection.report.reported import Reported
from lsss_dask.tasks.metrics import METRICS
from lsss_dask.validation.estimates import Estimates

_MOST_COLUMNS = 5


def of(model: ModelSummary, job: Reported, out: str | None) -> Verdict:
    selection = of_selection.of(job)
    return Verdict(
        warnings=selection.warnings,
        advice=_fitted(model, job),
        provisos=[*phrases.columns_to_mend(job.differences), *_more_rows(model)],
        gain=list(_gain(model, model.estimates)) if model.estimates else [_TOO_SMALL],
        why=[
            *_columns(model),
            *phrases.differences(job.differences),
            *of_selection.unknown_classes(job),
        ],
        steps=list(_steps(model, out)),
        notes=selection.notes,
    )


_TOO_SMALL = "The target has too few rows to measure how good it is."


def _fitted(model: ModelSummary, job: Reported) -> str:
    label = f" of {job.layout.label!r}" if job.layout.label else ""
    whose = f"{len(job.ranking):,} sources" if len(job.ranking) > 1 else job.best.name
    rows = f"{model.n_sampled:,}" + f" of the {job.n_rows:,}" * (model.n_sampled < job.n_rows)
    return (
        f"Fitted a model{label} for the target, from its {job.best.n_target:,} rows and {rows} "
        f"rows of {whose}."
    )


def _more_rows(model: ModelSummary) -> Iterator[str]:
    if model.more_rows_would_help:
        yield "More source rows would still help: raise --sample-rows (sample_rows)."


def _gain(model: ModelSummary, estimates: Estimates) -> Iterator[str]:
    chosen, alone = estimates.chosen, estimates.alone
    lower = " (lower is better)" if METRICS[chosen.metric].sign < 0 else ""
    value, error, by_itself, pooled = (
        value_text(each, alone)
        for each in (chosen.value, chosen.error, alone.value, estimates.pooled.value)
    )
    yield (
        f"Expect its {metric_title(chosen)}{lower} on new rows to be {value} ± {error}. "
        f"To compare, {model.estimator} gets {by_itself} on the target alone, and {pooled} with "
        "every row pooled."
    )
    assert model.lead
    lead, lead_error = model.lead
    yield (
        f"The gain over the target alone is {gain_text(chosen)} "
        f"({phrases.certainty(chosen.gain, chosen.gain_error)}), and over pooling "
        f"{value_text(lead, alone, '+')} ± {value_text(lead_error, alone)} "
        f"({phrases.certainty(lead, lead_error)})."
    )
    yield (
        f"Measured by cross-validation on {model.n_validated:,} target rows; ± is one standard "
        "error. Of a large source, only a sample was pooled."
    )


def _columns(model: ModelSummary) -> Iterator[str]:
    if top := [each for each in model.importances[:_MOST_COLUMNS] if each[1] >= 0.01]:
        named = ", ".join(f"{name!r} ({share:.0%})" for name, share in top)
        yield f"The columns that move its predictions most: {named}."


def _steps(model: ModelSummary, out: str | None) -> Iterator[str]:
    yield "Predict for new rows with:"
    if out:
        interval = "" if model.predictor.classes else " --interval 0.9"
        yield Command(
            f"lsss-dask predict {shell_path(out)} NEW_DATA --to predictions.csv{interval}"
        )
    else:
        yield Command("model.predict(new_rows)")
