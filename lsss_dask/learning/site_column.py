"""Rows with one more column, a category that says which site each is from. The target is 0."""

from dataclasses import replace

from lsss_dask.arrays import Ints
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.models.transfer.sites import with_site_column


def schema_with_site(schema: Schema, n_sites: int) -> Schema:
    name, taken = "site", {*(schema.feature_names or ()), *schema.frame, *schema.left_out}
    while name in taken:
        name += "_"
    return replace(
        schema,
        n_features=schema.n_features + 1,
        feature_names=schema.feature_names and (*schema.feature_names, name),
        categories={**schema.categories, schema.n_features: tuple(map(str, range(n_sites)))},
        frame=schema.frame and {**schema.frame, name: "category of int64"},
    )


def with_site(rows: Rows, sites: Ints, schema: Schema) -> Rows:
    """Return the rows with a column of `sites`, which `schema` must have already."""
    frame = rows.frame
    if frame is not None:
        import pandas as pd

        column = pd.Categorical(sites, range(len(schema.categories[schema.n_features - 1])))
        frame = frame.copy(deep=False)
        is_named = isinstance(frame.columns[0], str)  # scikit-learn refuses a mixture
        frame[list(schema.frame)[-1] if is_named else max(frame.columns) + 1] = column
    return replace(rows, X=with_site_column(rows.X, sites), frame=frame)
