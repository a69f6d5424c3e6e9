"""The kind of each column, which a job's tables decide together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from lsss_dask.data.matching import has_header, list_widths
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.kinds import (
    Evidence,
    Kind,
    evidence_of,
    numbers_or_text,
    reason_to_leave_out,
)
from lsss_dask.encoding.numbers import list_width
from lsss_dask.names import is_numbered, key, list_of, places_in_list
from lsss_dask.readers.loading.table import OpenTable
from lsss_dask.readers.reading import Reading

Owned = Sequence[tuple[OpenTable, str]]  # the tables that have a column, and their names for it


def judged(
    tables: Sequence[OpenTable], matrices: Sequence[Schema], first: Schema, how: Reading
) -> list[OpenTable]:
    """Return the tables with their samples' evidence, and the columns that any one rules out."""
    # Columns that the first input lacks will not be used, so they need no look.
    used = {key(list_of(name)) for name in (*(first.feature_names or ()), *first.left_out)}
    found = []
    for each in tables:
        everything = not (has_header(first) and each.table.has_header)
        names = [name for name in each.roles.candidates if everything or key(name) in used]
        declared = {*each.roles.literal, *_declared(each, matrices)}
        evidence = each.look_at(names, how)
        found.append({n: replace(e, declared=n in declared) for n, e in evidence.items()})
    widths = list_widths(name for schema in matrices for name in schema.feature_names or ())
    for name, seen in (pair for evidence in found for pair in evidence.items()):
        if seen.kind == "nested values" and (width := list_width(seen.column)):
            widths[key(name)] = width
    tables = [_with_lists(*pair, widths) for pair in zip(tables, found, strict=True)]
    pooled = defaultdict(list)
    for name, seen in (pair for each in tables for pair in each.evidence.items()):
        pooled[key(name)].append(seen)

    def left_out(each: OpenTable) -> dict[str, str]:
        chosen = each.roles.chosen
        reasons = {
            name: reason_to_leave_out(name, pooled[key(name)], chosen) for name in each.evidence
        }
        return {name: why for name, why in reasons.items() if why}

    return [_without_padding(replace(each, left_out=left_out(each))) for each in tables]


def for_encoder(table: OpenTable, encoder: Encoder, how: Reading) -> OpenTable:
    """Return the table set up for a fitted encoder, judging only which columns are identifiers."""
    widths, roles = list_widths(encoder.names), table.roles
    used = {*map(key, encoder.names), *widths}
    also = [name for name in (roles.group, *roles.roles.values()) if name and key(name) in used]
    roles = replace(roles, candidates=(*roles.candidates, *also))
    lists = {name: widths[key(name)] for name in roles.candidates if key(name) in widths}
    known = {key(name): why for name, why in encoder.left_out.items()}
    left_out = {name: known[key(name)] for name in roles.candidates if key(name) in known}
    others = [name for name in roles.candidates if key(name) not in used and key(name) not in known]
    if how.identifiers and table.table.has_header and has_header(encoder.wanted):
        for name, seen in table.look_at(others, how).items():
            if reason_to_leave_out(name, [seen], False) == "identifiers":
                left_out[name] = "identifiers"
    return replace(table, roles=roles, lists=lists, left_out=left_out)


def kind_in_samples(name: str, owned: Owned) -> Kind:
    evidence = [table.evidence[own] for table, own in owned]
    return "text" if any(each.declared for each in evidence) else numbers_or_text(name, evidence)


def kind_in_surveys(name: str, owned: Owned) -> Kind:
    """The kind of a column that is empty in every sample, from the values that surveys found."""
    evidence = []
    for table, own in owned:
        words = pa.array(sorted(table.survey.words.get(own, ())), pa.string())
        seen = evidence_of(table.name, table.roles.cells, {name: words})[name]
        evidence.append(replace(seen, distinct=False))
    chosen = owned[0][0].roles.chosen
    return reason_to_leave_out(name, evidence, chosen) or numbers_or_text(name, evidence)


def _declared(table: OpenTable, matrices: Sequence[Schema]) -> set[str]:
    """The columns that the writer declared categorical, unless a matrix has numbers there."""
    declared = set(table.table.categorical)
    for schema in matrices:
        names = schema.feature_names or ()
        declared &= {names[column] for column in schema.categories if names}
    return declared


def _with_lists(
    table: OpenTable, evidence: Mapping[str, Evidence], widths: Mapping[str, int]
) -> OpenTable:
    """Return the table with each place in a list of numbers as a column of numbers."""
    lists, spread = dict[str, int](), dict[str, Evidence]()
    for name, seen in evidence.items():
        width = widths.get(key(name), 0)
        if width and (seen.kind == "empty" or (seen.column and list_width(seen.column) == width)):
            lists[name] = width
            spread |= dict.fromkeys(places_in_list(name, width), Evidence(table.name, "numbers"))
        else:
            spread[name] = seen
    return replace(table, lists=lists, evidence=spread)


def _without_padding(table: OpenTable) -> OpenTable:
    """Drop the nameless, empty columns that trailing separators make."""
    empty = {n for n, seen in table.evidence.items() if seen.kind == "empty" and is_numbered(n)}
    if not (empty and table.table.has_header):
        return table
    candidates = tuple(name for name in table.roles.candidates if name not in empty)
    return replace(table, roles=replace(table.roles, candidates=candidates))
