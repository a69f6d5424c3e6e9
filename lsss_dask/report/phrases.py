"""The sentences that the verdicts of all jobs share."""

import math
from collections.abc import Iterable, Iterator, Sequence

from lsss_dask.arrays import Label
from lsss_dask.explain.findings import Difference, Rule
from lsss_dask.names import listing
from lsss_dask.report.words import counted

MOST_DIFFERENCES = 4
_MOST_DESCRIBED = 2  # of several sources, those whose dropped rows are described

Found = Sequence[Sequence[Difference]]


def alike(by_source: Iterable[Iterable[Difference]]) -> list[list[Difference]]:
    """Group the sources' differences by column and kind, the most important first."""
    found: dict[tuple[str, str], list[Difference]] = {}
    for each in sorted((d for own in by_source for d in own), key=lambda d: -d.importance):
        found.setdefault((each.column, each.kind), []).append(each)
    return list(found.values())


def differences(found: Found) -> Iterator[str]:
    """Yield a sentence for each of the first few groups from `alike`, and one naming the rest."""
    for first, *others in found[:MOST_DIFFERENCES]:
        also = f" It also differs in {counted(len(others), 'more source')}." if others else ""
        yield first.sentence + also
    columns = [same[0].column for same in found]
    if rest := [each for each in dict.fromkeys(columns) if each not in columns[:MOST_DIFFERENCES]]:
        yield f"Lesser differences are in {listing(rest, 5)}."


def columns_to_mend(found: Found) -> Iterator[str]:
    if columns := list(dict.fromkeys(same[0].column for same in found if same[0].is_fault)):
        looks = "look" if columns[1:] else "looks"
        yield (
            f"Before you rely on this, check {listing(columns, 3)}, which {looks} faulty: mending "
            "the data and running again may gain more."
        )


def dropped(names: Sequence[str], by_source: Sequence[Sequence[Rule]]) -> Iterator[str]:
    """Yield every rule of one source; of several, the first rule of those that lose the most."""
    if len(names) == 1:
        yield from map(str, by_source[0])
        return
    firsts = [(name, own[0]) for name, own in zip(names, by_source, strict=True) if own]
    for name, rule in sorted(firsts, key=lambda pair: -pair[1].n_dropped)[:_MOST_DESCRIBED]:
        yield f"In {name}, w{rule.sentence[1:]}"


def value_text(value: float, metric: str, size: float, sign: str = "") -> str:
    """Format a metric's value: to 3 decimals, or for MAE to 3 significant digits of `size`."""
    digits = max(2 - math.floor(math.log10(size)), 0) if metric == "mae" and size > 0 else 3
    return f"{value:{sign}z,.{digits}f}"


def certainty(gain: float, error: float) -> str:
    if gain > 2 * error:
        return "well beyond the noise"
    if gain > error:
        return "likely, but not certain"
    if gain >= -error:
        return "too small to tell from noise"
    return "perhaps a loss" if gain >= -2 * error else "a clear loss"


def task_taken(label: str | None, kind: str, classes: Sequence[Label]) -> str:
    """What the labels were taken for, when the user did not say."""
    subject = f"The label {label!r}" if label else "The label"
    if kind == "regression":
        return f"{subject} was taken as a number; if it names classes, give --task classification."
    numbers = len(classes) > 2 and all(isinstance(each, int) for each in classes)
    otherwise = "; if it is an amount, give --task regression" if numbers else ""
    return f"{subject} was taken as {len(classes):,} classes{otherwise}."
