"""An input that is a table, and the steps by which it becomes a data set.

open ─► load it, if it is small ─► sample ─► copy it, if workers cannot read it ─► survey ─► rows
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from lsss_dask.data.dataset import Dataset, as_column, check_shapes, in_memory
from lsss_dask.data.matching import with_lists
from lsss_dask.data.origin import Origin
from lsss_dask.data.roles import as_role
from lsss_dask.data.schema import GROUP, LABEL, UNWANTED, Schema
from lsss_dask.encoding.batch import Identity
from lsss_dask.encoding.cells import is_text
from lsss_dask.encoding.kinds import Evidence, Sample, evidence_of
from lsss_dask.encoding.lossless import ReadAs
from lsss_dask.encoding.numbers import fits_float32
from lsss_dask.errors import InputError
from lsss_dask.labels import MOST_NAMES, in_order
from lsss_dask.names import is_numbered
from lsss_dask.readers import formats
from lsss_dask.readers.loading import footers
from lsss_dask.readers.loading.copying import Copier
from lsss_dask.readers.loading.reader import RowReader
from lsss_dask.readers.loading.row_groups import ParquetDataset, survey_row_groups
from lsss_dask.readers.loading.sampling import sample_of
from lsss_dask.readers.loading.survey import Survey, Surveyor
from lsss_dask.readers.loading.workers import Workers
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.in_memory import ArrowTable, MemoryTable
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.roles import ColumnRoles, may_identify
from lsss_dask.readers.tables.table import Table

SAMPLE_ROWS = 1 << 16


@dataclass(frozen=True, kw_only=True, eq=False)
class OpenTable:
    table: Table  # as the user has it
    roles: ColumnRoles
    stored: Table  # where its rows are read: the same, a batch in memory, or a Parquet copy
    origin: Origin | None = None
    y: Any = None  # labels that were given apart
    location: str | None = None  # of the Parquet that workers read
    lists: Mapping[str, int] = field(default_factory=dict)  # the lengths of columns of lists
    evidence: Mapping[str, Evidence] = field(default_factory=dict)  # by column, if it is judged
    left_out: Mapping[str, str] = field(default_factory=dict)  # by the job's judgement, and why
    survey: Survey = field(default_factory=Survey)

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def schema(self) -> Schema:
        """Its columns that could be features, and whatever else is known of it yet."""
        roles, names = self.roles, with_lists(self.roles.candidates, self.lists)
        labels, groups = (
            in_order(list(found)) if len(found) <= MOST_NAMES and not roles.in_memory else ()
            for found in (self.survey.labels, self.survey.groups)
        )
        # Workers meet a large typed file's groups one by one, so their case must always count.
        exact = {LABEL: roles.label in roles.literal}
        exact[GROUP] = roles.group in roles.literal or bool(roles.group and roles.typed)
        others = {name: f"the {role}" for role, name in roles.roles.items() if name not in names}
        return Schema(
            n_features=len(names),
            labelled=roles.label is not None or self.y is not None,
            grouped=roles.group is not None,
            feature_names=names,
            left_out={**self.left_out, **dict.fromkeys(roles.unwanted, UNWANTED), **others},
            label_names=labels,
            group_names=groups,
            roles=roles.roles,
            verbatim=tuple(name for name, is_exact in exact.items() if is_exact),
        )

    @cached_property
    def literal(self) -> frozenset[str]:
        """The columns that its writer or the user said are categories."""
        return self.table.categorical | {*self.roles.literal}

    def with_subject(self, name: str) -> Self:
        """Return the table with that column, if it has one, as the subject and no feature."""
        table = replace(self.table, options=replace(self.table.options, subject=name))
        origin = self.origin and replace(
            self.origin, options=replace(self.origin.options, subject=name)
        )
        roles = ColumnRoles.of(table, self.roles.every_row)
        return replace(self, table=table, roles=roles, origin=origin)

    def loaded_if_small(self, how: Reading) -> Self:
        """Return the table with its rows in memory, if the file is small."""
        table, batches, n_bytes = self.table, [], 0
        if isinstance(table, MemoryTable) or footers.is_large(table) or len(parts.split(table)) > 1:
            return self
        unused = {name for name in self.roles.unwanted if not may_identify(name)}
        names = tuple(name for name in table.names if name not in unused) or table.names[:1]
        for cells in table.read(names):
            batches.append(cells)
            if (n_bytes := n_bytes + cells.nbytes) > how.scratch.memory_limit:
                return self
        if not batches:
            raise InputError(f"{self.name} has no rows")
        frame = pa.Table.from_batches(batches)
        stored = ArrowTable(name=self.name, names=names, options=table.options, frame=frame)
        return replace(self, stored=stored)

    def sample(self, names: Sequence[str], n_rows: int, how: Reading, number: int = 0) -> Sample:
        """Sample at most about `n_rows` of these columns. `number` is the table's among inputs."""
        roles, subject = self.roles, self.roles.roles.get("subject")
        needs = list(dict.fromkeys(filter(None, [*names, *roles.keys, subject])))
        cells, numbers = sample_of(self.stored, needs, n_rows, Workers.of(how))
        if cells is None:
            raise InputError(f"{self.name} has no rows")
        row, y, groups = roles.counted(cells)
        cells = cells.take(row) if len(row) < len(cells) else cells
        subjects = subject and as_role("subject", roles.series("subject", cells), self.name)
        identity = Identity(number, numbers[row], groups, subjects)
        columns = {name: cells[name] for name in names}
        if self.y is not None and self.survey.counts:
            y = self._labels_apart(identity.rows)
        return Sample(columns, roles.cells, y, identity)

    def look_at(self, names: Sequence[str], how: Reading) -> dict[str, Evidence]:
        """What a sample, or else the footers, show of these columns."""
        known = {}
        if isinstance(self.stored, ParquetTable):
            known = footers.kinds_of(self.stored, names)
        found = {name: Evidence(self.name, kind) for name, kind in known.items()}
        if unknown := [name for name in names if name not in known]:
            n_rows = min(self.table.batch_rows, SAMPLE_ROWS)
            sample = self.sample(unknown, n_rows, how)
            for name, each in evidence_of(self.name, sample.cells, sample.columns).items():
                found[name] = replace(each, quoted=self.roles.typed and is_text(each.column.type))
        return {name: found[name] for name in names}

    def staged_for_workers(
        self, wanted: Sequence[str], numbers: Collection[str], how: Reading
    ) -> Self:
        """Put the rows where workers can read them. A copy has `wanted`, with `numbers` parsed."""
        self.table.require_values([name for name in wanted if name not in self.roles.unwanted])
        if isinstance(self.stored, MemoryTable):
            return self
        assert self.origin
        origin, workers = self.origin, Workers.of(how)
        if isinstance(self.stored, ParquetTable) and workers.see(origin.location):
            return replace(self, location=origin.location)
        folder = how.scratch.location(f"{self.name} {origin.location} {origin.options}")
        parsed = () if self.table.typed else tuple(name for name in wanted if name in numbers)
        copier = Copier(folder, self.roles, tuple(wanted), parsed)
        workers = replace(workers, local=how.local or not how.scratch.folder)
        copy = copier.copy(self.table, origin, workers, how.scratch.heartbeat)
        return replace(self, stored=copy, location=folder)

    def surveyed(
        self, words: Sequence[str], how: Reading, exact: Mapping[str, ReadAs] | None = None
    ) -> Self:
        """Return the table with a survey: its row count, `words`' values and `exact`'s types."""
        roles = self.roles
        survey = self._survey(
            Surveyor(roles, tuple(words), self.literal, roles.roles.get("time"), exact or {}), how
        )
        if not sum(survey.counts):
            lack = f" with a value for {roles.keys[0]!r}" if survey.n_unlabelled else ""
            padded = lack and roles.keys[0] == self.table.names[-1] and is_numbered(roles.keys[0])
            hint = "; a separator at the end of each line makes one more column" if padded else ""
            raise InputError(f"{self.name} has no rows{lack}{hint}")
        return replace(self, survey=survey)

    def dataset(self, reader: RowReader) -> Dataset:
        data, survey = self._dataset(reader), self.survey
        self.require_unchanged()
        return replace(
            data,
            schema=self.schema,
            origin=self.origin,
            notes=(*self.table.notes_on(reader.needs), *self._notes_on_keys()),
            checked=True,
            written_labels=survey.written,
        )

    def require_unchanged(self) -> None:
        origin = self.origin
        if origin and formats.stamp(origin) != origin.stamp:
            raise InputError(f"{self.name} changed while it was read")

    def _notes_on_keys(self) -> Iterator[str]:
        if n_unlabelled := self.survey.n_unlabelled:
            lack = " or ".join(map(repr, self.roles.keys))
            yield f"Rows of {self.name} with no {lack} were left out: {n_unlabelled:,}."
        if self.survey.has_padded_twins:
            yield (
                f"In {self.roles.group!r}, groups that differ only in leading zeros were taken as "
                "one; to keep them apart, give the column to --text."
            )

    def _dataset(self, reader: RowReader) -> Dataset:
        if isinstance(self.stored, ParquetTable):
            types = (self.stored.field(name).type for name in reader.numbers)
            single = not reader.encoder.offsets and all(map(fits_float32, types))
            counts, row_bytes = self.survey.counts, reader.encoder.width * (4 if single else 8)
            return ParquetDataset.of(self.stored, str(self.location), counts, reader, row_bytes)
        assert isinstance(self.stored, MemoryTable)
        rows, numbers = reader.all_rows(self.stored), None
        data = in_memory(self.name, rows.X, rows.y if self.y is None else self.y)
        if self.survey.n_unlabelled:
            keys = parts.joined(list(self.stored.read(self.roles.keys)))
            numbers = self.roles.counted(keys)[0]
        own = self.table if self.roles.in_memory else None
        return replace(data, rows=replace(rows, y=data.rows.y), numbers=numbers, frame=own)

    def _labels_apart(self, rows: Any) -> Any:
        labels = as_column(self.y)
        check_shapes(self.name, (sum(self.survey.counts), 1), labels.shape)
        return labels[rows]

    def _survey(self, surveyor: Surveyor, how: Reading) -> Survey:
        if not isinstance(self.stored, ParquetTable):
            return surveyor(self.stored)
        workers, location = Workers.of(how), str(self.location)
        return survey_row_groups(self.stored, location, surveyor, workers, how.every_word)
