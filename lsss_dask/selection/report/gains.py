"""How much a selection gains and how sure that is, in plain words."""

import math
from collections.abc import Iterator

from lsss_dask.report.estimates import gain_text, metric_title, value_text
from lsss_dask.report.phrases import certainty
from lsss_dask.selection.report.reported import Reported
from lsss_dask.tasks.metrics import METRICS
from lsss_dask.validation.estimates import Estimates, rows_needed


def sentences(job: Reported) -> Iterator[str]:
    best, estimates = job.best, job.estimates
    if not best.auto:
        yield f"Rule {best.rule} does not measure what that gains; the default rule, auto, does."
    elif not estimates or math.isnan(estimates.alone.value):
        needed = rows_needed(best.task != "regression")
        yield f"The gain could not be measured: that takes a target with {needed}."
    else:
        yield " ".join(_measured(job, estimates))
        adjusted = ", before the row limit and balancing" * bool(
            best.settings.max_rows or best.settings.balance
        )
        sampled = f", with a sample of {best.auto.n_sampled:,} source rows" * bool(
            best.auto.n_sampled
        )
        yield (
            f"Measured by cross-validating {best.auto.estimator} on "
            f"{best.auto.n_validated or best.n_target:,} target rows{sampled}{adjusted}; ± is one "
            "standard error."
        )


def _measured(job: Reported, estimates: Estimates) -> Iterator[str]:
    title, chosen = metric_title(estimates.alone), estimates.chosen
    lower = " (lower is better)" if METRICS[chosen.metric].sign < 0 else ""
    alone, pooled, after = (
        value_text(each.value, estimates.alone)
        for each in (estimates.alone, estimates.pooled, chosen)
    )
    if chosen == estimates.alone:
        error = value_text(chosen.error, chosen)
        yield f"On the target alone, {title}{lower} is {alone} ± {error}."
    else:
        what = (
            "the rows kept from all sources" if len(job.ranking) < job.n_sources else "these rows"
        )
        yield f"With {what}, {title}{lower} goes from {alone} to {after}."
    if estimates.pooled != chosen and not math.isnan(estimates.pooled.value):
        yield f"Adding every source row without weights gives {pooled}."
    if chosen != estimates.alone:
        word = "gain" if chosen.gain > 0 else "change"
        yield (
            f"Once all the target's rows are trained on, expect a {word} of {gain_text(chosen)}: "
            f"{certainty(chosen.gain, chosen.gain_error)}."
        )
        if chosen.gain < 0:
            yield "Rows that come this close usually help, so they are kept."
