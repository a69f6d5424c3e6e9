"""Cross-fitting: each training row gets the weights that were learnt without its fold."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from lsss_dask.arrays import Ints
from lsss_dask.encoding.batch import Identity
from lsss_dask.labels import canonical
from lsss_dask.names import key

N_FOLDS = 5


class Folds(Struct, frozen=True):
    """What stays together in a fold: a subject's rows, or those of one value or one site."""

    by: Literal["subject", "value", "site"]
    sites: Mapping[str, int] = {}  # the fold of each site in the sample

    def of(self, identity: Identity, text: Any) -> Ints:
        """The fold of each row, whose folded cells are `text`."""
        if self.by == "site":
            names, places = sites_of(identity)
            return np.array([self.sites.get(name, 0) for name in names], np.intp)[places]
        if self.by == "value":
            from lsss_dask.encoding.text.hashing import value_hashes

            return value_hashes(text) % N_FOLDS
        keys = identity.keys.astype(np.uint64)
        if identity.subjects is not None:
            keys = np.where(identity.subjects, identity.subjects, keys)
        mixed = keys * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
        return np.asarray(mixed >> np.uint64(33), np.intp) % N_FOLDS


def site_name(number: int, group: object = None) -> str:
    """The name of an input, or of one of its groups, however that is spelt."""
    return f"{number} {key(str(canonical(group))) if group not in (None, '') else ''}"


def sites_of(identity: Identity) -> tuple[list[str], Ints]:
    """The names of the rows' sites, and each row's place among them."""
    if identity.groups is None:
        return [site_name(identity.input)], np.zeros(len(identity.rows), np.intp)
    return [site_name(identity.input, g) for g in identity.groups.values], identity.groups.places
