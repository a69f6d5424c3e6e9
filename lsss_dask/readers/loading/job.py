"""The tables among a job's inputs, and what they settle together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.matching import Matching
from lsss_dask.data.schema import Schema
from lsss_dask.data.times import agreed_forms
from lsss_dask.encoding.columns import Number
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.fitting import Contents
from lsss_dask.encoding.kinds import Sample
from lsss_dask.encoding.words import MOST_CATEGORIES
from lsss_dask.errors import InputError
from lsss_dask.names import Names, list_of
from lsss_dask.readers.loading import judging, preparing
from lsss_dask.readers.loading.table import OpenTable
from lsss_dask.readers.reading import Reading


@dataclass(frozen=True, eq=False)
class JobTables:
    tables: Mapping[int, OpenTable]  # by their places among the inputs
    own: Mapping[int, Mapping[str, str]]  # each one's names for the job's columns
    n_inputs: int
    how: Reading
    training: bool  # the encoder is fitted to them

    @classmethod
    def judged(
        cls, opened: Sequence[Dataset | OpenTable], earlier: Encoder | None, how: Reading
    ) -> Self:
        """Collect the job's tables, and judge which of their columns could be features."""
        given = {i: each for i, each in enumerate(opened) if isinstance(each, OpenTable)}
        if earlier:
            tables = [judging.for_encoder(each, earlier, how) for each in given.values()]
        else:
            matrices = [each.schema for each in opened if isinstance(each, Dataset)]
            tables = judging.judged(list(given.values()), matrices, opened[0].schema, how)
        return cls(dict(zip(given, tables, strict=True)), {}, len(opened), how, not earlier)

    def surveyed(
        self, matching: Matching, elsewhere: Mapping[str, Contents], earlier: Encoder | None
    ) -> tuple[Self, dict[str, Contents]]:
        """Survey the tables; return them, and each column's contents with those `elsewhere`."""
        own = {}
        for i, table in self.tables.items():
            names = table.schema.feature_names or ()
            own[i] = {name: names[place] for name, place in matching.by_name(i).items()}
        job = replace(self, own=own)
        if earlier:
            others = {each.name for each in earlier.columns if not isinstance(each, Number)}
            kinds = {name: "text" if name in others else "numbers" for name in elsewhere}
        else:
            kinds = {name: job._kind(name, found) for name, found in elsewhere.items()}
        tables = {i: preparing.surveyed(t, own[i], kinds, self.how) for i, t in self.tables.items()}
        job = replace(job, tables=tables)
        if earlier:
            return job, {}
        return job, {name: job._contents(name, kinds[name]) + elsewhere[name] for name in kinds}

    def completed(self, encoder: Encoder, contents: Mapping[str, Contents]) -> Encoder:
        """Add to the encoder the columns learnt from samples, and the label's and group's names."""
        if self.how.supervision and len(self.tables) == self.n_inputs:  # a matrix holds no text
            from lsss_dask.encoding.learning.choice import with_learnt_columns

            kinds = self._kinds(encoder, contents)
            encoder = with_learnt_columns(encoder, kinds, self._samples, self.how.supervision)
        if not encoder.width:
            first = next(iter(self.tables.values()))
            found = "".join(f"; {name!r} is {why}" for name, why in encoder.left_out.items())
            raise InputError(f"{first.name} has no column to use as a feature{found}")
        keys: dict[str, str] = {}
        for each in (table.roles for table in reversed(list(self.tables.values()))):
            keys |= {role: n for role, n in {"label": each.label, "group": each.group}.items() if n}
        return replace(encoder, roles={**keys, **encoder.roles})

    def frame_columns(self, number: int) -> tuple[Sequence[str], Mapping[str, str]]:
        """The columns of an input's own frames, and its names for the job's. A matrix has none."""
        if number not in self.tables:
            return (), {}
        return preparing.frame_columns(self.tables[number], self.how), self.own[number]

    def dataset(self, number: int, encoder: Encoder, framed: Schema | None) -> Dataset:
        """Return one table's data set. `framed` describes the job's frames, if settled yet."""
        table, own = self.tables[number], self._own(number, encoder.names)
        forms, place = self._time_forms[table.name], number if self.training else None
        return table.dataset(
            preparing.reader_of(table, own, encoder, forms, framed, place, self.how)
        )

    def _kinds(self, encoder: Encoder, contents: Mapping[str, Contents]) -> dict[str, str]:
        """What each column holds or why it is left out, in the order of the first table."""
        kinds = {**encoder.left_out, **{name: found.kind for name, found in contents.items()}}
        place = {name: j for j, name in enumerate(self.tables[0].table.names)}
        own = self._own(0, kinds)
        ordered = sorted(kinds, key=lambda n: place.get(list_of(own.get(n, "")), len(place)))
        return {name: kinds[name] for name in ordered}

    def _samples(self, names: Sequence[str], n_rows: int) -> list[Sample]:
        """Sample about `n_rows` of the first table, and as many of all the others together."""
        return [
            preparing.sample_to_learn_from(
                table, self._own(i, names), n_rows // (self.n_inputs - 1 if i else 1), self.how, i
            )
            for i, table in self.tables.items()
        ]

    def _own(self, number: int, wanted: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
        """A table's names for the `wanted` columns, including those that matching left out."""
        table, own = self.tables[number], self.own[number]
        others = {*table.left_out, *table.roles.roles.values()} & {*table.stored.names}
        names = Names(sorted(others), table.name)
        return {name: mine for name in wanted if (mine := own.get(name) or names.match(name))}

    @cached_property
    def _time_forms(self) -> dict[str, frozenset[str]]:
        tables = self.tables.values()
        column = next((t.roles.roles["time"] for t in tables if "time" in t.roles.roles), "")
        return agreed_forms({table.name: table.survey.time_forms for table in tables}, column)

    def _owned(self, name: str) -> judging.Owned:
        return [(self.tables[i], own[name]) for i, own in self.own.items() if name in own]

    def _kind(self, name: str, elsewhere: Contents) -> str:
        return "text" if elsewhere.words else judging.kind_in_samples(name, self._owned(name))

    def _contents(self, name: str, kind: str) -> Contents:
        owned = self._owned(name)
        kind = judging.kind_in_surveys(name, owned) if kind == "empty" and owned else kind
        if kind != "text":
            return Contents(kind)
        words = tuple(table.survey.words.get(own, set()) for table, own in owned)
        for (table, own), found in zip(owned, words, strict=True):
            asked = table.roles.chosen or own in table.roles.literal
            if len(found) > MOST_CATEGORIES and asked and not self.how.supervision:
                raise InputError(
                    f"column {own!r} of {table.name} has more than the limit of "
                    f"{MOST_CATEGORIES:,} categories"
                )
        if any(len(found) > MOST_CATEGORIES for found in words):
            return Contents("free text")
        verbatim = any(own in table.literal for table, own in owned)
        return Contents(kind, words, verbatim, any(table.survey.partial for table, _ in owned))
