"""The settings of clipping, their defaults and their valid values."""

from dataclasses import dataclass
from numbers import Real

from lsss_dask.errors import InputError
from lsss_dask.settings import require_whole

DEFAULT_MAX_SHARE = 0.2
DEFAULT_REFERENCE_ROWS = 1024


@dataclass(frozen=True)
class ClipSettings:
    max_share: float = DEFAULT_MAX_SHARE
    count: int | None = None
    one_by_one: bool = False
    ignore_labels: bool = False
    reference_rows: int = DEFAULT_REFERENCE_ROWS
    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.max_share, Real) and 0 <= self.max_share < 1):
            raise InputError(f"max_share must be at least 0 and below 1; got {self.max_share!r}")
        if self.count is not None:
            require_whole("count", self.count, 0)
        require_whole("reference_rows", self.reference_rows, 64, 1 << 14)
        require_whole("seed", self.seed, 0, 2**32 - 1)
