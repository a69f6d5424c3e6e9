"""What a job tells the encoder about whose labels its features may be learnt from."""

from dataclasses import dataclass
from typing import Self

from lsss_dask.encoding.text.folds import site_name


@dataclass(frozen=True)
class Supervision:
    target: str | None = None  # the `site_name` whose labels are never seen
    task: str | None = None  # if the user said
    blind: bool = False  # no label at all may be seen
    keeps_dates: bool = False  # even if they predict nothing, as a fault may begin on some day

    @classmethod
    def of(cls, has_target: bool, target_group: object = None, task: str | None = None) -> Self:
        """Build it for a job whose target is the first input, or that group of the only one."""
        if target_group is not None:
            return cls(site_name(0, target_group), task)
        return cls(site_name(0) if has_target else None, task)
