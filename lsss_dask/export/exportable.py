"""How results give their kept rows. Arrow is loaded only when they are asked for."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lsss_dask.export.inputs import ExportedInput
from lsss_dask.store.files import PathLike

if TYPE_CHECKING:
    from lsss_dask.export.naming import ExportedNames


class Exportable(ABC):
    out: str | None

    def __getstate__(self) -> dict[str, Any]:
        """Return the state without the inputs: a pickle has only the summary and row arrays."""
        return {name: None if name == "datasets" else value for name, value in vars(self).items()}

    @abstractmethod
    def _parts(self) -> Sequence[ExportedInput]:
        """The target, if there is one, and then each source."""

    @property
    def exported_names(self) -> "ExportedNames":
        """What an export with the target's rows calls the label and the weight."""
        return self.names_in_export(with_target=True)

    def names_in_export(self, *, with_target: bool = False) -> "ExportedNames":
        from lsss_dask.export.naming import exported_names

        inputs = [each for each in self._parts() if with_target or each.mask is not None]
        return exported_names(inputs, self.out)

    def kept(self, *, with_target: bool = False) -> Any:
        """The kept rows with their original columns, `row`, `score` and `weight`, as a stream.

        It is a `pyarrow.RecordBatchReader`: loop over its batches, query it with DuckDB, or call
        its `read_pandas()`. `with_target` puts the target's rows first, with weight 1 or their own.
        """
        from lsss_dask.export.job import kept_rows

        return kept_rows(self._parts(), self.out, with_target)

    def export(
        self,
        to: PathLike,
        *,
        with_target: bool = False,
        overwrite: bool = False,
        client: Any = None,
        progress: bool | None = None,
    ) -> int:
        """Write the rows of `kept` as `.parquet`, `.csv`, `.tsv` or `.zarr`, and count them.

        A name that ends in / is a folder of Parquet parts. `client` and `progress` are as for
        `select`. The workers must see `to`.
        """
        from lsss_dask.export.job import write_rows

        written = write_rows(self._parts(), self.out, with_target, to, overwrite, client, progress)
        for note in written.notes:
            warnings.warn(note, stacklevel=2)
        return written.n_rows
