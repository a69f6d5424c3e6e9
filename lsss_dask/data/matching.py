"""Which column of each input is which: by name, or by position where there are no names."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from lsss_dask.data.options import ReadOptions
from lsss_dask.data.schema import UNWANTED, Schema
from lsss_dask.errors import InputError
from lsss_dask.names import Names, is_numbered, key, list_of, listing, numbered, places_in_list

MOST_FEATURES = 1 << 24
EARLIER_JOB = "the job's data"
LACKING = -1  # the place of a column that an input does not have


@dataclass(frozen=True)
class Matching:
    n_features: int
    names: tuple[str, ...] | None
    places: list[tuple[int, ...] | None]  # of the features in each input; None if all, in order
    left_out: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # on the columns that only some inputs have

    def places_of(self, number: int) -> Sequence[int]:
        return self.places[number] or range(self.n_features)

    def by_name(self, number: int) -> dict[str, int]:
        """Where an input has each feature that it does not lack, if they have names."""
        pairs = zip(self.names or (), self.places_of(number), strict=False)
        return {name: place for name, place in pairs if place != LACKING}


def list_widths(names: Iterable[str]) -> dict[str, int]:
    """By key, the length of each column of lists whose places are among `names`."""
    return Counter(key(list_of(name)) for name in names if list_of(name) != name)


def with_lists(names: Iterable[str], widths: Mapping[str, int]) -> tuple[str, ...]:
    """`names`, with each column of lists replaced by its places."""
    return tuple(each for n in names for each in places_in_list(n, widths.get(n, 0)) or [n])


def restricted(schema: Schema, owner: str, options: ReadOptions) -> Schema:
    """The schema of a matrix, with the columns that the user does not want marked as left out."""
    if not (options.columns or options.drop):
        return schema
    names = Names(schema.feature_names or numbered(schema.n_features), owner)
    if not schema.feature_names and not any(map(names.find, (*options.columns, *options.drop))):
        return schema  # they are names, which another input has
    kept = {*(map(names.require, options.columns) if options.columns else names.names)}
    kept -= set(map(names.find, options.drop))
    unwanted = {name: UNWANTED for name in names.names if name not in kept}
    return replace(
        schema, feature_names=tuple(names.names), left_out={**schema.left_out, **unwanted}
    )


def require_named(schemas: Sequence[Schema], options: ReadOptions) -> None:
    """Raise if no input has a column that is named for a role, or to be dropped.

    A misspelt name would otherwise leave in a column that gives the label away.
    """
    for role, column in options.roles.items():
        if not any(role in schema.roles for schema in schemas):
            raise InputError(f"no input has a column {column!r} to be the {role}")
    gone = [name for schema in schemas for name in schema.left_out]
    known = {key(name) for name in (*gone, options.label, options.group) if name}
    for name in options.drop:
        if key(name) not in known and not (gone and name.lstrip("-").isdecimal()):
            raise InputError(f"no input has a column {name!r} to drop")


def match_columns(
    inputs: Sequence[tuple[str, Schema]],
    like: Schema | None = None,
    complete: bool = False,
    optional: Sequence[str] = (),
) -> Matching:
    """Match every input's columns to an earlier job's, or else to the first input's with names.

    Unless the inputs must be `complete`, one may lack a few. Any may lack the `optional` ones.
    """
    if like is None:
        return _matching(inputs, complete, optional)
    found = _matching([(EARLIER_JOB, replace(like, open_width=False)), *inputs], complete, optional)
    if found.n_features < like.n_features:
        lost = [name for name in found.left_out if name not in like.left_out]
        raise InputError(f"the job used columns that are left out here: {listing(lost)}")
    return replace(found, places=found.places[1:])


def _matching(
    inputs: Sequence[tuple[str, Schema]], complete: bool, optional: Sequence[str]
) -> Matching:
    for name, schema in inputs:
        if schema.n_features > MOST_FEATURES:
            raise InputError(
                f"{name} has {schema.n_features:,} features; the limit is {MOST_FEATURES:,}"
            )
    with_names = [each for each in inputs if each[1].feature_names]
    if not with_names:
        return Matching(_common_width(inputs), None, [None] * len(inputs))
    reference = next((each for each in with_names if has_header(each[1])), with_names[0])
    left_out = _left_out(inputs, reference[1])
    wanted = tuple(name for name in _names(reference[1]) if not _is_among(name, left_out))
    # Rows that are yet to happen may have no time, though its cycles are features.
    may_lack = {reference[1].roles.get("time", ""), *optional}.intersection(wanted)
    places, notes = [], []
    for name, schema in inputs:
        own = _names_of(name, schema, reference, wanted)
        spare = 0 if complete or schema.sparse else len(wanted) // 2
        spare += sum(not Names(own, name).match(column) for column in may_lack)
        unused = {*left_out, *map(key, reference[1].roles.values())}
        take = _places(wanted, own, name, reference[0], spare, unused)
        places.append(None if take == tuple(range(len(own))) else take)
        others = [own[j] for j in sorted({*range(len(own))} - {*take})]
        if extra := [column for column in others if not _is_among(column, unused)]:
            notes.append(f"Left out, as {reference[0]} lacks them: {listing(extra)}.")
        if lacking := [column for column, j in zip(wanted, take, strict=True) if j == LACKING]:
            notes.append(f"Missing in every row of {name}, which lacks them: {listing(lacking)}.")
    reasons = dict(left_out.values())
    return Matching(len(wanted), wanted, places, reasons, tuple(notes))


def _left_out(
    inputs: Sequence[tuple[str, Schema]], reference: Schema
) -> dict[str, tuple[str, str]]:
    """By key, each column that any input leaves out, as `reference` spells it, and why."""
    found: dict[str, tuple[str, str]] = {}
    spelt = {key(name): name for name in (*_names(reference), *reference.left_out)}
    for _, schema in inputs:
        for name, why in schema.left_out.items():
            found.setdefault(key(name), (spelt.get(key(name), name), why))
    return found


def _is_among(name: str, keys: Container[str]) -> bool:
    return key(name) in keys or key(list_of(name)) in keys


def left_out_notes(left_out: Mapping[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, why in left_out.items():
        by_reason.setdefault(why, []).append(name)
    return [f"Left out as {why}: {listing(names)}." for why, names in by_reason.items()]


def _names(schema: Schema) -> tuple[str, ...]:
    return schema.feature_names or ()


def has_header(schema: Schema) -> bool:
    return not all(map(is_numbered, _names(schema)))


def _common_width(inputs: Sequence[tuple[str, Schema]]) -> int:
    closed = [each for each in inputs if not each[1].open_width]
    reference = closed[0] if closed else max(inputs, key=lambda each: each[1].n_features)
    for name, schema in inputs:
        _require_width(name, schema, reference)
    return reference[1].n_features


def _require_width(name: str, schema: Schema, reference: tuple[str, Schema]) -> None:
    width = reference[1].n_features
    if schema.n_features > width or (schema.n_features < width and not schema.open_width):
        raise InputError(
            f"the feature counts differ: {reference[0]} has {width:,} features and "
            f"{name} has {schema.n_features:,}"
        )


def _names_of(
    name: str, schema: Schema, reference: tuple[str, Schema], wanted: tuple[str, ...]
) -> tuple[str, ...]:
    if has_header(schema):
        return _names(schema)
    labels = tuple(str(int(name.rpartition("_")[2]) - 1) for name in _names(schema))
    if labels and {*wanted} <= {*labels}:  # as pandas numbered them, beside a column with a name
        return labels
    if not has_header(reference[1]) and schema.feature_names:
        both = (schema, reference[1])
        if len({len({*_names(each), *each.left_out}) for each in both}) == 1:
            return schema.feature_names
    own = schema.feature_names or numbered(schema.n_features)
    used = [column for column in own if column not in schema.left_out]
    if len(used) == len(wanted):
        renamed = dict(zip(used, wanted, strict=True))
        return tuple(renamed.get(column, column) for column in own)
    _require_width(name, schema, reference)
    return _names(reference[1])


def _places(
    wanted: tuple[str, ...],
    own: tuple[str, ...],
    name: str,
    reference: str,
    spare: int,
    left_out: Container[str],
) -> tuple[int, ...]:
    if own == wanted:
        return tuple(range(len(own)))
    names, position = Names(own, name), {column: j for j, column in enumerate(own)}
    found = [names.match(column) for column in wanted]
    lacking = [column for column, match in zip(wanted, found, strict=True) if match is None]
    taken = set(found)
    others = [column for column in own if column not in taken and not _is_among(column, left_out)]
    if len(lacking) > spare or any(_look_alike(a, b) for a in lacking for b in others):
        instead = f" (it has {listing(others)})" if others else ""
        fix = (
            "add or rename them"
            if reference == EARLIER_JOB
            else "rename them, or leave them out with --drop"
        )
        raise InputError(
            f"{name} lacks columns that {reference} has: {listing(lacking)}{instead}; {fix}"
        )
    if len({*found} - {None}) < len(found) - len(lacking):
        raise InputError(f"{reference} has columns whose names {name} does not tell apart")
    return tuple(LACKING if column is None else position[column] for column in found)


def _look_alike(a: str, b: str) -> bool:
    """Whether one is more likely the other under a new name than another column."""
    short, long = sorted((key(a), key(b)), key=len)
    if len(short) < 3 or re.sub(r"\D", "", a) != re.sub(r"\D", "", b):
        return False
    return short in long or SequenceMatcher(None, short, long).ratio() > 0.85
