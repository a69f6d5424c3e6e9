"""A model whose output also holds a selection, as those of format 2 do."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from lsss_dask.export.exportable import Exportable
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.fitting import result as models
from lsss_dask.store.summaries import read_summary


class ModelWithSelection(models.Model, Exportable):
    @cached_property
    def selection(self) -> Any:
        """What `select` gave for the same arguments. It is read, with Dask, on first use."""
        from lsss_dask.engine.row_arrays import stored_arrays
        from lsss_dask.selection.result import assemble
        from lsss_dask.selection.summary import BesideAModel

        assert self.out
        record = read_summary(self.out, BesideAModel).selection
        return assemble(record, stored_arrays(self.out, record.n_inputs), self.out)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"selection": self.selection.to_dict()}

    def _parts(self) -> Sequence[ExportedInput]:
        parts: Sequence[ExportedInput] = self.selection._parts()
        return parts


def open_stored(location: str) -> ModelWithSelection:
    return ModelWithSelection(**vars(models.open_stored(location)))
