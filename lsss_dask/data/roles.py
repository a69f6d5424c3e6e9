"""A row's subject, time and weight: whatever form they come in, as the arrays that jobs use."""

from collections.abc import Mapping, Set
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsss_dask.data.dask_arrays import DaskDataset, of_known_shape, require_one_order
from lsss_dask.data.dataset import Dataset, MemoryDataset, as_column, one_column
from lsss_dask.data.times import agreed_forms, seconds, time_forms
from lsss_dask.errors import InputError

DTYPES = {"subject": np.uint64, "time": np.float64, "weight": np.float64}
NO_SUBJECT = np.uint64(0)  # a row with no value is independent of every other


def as_role(role: str, values: Any, name: str, forms: Set[str] | None = None) -> NDArray[Any]:
    """`values` as `Rows.extra[role]` holds them. `forms` are the whole column's `time_forms`."""
    column = _series(values)
    if role == "time":
        return seconds(column, name, time_forms(column) if forms is None else forms)
    return np.asarray(_subjects(column) if role == "subject" else _weights(column, name))


def _series(values: Any) -> Any:
    import pandas as pd

    if not isinstance(values, pd.Series):
        values = pd.Series(values if hasattr(values, "tz") else one_column(np.asarray(values)))
    return values.str.decode("utf-8") if values.dtype.kind == "S" else values


def with_columns(data: Dataset, **columns: Any) -> Dataset:
    """`data` with an array as its "group", "subject", "time" or "weight". None changes nothing."""
    for role, given in columns.items():
        if given is None:
            continue
        if not isinstance(data, MemoryDataset | DaskDataset):
            raise InputError(
                f"an array of {role}s goes with data in memory or in Dask; "
                f"for {data.name} name a column, as in {role}=COLUMN"
            )
        lazy = isinstance(data, DaskDataset)
        if isinstance(data, DaskDataset):
            rows = data.partitions[0] if data.partitions else data.arrays["X"]
            require_one_order(data.name, rows, given, f"{role}s")
        values = one_column(of_known_shape(given)) if lazy else as_column(given)
        if values.shape != (data.n_rows,):
            raise InputError(
                f"{data.name} has unequal lengths: {data.n_rows:,} rows, {len(values):,} {role}s"
                if len(values.shape) == 1
                else f"the {role}s of {data.name} must be one column; their shape is {values.shape}"
            )
        data = _attached(data, role, values)
    return data


def take_arrays(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the roles that were given as values, not as the name of a column."""
    given = [role for role in DTYPES if not isinstance(keywords.get(role), str | int | None)]
    return {role: keywords.pop(role) for role in given}


def with_arrays(datasets: list[Dataset], arrays: Mapping[str, Any]) -> list[Dataset]:
    """Attach each role's values: the first input's array, or a list with one for each input."""
    for role, values in arrays.items():
        listed = isinstance(values, list | tuple) and any(np.ndim(each) for each in values[:2])
        if listed and len(values) != len(datasets):
            raise InputError(
                f"{role} must have an array, or None, for each of {len(datasets)} inputs"
            )
        pairs = list(zip_longest(datasets, values if listed else [values]))
        if role == "time":
            loaded = [(d.name, own) for d, own in pairs if isinstance(d, MemoryDataset)]
            agreed_forms({n: time_forms(_series(v)) for n, v in loaded if v is not None}, role)
        datasets = [
            data if own is None else with_columns(data, **{role: own}) for data, own in pairs
        ]
    return datasets


def _attached(data: MemoryDataset | DaskDataset, role: str, values: Any) -> Dataset:
    if role == "group":
        schema = replace(data.schema, grouped=True, group_names=())
    else:
        schema = replace(data.schema, roles={**data.schema.roles, role: role})
    if isinstance(data, MemoryDataset):
        values = values if role == "group" else as_role(role, values, data.name)
        return replace(data, schema=schema, rows=data.rows.assign(**{role: values}))
    if role != "group":
        meta = np.empty(0, DTYPES[role])
        values = values.map_blocks(_block_as_role, role, data.name, meta=meta, dtype=meta.dtype)
    return replace(data, schema=schema, arrays={**data.arrays, role: values})


def _block_as_role(values: Any, role: str, name: str) -> NDArray[Any]:
    return as_role(role, values, name)


def _subjects(column: Any) -> Any:
    """A hash of the text, in which 7, 7.0 and " 7" are one subject and "007" is another."""
    import pandas as pd

    places, distinct = pd.factorize(column)
    if distinct.dtype == object:
        distinct = distinct.map(lambda v: v.decode("latin-1") if isinstance(v, bytes) else str(v))
    text = (
        pd.Series(distinct).astype(str).str.strip().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    )
    hashes = pd.util.hash_array(text.to_numpy(object), categorize=False)
    hashes[(text == "").to_numpy()] = NO_SUBJECT
    return np.append(hashes, NO_SUBJECT)[places]


def _weights(column: Any, name: str) -> Any:
    import pandas as pd

    weights = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            f"{name} has a weight of {str(column.iloc[bad[0]])[:40]}; "
            "every row's must be a number, finite and not negative"
        )
    return weights
