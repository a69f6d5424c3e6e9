"""A selection's outcome in plain words, for the terminal, the report and notebooks alike."""

import math
from collections.abc import Iterator, Sequence

from lsss_dask.selection import verdict_auto
from lsss_dask.selection.summary import SourceSummary

_MOST_NAMED = 5


def p_text(log_p: float) -> str:
    """A p-value in a few characters, even one too small for a float."""
    if log_p > math.log(1e-3):
        return f"{math.exp(log_p):.3f}"
    exponent = math.floor(log_p / math.log(10))
    mantissa, carry = f"{10 ** (log_p / math.log(10) - exponent):.1e}".split("e")
    return f"{mantissa}e{exponent + int(carry)}"


def sentences(summary: SourceSummary) -> Iterator[str]:
    yield _rows_kept(summary)
    yield from verdict_auto.choice(summary)
    yield _set_test(summary)
    yield from verdict_auto.disagreement(summary)
    yield from _unknown_classes(summary)
    yield from summary.notes


def sentences_for_several(ranking: Sequence[SourceSummary]) -> Iterator[str]:
    used = [source for source in ranking if source.n_selected]
    kept, rows = sum(s.n_selected for s in ranking), sum(s.n_source for s in ranking)
    if used:
        yield (
            f"Train on {kept:,} of {rows:,} rows, from {len(used)} of {len(ranking)} sources "
            f"(rule {ranking[0].rule}). The best is {used[0].name}."
        )
    else:
        yield f"Train on the target alone: rule {ranking[0].rule} keeps no row of any source."
    yield from verdict_auto.joint_choice(ranking)
    passed = sum(source.relevant for source in ranking)
    yield f"{passed} of {len(ranking)} sources pass the set test at level {ranking[0].epsilon:g}."
    for source in ranking:
        yield from _unknown_classes(source)
    yield from dict.fromkeys(note for source in ranking for note in source.notes)


def _rows_kept(summary: SourceSummary) -> str:
    if not summary.n_selected:
        return f"Train on the target alone: rule {summary.rule} keeps no row of {summary.name}."
    weight = sum(summary.class_weights)
    plain = math.isclose(weight, summary.n_selected)
    weighted = "" if plain else f", with a total weight of {weight:,.0f} target rows"
    return (
        f"Train on {summary.n_selected:,} of the {summary.n_source:,} rows of {summary.name} "
        f"({summary.n_selected / summary.n_source:.1%}){weighted}, by rule {summary.rule}."
    )


def _set_test(summary: SourceSummary) -> str:
    outcome = "relevant" if summary.relevant else "not relevant"
    return (
        f"The set test finds it {outcome} (p = {p_text(summary.log_p_value)}, level "
        f"{summary.epsilon:g}): one of its rows looks stranger than a target row "
        f"{summary.effect_size:.0%} of the time, where 50% means alike."
    )


def _unknown_classes(summary: SourceSummary) -> Iterator[str]:
    if unknown := summary.unknown_classes:
        named = ", ".join(repr(label) for label, _ in unknown[:_MOST_NAMED])
        more = f" and {len(unknown) - _MOST_NAMED:,} more" if len(unknown) > _MOST_NAMED else ""
        yield (
            f"{sum(rows for _, rows in unknown):,} rows of {summary.name} have a class that the "
            f"target lacks ({named}{more}), and are never selected."
        )


def ranking_table(ranking: Sequence[SourceSummary]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row of text for each source."""
    header = ["source", "rows", "kept", "weight", "p-value", "stranger"]
    rows = [
        [
            source.name,
            f"{source.n_source:,}",
            f"{source.n_selected:,}",
            f"{sum(source.class_weights):,.0f}",
            p_text(source.log_p_value),
            f"{source.effect_size:.0%}",
        ]
        for source in ranking
    ]
    validated = [source.auto.estimates for source in ranking if source.auto]
    for row, estimates in zip(rows, filter(None, validated), strict=False):
        row.append(verdict_auto.gain_text(estimates.chosen))
    return header + ["AUC gain by itself"] * any(validated), rows
