"""Multi-source clipping, from the user's arguments to a plan."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lsss_dask.clipping import sample
from lsss_dask.clipping.graph import build
from lsss_dask.clipping.inputs import open_clip_inputs, protected_sources, require_sources
from lsss_dask.clipping.result import Clipping
from lsss_dask.clipping.scoring import Request
from lsss_dask.clipping.summary import Described
from lsss_dask.data.options import ReadOptions
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.settings import DEFAULT_MAX_SHARE, DEFAULT_REFERENCE_ROWS, ClipSettings
from lsss_dask.store.files import PathLike


def clip(
    sources: Any,
    out: PathLike | None = None,
    client: Any = None,
    seed: int = 0,
    *,
    groups: Any = None,
    max_share: float = DEFAULT_MAX_SHARE,
    count: int | None = None,
    protect: Any = (),
    one_by_one: bool = False,
    ignore_labels: bool = False,
    reference_rows: int = DEFAULT_REFERENCE_ROWS,
    overwrite: bool = False,
    progress: bool | None = None,
    **reading: Any,
) -> Clipping:
    """Find the rows that are peculiar to their own source, and keep what the sources share.

    Barnes, Gisolfi, Fiterau and Dubrawski, "Leveraging Common Structure to Improve Prediction
    across Related Datasets", 2015.

    Parameters
    ----------
    sources
        A list or dict of data sets, each an `(X, y)` pair, a DataFrame, or the path or URL of a
        Zarr group or table file. Or one data set, with `groups` or `group=COLUMN`. Without
        labels, rows are compared whatever their class.
    out, overwrite, client, progress
        As for `select`.
    groups
        For one data set, the source of each row.
    max_share
        The largest share of its rows that any source may lose.
    count
        Remove this many rows in all. By default, removal stops when no row stands out.
    protect
        Sources that lose no rows: their names or groups, or their positions in the list.
    one_by_one
        Remove one reference row per step, as in the paper. Batches are much faster.
    ignore_labels
        Compare rows whatever their class.
    reference_rows
        The sample of each class of each source that rows are compared with. A quirk needs about
        ten rows in it to be seen, and time grows in proportion.
    **reading
        How to read the inputs, such as `label="quality"`: the fields of `ReadOptions`.
    """
    plan = plan_clip(
        sources, out=out, seed=seed, groups=groups, max_share=max_share, count=count,
        protect=protect, one_by_one=one_by_one, ignore_labels=ignore_labels,
        reference_rows=reference_rows, overwrite=overwrite, **reading,
    )  # fmt: skip
    return run(plan, client, progress)


def plan_clip(
    sources: Any,
    *,
    out: PathLike | None = None,
    groups: Any = None,
    protect: Any = (),
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> Plan[Clipping]:
    """Check the inputs and build the graph, reading no row of a stored source."""
    own = {name: options.pop(name) for name in vars(ClipSettings()) if name in options}
    settings, reading = ClipSettings(**own), ReadOptions(**options)
    given = open_clip_inputs(sources, groups, reading, settings.ignore_labels, out, overwrite)
    several = isinstance(protect, Iterable) and not isinstance(protect, str)
    schema = given.datasets[0].schema
    request = Request(
        settings,
        tuple(protect) if several else (protect,),
        tuple(data.name for data in given.datasets),
        given.grouped,
        tuple(schema.categories),
        sample.by_class if given.by_class else sample.all_alike,
    )
    if not given.grouped:
        request.limits(given.known_names, np.array([data.n_rows for data in given.datasets]))
    elif given.known_names:
        require_sources(given.known_names)
        protected_sources(request.protect, given.known_names, grouped=True)
    described = Described(
        settings=settings,
        grouped=given.grouped,
        by_class=given.by_class,
        schema=schema,
        origins=tuple(data.origin for data in given.datasets),
        notes=tuple(dict.fromkeys(note for data in given.datasets for note in data.notes)),
    )
    return build(given, request, described)
