"""What a report shows of a selection from one source, or from several."""

from collections.abc import Iterator

from lsss_dask.report import differences, phrases, validation, words
from lsss_dask.report.content import Chart, Content, Headline, Section, Table
from lsss_dask.report.estimates import gain_text, metric_title
from lsss_dask.selection.report import charts, numbers, verdict
from lsss_dask.selection.report.reported import Reported

_MOST_SECTIONS = 3  # with more sources than this, only the best has a section


def of(job: Reported) -> Content:
    best, several = job.best, len(job.ranking) > 1
    whose = f"{len(job.ranking):,} sources" if several else best.name
    by_source = {source.name: source.differences for source in job.ranking}
    if several:
        why, details = charts.weights_by_source(job.ranking), [charts.scores_by_source(job.ranking)]
    else:
        why, details = charts.scores(best), [charts.p_values(best)]
    return Content(
        kind="Source selection",
        title=f"Rows from {whose} for {target_name(job)}",
        verdict=verdict.of(job),
        headlines=list(_headlines(job)),
        charts=[*differences.main_charts(by_source), *_validation(job), why],
        table=_ranking(job) if several else None,
        details=[*details, charts.classes(job.ranking)],
        sections=list(_sections(job)) if several else (),
        settings=f"Scorer: {best.scorer}. Settings: {words.settings_text(best.settings)}.",
    )


def target_name(job: Reported) -> str:
    origin = job.best.target_origin
    if origin is None or job.layout.target_in_source or origin.group is not None:
        return "the target"
    return origin.location.rpartition("/")[2]


def _headlines(job: Reported) -> Iterator[Headline]:
    share = words.share(job.n_kept, job.n_rows)
    yield Headline("Rows kept", f"{job.n_kept:,}", f"{share} of {job.n_rows:,}")
    if job.n_kept:
        beside = f"where the target has {job.best.n_target:,}"
        yield Headline("Their total weight", numbers.weight_text(job.total_weight), beside)
    if job.estimates and job.estimates.chosen != job.estimates.alone:
        chosen = job.estimates.chosen
        gain, _, error = gain_text(chosen).partition(" ")
        title = metric_title(chosen)
        yield Headline(
            f"Gain in {title}",
            gain,
            f"{error}: {phrases.certainty(chosen.gain, chosen.gain_error)}",
        )
    if found := job.differences:
        columns = {same[0].column for same in found}
        first = words.shortened(found[0][0].column, 24)
        yield Headline("Columns that differ", f"{len(columns):,}", f"above all {first}")


def _validation(job: Reported) -> Iterator[Chart]:
    if job.best.auto and job.estimates:
        yield validation.chart(job.estimates, job.best.auto.estimator)


def _ranking(job: Reported) -> Table:
    caption = (
        "Most useful first. Weight is the kept rows' total, where a target row has 1. Likeness is "
        "100% if a source's labels fit a model of the target as well as the target's own do. The "
        "p-value is the set test's."
    )
    return Table("Ranking of sources", caption, *numbers.ranking_table(job.ranking))


def _sections(job: Reported) -> Iterator[Section]:
    detailed = job.ranking if len(job.ranking) <= _MOST_SECTIONS else [job.best]
    for rank, source in enumerate(detailed, 1):
        own = job.only(source)
        pictures = [charts.scores(source), charts.p_values(source)]
        text = [verdict.advice(own), *verdict.reasons(own)]
        yield Section(f"Source {rank}: {source.name}", pictures, text)
