"""A row's subject, time and weight: whatever form they come in, as the arrays that jobs use."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lsss_dask.data.dask_arrays import DaskDataset, of_known_shape, require_one_order
from lsss_dask.data.dataset import Dataset, MemoryDataset, as_column, one_column
from lsss_dask.errors import InputError

DTYPES = {"subject": np.uint64, "time": np.float64, "weight": np.float64}
NO_SUBJECT = np.uint64(0)  # a row with no value is independent of every other

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_DAY_AND_MONTH = r"^\s*(\d\d?)([-/.])(\d\d?)[-/.]\d\d"


def as_role(role: str, values: Any, name: str, orders: Collection[str] = ()) -> NDArray[Any]:
    """`values` as `Rows.extra[role]` holds them. `orders` are the whole column's `date_orders`."""
    import pandas as pd

    column = values if isinstance(values, pd.Series) else pd.Series(one_column(np.asarray(values)))
    if column.dtype.kind == "S":
        column = column.str.decode("utf-8")
    if role == "time":
        return np.asarray(_times(column, name, orders), np.float64)
    return np.asarray(_subjects(column) if role == "subject" else _weights(column, name))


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
    """Each role's values are those of the first input, or a list that has each input's."""
    for role, values in arrays.items():
        listed = isinstance(values, list | tuple) and any(np.ndim(each) for each in values[:2])
        if listed and len(values) != len(datasets):
            raise InputError(
                f"{role} must have an array, or None, for each of {len(datasets)} inputs"
            )
        pairs = zip_longest(datasets, values if listed else [values])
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


def _times(column: Any, name: str, orders: Collection[str]) -> Any:
    """Numbers as they are, and dates as seconds since 1970. A missing one is NaN."""
    import pandas as pd

    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind == "M":
        return _seconds(pd.to_datetime(column, utc=True))
    places, distinct = pd.factorize(column)
    text = pd.Series(distinct.map(str), dtype=str).str.strip()
    numeric = text.str.fullmatch(_NUMBER).to_numpy(bool)
    seconds = np.full(len(text) + 1, np.nan)
    seconds[:-1][numeric] = text[numeric].astype(float)
    seconds[:-1][~numeric] = _written_dates(text[~numeric], name, orders)
    return seconds[places]


def _written_dates(text: Any, name: str, orders: Collection[str]) -> Any:
    import pandas as pd

    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    seconds, rest = _seconds(dates), (dates.isna() & (text != "")).to_numpy()
    if rest.any():
        text = text[rest]
        orders = orders or date_orders(text)
        day_first = "day first" in orders or ("no slash" in orders and "month first" not in orders)
        how = {"format": "mixed", "dayfirst": day_first, "errors": "coerce"}
        clock = text.str.match(r"\d\d?:\d\d")  # alone, it would be given today's date
        seconds[rest] = _seconds(
            pd.to_datetime(text.mask(clock, "1970-01-01 " + text), utc=True, **how)
        )
        if len(bad := text[np.isnan(seconds[rest])]):
            raise InputError(
                f"the time column of {name} has {bad.iloc[0][:40]!r}, which is no date or number"
            )
    return seconds


def date_orders(text: Any) -> set[str]:
    """What dates such as 03/04/2024 show of their order. With no day over 12, slashes decide."""
    parts = text.str.extract(_DAY_AND_MONTH).dropna()
    shown = {
        "day first": parts[0].astype(int).gt(12),
        "month first": parts[2].astype(int).gt(12),
        "no slash": parts[1].ne("/"),
    }
    return {order for order, dates in shown.items() if dates.any()}


def _seconds(dates: Any) -> Any:
    values = dates.dt.tz_localize(None).to_numpy()
    return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _weights(column: Any, name: str) -> Any:
    import pandas as pd

    weights = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            f"{name} has a weight of {str(column.iloc[bad[0]])[:40]}; "
            "every row's must be a number, finite and not negative"
        )
    return weights
