"""What a report says about a selection from one source, or from several."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lsss_dask.report import words
from lsss_dask.report.content import Chart, Content, Headline, Section, Table
from lsss_dask.selection import verdict
from lsss_dask.selection.outcome import Estimates
from lsss_dask.selection.report import charts as charts
from lsss_dask.selection.summary import SourceSummary

_KIND = "Source selection"
_MOST_SECTIONS = 3  # with more sources than this, only the best has a section


def of_one(source: SourceSummary) -> Content:
    [source] = _renamed([source])
    outcome = "relevant" if source.relevant else "not relevant"
    test = Headline(
        "Set test",
        f"p = {verdict.p_text(source.log_p_value)}",
        f"{outcome} at level {source.epsilon:g}",
    )
    estimates = source.auto.estimates if source.auto else None
    # One of several was also validated by itself, which need not be how it is used among them.
    among_others = bool(source.auto and source.auto.together)
    return Content(
        kind=_KIND,
        title=f"Rows from {source.name} for {_target_name(source)}",
        verdict=list(verdict.sentences(source)),
        headlines=[*_headlines([source], estimates), test],
        charts=[
            charts.scores(source),
            *_validation(source, estimates, "its best rows" if among_others else "this choice"),
            charts.p_values(source),
            charts.classes([source]),
        ],
        settings=_settings(source),
    )


def of_several(ranking: Sequence[SourceSummary]) -> Content:
    if len(ranking) == 1:
        return of_one(ranking[0])
    ranking = _renamed(ranking)
    best = ranking[0]
    estimates = (best.auto.together or best.auto.estimates) if best.auto else None
    passed = sum(source.relevant for source in ranking)
    test = Headline("Set test", f"{passed} of {len(ranking)}", f"pass at level {best.epsilon:g}")
    detailed = ranking if len(ranking) <= _MOST_SECTIONS else [best]
    return Content(
        kind=_KIND,
        title=f"Rows from {len(ranking):,} sources for {_target_name(best)}",
        verdict=list(verdict.sentences_for_several(ranking)),
        headlines=[*_headlines(ranking, estimates), test],
        charts=[
            *_gain_by_source(ranking),
            charts.scores_by_source(ranking),
            *_validation(best, estimates, "this choice"),
            charts.classes(ranking),
        ],
        table=_ranking(ranking),
        sections=[_section(rank, source) for rank, source in enumerate(detailed, 1)],
        settings=_settings(best),
    )


def _renamed(sources: Sequence[SourceSummary]) -> list[SourceSummary]:
    names = words.without_folder([source.name for source in sources])
    return [replace(source, name=name) for source, name in zip(sources, names, strict=True)]


def _target_name(source: SourceSummary) -> str:
    origin = source.target_origin
    if origin is None:
        return "the target"
    return origin.location.rpartition("/")[2] if origin.group is None else str(origin.group)


def _headlines(sources: Sequence[SourceSummary], estimates: Estimates | None) -> Iterator[Headline]:
    kept, rows = sum(s.n_selected for s in sources), sum(s.n_source for s in sources)
    yield Headline("Rows kept", f"{kept:,}", f"{words.share(kept, rows)} of {rows:,}")
    if estimates:
        chosen = estimates.chosen
        detail = f"± {chosen.gain_error:.3f}, from an AUC of {estimates.alone.value:.3f}"
        yield Headline("Validated gain", f"{chosen.gain:+.3f}", detail)


def _validation(source: SourceSummary, estimates: Estimates | None, choice: str) -> Iterator[Chart]:
    if source.auto and estimates:
        yield charts.validation(estimates, source.auto.estimator, choice)


def _gain_by_source(ranking: Sequence[SourceSummary]) -> Iterator[Chart]:
    gains = [s.auto.estimates.chosen for s in ranking if s.auto and s.auto.estimates]
    if gains:
        yield charts.gain_by_source(ranking, gains)


def _ranking(ranking: Sequence[SourceSummary]) -> Table:
    caption = (
        "Most useful first. Weight is the kept rows' total, in target rows. Stranger is how often "
        "a source row scores above a target row."
    )
    return Table("Ranking of sources", caption, *verdict.ranking_table(ranking))


def _section(rank: int, source: SourceSummary) -> Section:
    text = [sentence for sentence in verdict.sentences(source) if sentence not in source.notes]
    pictures = [charts.scores(source), charts.p_values(source)]
    return Section(f"Source {rank}: {source.name}", pictures, text)


def _settings(source: SourceSummary) -> str:
    return (
        f"The target has {source.n_target:,} rows in {len(source.classes):,} classes. "
        f"Scorer: {source.scorer}. Settings: {words.settings_text(source.settings)}."
    )
