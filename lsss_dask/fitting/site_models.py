"""Each site's own model, found by the site's name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.spelling import folded
from lsss_dask.encoding.words import digest
from lsss_dask.labels import Coded
from lsss_dask.models.transfer import TargetModel

NEW_SITE = -1


@dataclass(frozen=True, eq=False, repr=False)
class SiteModels:
    column: str  # that names each new row's site
    models: tuple[TargetModel, ...]
    #: Hashes of the names, by (spelling, site). A small site's name is a rare value, so not stored.
    keys: Ints

    @classmethod
    def of(cls, column: str, names: Sequence[Label], models: Sequence[TargetModel]) -> Self:
        return cls(column, tuple(models), np.array(list(map(_keys, names)), np.int64).T)

    def places(self, sites: Coded) -> Ints:
        """Return each row's place in `models`, or `NEW_SITE`."""
        return np.array(list(map(self.place, sites.values)), np.intp)[sites.places]

    def place(self, name: Label | None) -> int:
        """Return the place of the site with this name, or else of one that differs in case."""
        keys = () if name is None else zip(_keys(name), self._places, strict=True)
        return next((known[key] for key, known in keys if key in known), NEW_SITE)

    @cached_property
    def _places(self) -> list[dict[int, int]]:
        return [{key: place for place, key in enumerate(keys)} for keys in self.keys.tolist()]


def _keys(name: Label) -> tuple[int, int]:
    return digest(str(name)), digest(folded(name))
