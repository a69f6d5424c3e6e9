"""A selection's outcome in plain words, for the terminal, the report and notebooks alike."""

import math
from collections import Counter
from collections.abc import Iterator

from lsss_dask.arrays import Label
from lsss_dask.explain.terms import FEWEST_QUOTED
from lsss_dask.names import listing
from lsss_dask.report import phrases
from lsss_dask.report.estimates import p_text
from lsss_dask.report.verdict import Command, Verdict, exports_as_matrix, shell_path
from lsss_dask.report.words import share
from lsss_dask.selection.report import gains
from lsss_dask.selection.report.numbers import weight_text
from lsss_dask.selection.report.reported import Reported


def of(job: Reported) -> Verdict:
    return Verdict(
        warnings=[*job.layout.warnings, *(leak.sentence for leak in job.layout.leaks)],
        advice=advice(job),
        provisos=[*_weights(job), *_features(job), *phrases.columns_to_mend(job.differences)],
        gain=list(gains.sentences(job)),
        why=reasons(job),
        steps=list(_steps(job)),
        test=[set_test(job)],
        notes=[*_task(job), *(note for source in job.ranking for note in source.notes)],
    )


def reasons(job: Reported) -> list[str]:
    names, rules = [each.name for each in job.ranking], [each.dropped for each in job.ranking]
    return [
        *phrases.differences(job.differences),
        *_no_difference(job),
        *phrases.dropped(names, rules),
        *unknown_classes(job),
    ]


def advice(job: Reported) -> str:
    best, several = job.best, len(job.ranking) > 1
    if not job.n_kept:
        whose = "any source" if several else best.name
        if len(job.ranking) < job.n_sources:
            return f"Leave out {best.name}: none of its rows is kept."
        if job.estimates:
            return f"Train on the target alone: adding rows of {whose} does not help."
        return f"Train on the target alone: rule {best.rule} keeps no row of {whose}."
    rows = f"{job.n_kept:,} of the {job.n_rows:,} rows"
    rows = f"all {job.n_rows:,} rows" if job.n_kept == job.n_rows else rows
    rule = "" if best.auto else f", by rule {best.rule}"
    whose = _sources_used(job) if several else best.name
    return f"Train on the target and {rows} of {whose}{rule}."


def _sources_used(job: Reported) -> str:
    used = [source for source in job.ranking if source.n_selected]
    sources = f"{len(job.ranking):,} sources"
    if len(used) == 1:
        return f"{sources}, all from {used[0].name}"
    some = f" (from {len(used):,} of them)" if len(used) < len(job.ranking) else ""
    return f"{sources}{some}, led by {used[0].name}"


def _weights(job: Reported) -> Iterator[str]:
    if not math.isclose(job.total_weight, job.n_kept):
        yield (
            f"Use their weights, by which they count as {weight_text(job.total_weight)} rows "
            f"beside the target's {job.best.n_target:,}."
        )


def _features(job: Reported) -> Iterator[str]:
    """Yield a warning if the scores rely on derived features, which exports lack."""
    schema = job.layout.schema
    if job.n_kept and job.estimates and schema and schema.derived:
        columns = list(dict.fromkeys(column for column, _ in schema.derived.values()))
        yield (
            f"Your model needs features of {listing(columns, 5)} to reach these scores; fit and "
            "the estimator classes make them for you."
        )


def _no_difference(job: Reported) -> Iterator[str]:
    if not job.differences and job.layout.schema:  # results of 0.1.0 have neither
        whose = job.best.name if len(job.ranking) == 1 else "any source"
        yield f"No column of {whose} differs from the target's by more than chance would give."


def unknown_classes(job: Reported) -> Iterator[str]:
    rows: Counter[Label] = Counter()
    for source in job.ranking:
        rows.update(dict(source.unknown_classes))
    if rows:
        named = [label for label, count in rows.most_common() if count >= FEWEST_QUOTED]
        rare = [f"{len(rows) - len(named):,} too rare to name"] * (len(named) < len(rows))
        which = ", and ".join([listing(named, 5)] * bool(named) + rare)
        yield (
            f"Rows with a class that the target lacks ({which}) are never used: "
            f"{rows.total():,} of them ({share(rows.total(), job.n_rows)})."
        )


def _steps(job: Reported) -> Iterator[str]:
    if not job.n_kept:
        return
    schema, origins = job.layout.schema, (job.best.target_origin, job.best.source_origin)
    matrix = bool(schema and exports_as_matrix(schema))
    how = (
        f"Then train with {job.columns.label!r} as the label and {job.columns.weight!r} as the "
        f"sample weight, and leave out {listing(job.columns.others)}."
    )
    if job.out and all(origins):
        how = "Then train with their weights." if matrix else how
        yield f"Write the training rows with this command. {how}"
        to = "training.zarr" if matrix else "training.parquet"
        yield Command(f"lsss-dask export {shell_path(job.out)} --to {to} --with-target")
    elif matrix:
        yield "Train on the source rows where `mask` is true, with `weights` as the sample weights."
    else:
        yield f"Get the training rows with this call. {how}"
        yield Command("result.kept(with_target=True).read_pandas()")


def set_test(job: Reported) -> str:
    """Return the set test's outcome in words, with how its question differs from the advice's."""
    best, passed = job.best, sum(source.relevant for source in job.ranking)
    question = (
        "The set test asks only whether a model of the target predicts a source's labels as well "
        "as the target's own"
    )
    if len(job.ranking) > 1:
        answer = f"it does for {passed:,} of the {len(job.ranking):,} (level {best.epsilon:g})"
    else:
        figures = f"p = {p_text(best.log_p_value)}, level {best.epsilon:g}"
        answer = f"here it does{'' if passed else ' not'} ({figures})"
    if any(source.n_selected and not source.relevant for source in job.ranking):
        answer += ". Real sources seldom pass, and their rows can still help"
    elif any(source.relevant and not source.n_selected for source in job.ranking):
        answer += ". Rows can fit well and still add nothing new"
    return f"{question}; {answer}."


def _task(job: Reported) -> Iterator[str]:
    if not (job.best.settings.task or job.best.settings.metric):
        yield phrases.task_taken(job.layout.label, job.best.task, job.best.classes)
