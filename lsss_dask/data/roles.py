"""A row's subject, time and weight: whatever form they come in, as the arrays that jobs use."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from dask.base import compute, is_dask_collection
from numpy.typing import NDArray

from lsss_dask.data.dask_arrays import DaskDataset, of_known_shape, require_one_order
from lsss_dask.data.dataset import Dataset, MemoryDataset, as_column, one_column
from lsss_dask.data.times import agreed_forms, seconds, time_forms
from lsss_dask.errors import InputError

DTYPES = {"subject": np.uint64, "time": np.float64, "weight": np.float64}
NO_SUBJECT = np.uint64(0)  # a row with no value is independent of every other

_SAMPLED_RUNS, _ROWS_OF_A_RUN = 16, 1 << 15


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


def sampled_time_forms(read: Callable[[list[slice]], Iterable[Any]], n_rows: int) -> set[str]:
    """Return the `time_forms` of a lazy column, from runs of rows that are spread over it.

    They are settled once, or each block would decide for itself what 03/04/2024 is.
    """
    step = max(-(-n_rows // _SAMPLED_RUNS), _ROWS_OF_A_RUN)
    runs = [slice(first, min(first + _ROWS_OF_A_RUN, n_rows)) for first in range(0, n_rows, step)]
    return {form for values in read(runs) for form in time_forms(_series(values))}


def with_columns(data: Dataset, **columns: Any) -> Dataset:
    """`data` with an array as its "group", "subject", "time" or "weight". None changes nothing."""
    given = {role: [values] for role, values in columns.items() if values is not None}
    return _with_roles([data], given)[0]


def take_arrays(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the roles that were given as values, not as the name of a column."""
    given = [role for role in DTYPES if not isinstance(keywords.get(role), str | int | None)]
    return {role: keywords.pop(role) for role in given}


def with_arrays(datasets: list[Dataset], arrays: Mapping[str, Any]) -> list[Dataset]:
    """Attach each role's values: the first input's array, or a list with one for each input."""
    by_input = {}
    for role, values in arrays.items():
        is_list = isinstance(values, list | tuple)
        listed = is_list and any(np.ndim(each) for each in values[: len(datasets) + 1])
        if listed and len(values) != len(datasets):
            raise InputError(
                f"{role} must have an array, or None, for each of {len(datasets)} inputs"
            )
        by_input[role] = values if listed else [values]
    return _with_roles(datasets, by_input)


def _with_roles(datasets: list[Dataset], by_input: Mapping[str, Sequence[Any]]) -> list[Dataset]:
    datasets = list(datasets)
    for role, arrays in by_input.items():
        columns = {
            i: _column(datasets[i], role, values)
            for i, values in enumerate(arrays)
            if values is not None
        }
        timed = columns if role == "time" else {}
        forms = agreed_forms({datasets[i].name: _forms(v) for i, v in timed.items()}, role)
        for i, values in columns.items():
            datasets[i] = _attached(datasets[i], role, values, forms.get(datasets[i].name))
    return datasets


def _column(data: Dataset, role: str, given: Any) -> Any:
    """Return `given` as one value for each row of `data`, and as lazy as it is."""
    if isinstance(data, DaskDataset):
        rows = data.partitions[0] if data.partitions else data.arrays["X"]
        require_one_order(data.name, rows, given, f"{role}s")
        values = one_column(of_known_shape(given))
    elif isinstance(data, MemoryDataset):
        values = as_column(given)
    else:
        raise InputError(
            f"an array of {role}s goes with data in memory or in Dask; "
            f"for {data.name} name a column, as in {role}=COLUMN"
        )
    if values.shape != (data.n_rows,):
        raise InputError(
            f"{data.name} has unequal lengths: {data.n_rows:,} rows, {len(values):,} {role}s"
            if len(values.shape) == 1
            else f"the {role}s of {data.name} must be one column; their shape is {values.shape}"
        )
    return values


def _forms(times: Any) -> set[str]:
    if not is_dask_collection(times):
        return time_forms(_series(times))
    return sampled_time_forms(lambda runs: compute(*(times[run] for run in runs)), len(times))


def _attached(data: Dataset, role: str, values: Any, forms: Set[str] | None) -> Dataset:
    if role == "group":
        schema = replace(data.schema, grouped=True, group_names=())
    else:
        schema = replace(data.schema, roles={**data.schema.roles, role: role})
    if isinstance(data, MemoryDataset):
        values = values if role == "group" else as_role(role, values, data.name, forms)
        return replace(data, schema=schema, rows=data.rows.assign(**{role: values}))
    assert isinstance(data, DaskDataset)
    if role != "group":
        convert, meta = (
            partial(as_role, role, name=data.name, forms=forms),
            np.empty(0, DTYPES[role]),
        )
        values = values.map_blocks(convert, meta=meta, dtype=meta.dtype)
    return replace(data, schema=schema, arrays={**data.arrays, role: values})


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
