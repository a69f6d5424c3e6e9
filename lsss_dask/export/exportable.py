"""How results give their kept rows. Arrow is loaded only when they are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from lsss_dask.export.inputs import ExportedInput
from lsss_dask.store.files import PathLike


class Exportable(ABC):
    out: str | None

    def __getstate__(self) -> dict[str, Any]:
        """A pickled result is its summary and row arrays, not a copy of the inputs."""
        return {name: None if name == "datasets" else value for name, value in vars(self).items()}

    @abstractmethod
    def _parts(self) -> Sequence[ExportedInput]:
        """The target, if there is one, and then each source."""

    def kept(self, *, with_target: bool = False) -> Any:
        """The kept rows with their original columns, `row`, `score` and `weight`, as a stream.

        It is a `pyarrow.RecordBatchReader`: loop over its batches, query it with DuckDB, or call
        its `read_pandas()`. `with_target` puts the target's rows first, with weight 1.
        """
        from lsss_dask.export.kept_rows import kept_rows

        return kept_rows(self._parts(), with_target)

    def export(self, to: PathLike, *, with_target: bool = False, overwrite: bool = False) -> int:
        """Write the rows of `kept` as `.parquet`, `.csv`, `.tsv` or `.zarr`, and count them."""
        from lsss_dask.export.kept_rows import write_rows

        return write_rows(self._parts(), to, with_target, overwrite, self.out)
