"""Kept rows as a store like that of `ingest`, with each row's source in `groups`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lsss_dask.data.dataset import Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError, JobError
from lsss_dask.export.choosing import BlockArrays, Chooser
from lsss_dask.export.columns import chosen_rows
from lsss_dask.export.matrices import MatrixBlock
from lsss_dask.export.originals import Original
from lsss_dask.export.writing.file_format import WrittenPart
from lsss_dask.labels import Coded
from lsss_dask.store import checkpoints
from lsss_dask.store.row_writer import RowWriter


@dataclass(frozen=True)
class RowsStore:
    schema: Schema
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, originals: Sequence[Original]) -> Self:
        schemas = [each.source.schema for each in originals if isinstance(each.source, Dataset)]
        if not schemas[0].n_features:
            raise InputError(
                "a Zarr store holds no dates or text; export to Parquet or CSV instead"
            )
        roles = {r: n for r, n in schemas[0].roles.items() if all(r in s.roles for s in schemas)}
        schema = replace(
            schemas[0],
            labelled=all(each.labelled for each in schemas),
            grouped=True,
            roles=roles | {"weight": "weight"},
            offsets={},
            frame={},
        )
        return cls(schema, np.result_type(*(each.dtype for each in originals)))

    def kept(
        self, number: int, block: MatrixBlock, chooser: Chooser, marks: BlockArrays
    ) -> Iterator[Rows]:
        for batch, chosen in chosen_rows(block, chooser, marks):
            rows = batch.cells[chosen.rows]
            extra = {role: rows.extra.get(role) for role in self.schema.roles}
            extra |= {"row": batch.row[chosen.rows], "score": chosen.score}
            extra |= {"weight": chosen.weight, "group": chosen.source.compact()}
            y = rows.y if self.schema.labelled else None
            if isinstance(y, np.ndarray) and y.dtype.kind not in "biuf":
                y = Coded.of(y, block.block.data.name)
            yield Rows(rows.X.astype(self.dtype, copy=False), y, extra)

    def write_part(self, batches: Iterable[Rows], location: str) -> WrittenPart:
        sizes = list[int]()
        for rows in batches:
            checkpoints.save(f"{location}.{len(sizes)}", "", rows)
            sizes.append(len(rows))
        return WrittenPart(location, sum(sizes), len(sizes))

    def join(self, parts: Sequence[WrittenPart], location: str) -> None:
        if not parts:
            raise InputError("no row was kept, and a store cannot be empty; add the target's rows")
        with RowWriter(location) as writer:
            for name in (f"{part.location}.{i}" for part in parts for i in range(part.size)):
                rows = checkpoints.load(name, None, Rows)
                if rows is None:
                    raise JobError(f"{name} was lost or damaged; export again")
                writer.append(rows)
            writer.finish(self.schema, ())
