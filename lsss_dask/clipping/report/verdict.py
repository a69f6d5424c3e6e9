"""A clipping's outcome in plain words, for the terminal, the report and notebooks alike."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lsss_dask.clipping.report import faults
from lsss_dask.clipping.summary import ClipSummary, shown_names
from lsss_dask.export.naming import ExportedNames
from lsss_dask.names import listing
from lsss_dask.report import phrases
from lsss_dask.report.verdict import Command, Verdict, exports_as_matrix, shell_path
from lsss_dask.report.words import counted, share
from lsss_dask.tasks.metrics import METRICS

_FAR_APART = 0.5  # a divergence; that of two unit Gaussians whose means are about 1 apart


def renamed(result: ClipSummary) -> ClipSummary:
    """Return the summary with its sources under the names that may be shown."""
    names = shown_names(result.names, result.source_rows, result.grouped)
    shown = dict(zip(result.names, names, strict=True))
    return replace(
        result,
        names=tuple(names),
        capped=tuple(shown[name] for name in result.capped),
        protected=tuple(shown[name] for name in result.protected),
        faults=tuple(replace(each, source=shown[each.source]) for each in result.faults),
    )


def of(result: ClipSummary, out: str | None, columns: ExportedNames) -> Verdict:
    """Return the verdict. `result` must have been through `renamed`."""
    found = phrases.alike(result.differences)
    if result.faults:  # faults describe label differences better, and blame no sound source
        found = [same for same in found if same[0].kind not in ("relation", "label")]
    rules = faults.in_verdict(result)
    if result.dropped and not result.faults:
        rules = phrases.dropped(result.names, result.dropped)
    return Verdict(
        warnings=[*(leak.sentence for leak in result.leaks), *result.warnings],
        advice=_rows_to_use(result),
        provisos=[*_to_check(result), *faults.own_classes(result), *phrases.columns_to_mend(found)],
        gain=list(_gain(result)),
        why=[
            *_why(result),
            *rules,
            *_throughout(result),
            *phrases.differences(found),
            *_limit(result),
        ],
        steps=list(_steps(result, out, columns)),
        test=[_divergence(result)],
        notes=[*_task(result), *result.notes],
    )


def _rows_to_use(result: ClipSummary) -> str:
    whole = f"{result.n_rows:,} rows of the {len(result.names):,} sources"
    if not result.n_removed:
        return f"Train on all {whole}."
    removed = f"{result.n_removed:,} ({share(result.n_removed, result.n_rows)})"
    return f"Remove {removed} of the {whole}, and train on the rest."


def _to_check(result: ClipSummary) -> Iterator[str]:
    disputed = any(fault.outcome == "disputed" for fault in result.faults)
    if removed := [fault.source for fault in result.faults if fault.outcome == "removed"]:
        yield f"Check the labels of {listing(removed)}: mending them may gain more than removal."
    if disputed and len(result.names) == 2:
        yield "The two sources disagree, and it would take a third to say which is wrong."
    elif disputed:
        yield "Too few of the sources agree with one another to say which is wrong."


def _lost_suspects(result: ClipSummary) -> bool:
    """Whether any rows went other than those with wild labels."""
    if result.faults:
        return any(fault.outcome == "removed" for fault in result.faults)
    return bool(result.n_removed and result.n_contradicting != 0 and not result.warnings)


def _gain(result: ClipSummary) -> Iterator[str]:
    if result.settings.rule != "auto":
        if result.n_removed:
            yield "The paper's rule does not test whether that helps; the default rule, auto, does."
        return
    if not (result.gains and result.metric):
        return
    metric = METRICS[result.metric]
    if not _lost_suspects(result):
        yield (
            "Removing the rows that contradict the rest was tried, and did not pass the test, "
            "which asks for a clear gain on most sources."
        )
    for each in result.gains:
        before, after = (
            phrases.value_text(each.before + step, result.metric, each.before)
            for step in (0, metric.sign * each.gain)
        )
        yield (
            f"For {faults.MODELS[each.model]}, {metric.title} on a new source goes from "
            f"{before} to {after} ({faults.gain_text(each, result.metric)}): "
            f"{phrases.certainty(each.gain, each.error)}."
        )
    yield (
        "Measured by leaving sources out in turn, and testing on them apart from their own faults; "
        "± is one standard error of the gain."
    )


def _why(result: ClipSummary) -> Iterator[str]:
    n_standing_out, n_contradicting = result.n_standing_out or 0, result.n_contradicting or 0
    if result.settings.rule != "auto":
        if result.settings.count:
            yield "The removed rows are those most peculiar to their own source."
        elif result.n_removed:
            yield "The removed rows are common in their own source and rare in the others."
        return
    if result.faults:
        return
    stand_out = f"About {counted(n_standing_out, 'row')} stood out as peculiar to one source"
    if _lost_suspects(result):  # a stored result may have removed rows but no `faults`
        yield (
            "The removed rows are common in their own source and rare in the others, and their "
            "labels contradict the rest of the data."
        )
    elif not n_standing_out:
        yield "No group of rows is peculiar to a source that may lose rows."
    elif not result.by_class:
        yield (
            f"{stand_out}, but without labels nothing shows that they do harm. Give --label, or "
            "remove them untested with --rule paper."
        )
    elif not n_contradicting:
        yield f"{stand_out}, but their labels agree with the rest, so they are kept."
    else:
        untested = "" if result.gains else " There are too few rows to test removing them."
        yield f"{stand_out}, and about {n_contradicting:,} of them contradict the rest.{untested}"


def _throughout(result: ClipSummary) -> Iterator[str]:
    also = "also " if result.n_removed else ""
    pairs = result.pairs_after[~np.eye(len(result.names), dtype=bool)]
    if any(result.differences) and np.mean(pairs > _FAR_APART) > 0.5:
        yield f"The sources {also}differ throughout, which clipping cannot mend."


def _limit(result: ClipSummary) -> Iterator[str]:
    if result.capped:
        yield (
            f"The limit of {100 * result.settings.max_share:g}% of a source (--max-share) stopped "
            f"the removal in {listing(result.capped)}."
        )


def _steps(result: ClipSummary, out: str | None, columns: ExportedNames) -> Iterator[str]:
    if not result.n_removed:
        return
    matrix = exports_as_matrix(result.schema)
    roles = [f"{columns.label!r} as the label"] * bool(columns.label)
    roles += [f"{columns.weight!r} as the sample weight"] * ("weight" in result.schema.roles)
    how = f", and train with {' and '.join(roles)}" if roles else ""
    how = "." if matrix else f"{how}. Leave out {listing(columns.others)}."
    if out and all(result.origins):
        yield f"Write the kept rows with this command{how}"
        to = "kept.zarr" if matrix else "kept.parquet"
        yield Command(f"lsss-dask export {shell_path(out)} --to {to}")
    elif matrix or not result.schema.feature_names:
        yield "Train on the rows where `mask` is true; `masks` has one for each source."
    else:
        yield f"Get the kept rows with this call{how}"
        yield Command("result.kept().read_pandas()")


def _divergence(result: ClipSummary) -> str:
    after = f", and {result.divergence_after:z,.2f} after clipping" if result.n_removed else ""
    return (
        f"The global divergence, which is 0 for sources that are alike, is "
        f"{result.divergence_before:z,.2f}{after}."
    )


def _task(result: ClipSummary) -> Iterator[str]:
    if result.by_class and not result.settings.kind:
        yield phrases.task_taken(result.label, result.task, result.classes)
