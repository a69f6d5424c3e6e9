"""Multi-source clipping, from the user's arguments to a plan."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lsss_dask.clipping.graph import build
from lsss_dask.clipping.inputs import (
    ClipInputs,
    open_clip_inputs,
    protected_sources,
    require_sources,
)
from lsss_dask.clipping.result import Clipping
from lsss_dask.clipping.sample import ClipRequest
from lsss_dask.clipping.summary import ClipDescription
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import take_arrays
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.settings import DEFAULT_REFERENCE_ROWS, PAPER_MAX_SHARE, ClipSettings
from lsss_dask.store.files import PathLike

_KEYWORDS = (*vars(ClipSettings()), "groups", "protect", "out", "overwrite", "client", "progress")


def clip(
    sources: Any,
    out: PathLike | None = None,
    client: Any = None,
    seed: int = 0,
    *,
    groups: Any = None,
    rule: str | None = None,
    task: str | None = None,
    metric: str | None = None,
    max_share: float | None = None,
    count: int | None = None,
    protect: Any = (),
    one_by_one: bool = False,
    ignore_labels: bool = False,
    reference_rows: int = DEFAULT_REFERENCE_ROWS,
    overwrite: bool = False,
    progress: bool | None = None,
    **reading: Any,
) -> Clipping:
    """Remove the rows whose labels contradict the other sources, if that helps a source left out.

    Wide regions and whole sources are found by the consensus of the others. Clusters are found by
    the score of Barnes, Gisolfi, Fiterau and Dubrawski, "Leveraging Common Structure to Improve
    Prediction across Related Datasets", 2015.

    Parameters
    ----------
    sources
        A list or dict of data sets, each an `(X, y)` pair, a DataFrame, or the path or URL of a
        Zarr group or table file. Or one data set, with `groups` or `group=COLUMN`.
    out, overwrite, client, progress, task, metric
        As for `select`.
    groups
        For one data set, the source of each row.
    rule
        "auto" removes regions and clusters that contradict the others, and only if that helps;
        without labels it cannot tell, and keeps all. "paper" removes all rows that stand out.
        The default is "auto", or "paper" with `count`, `one_by_one` or `ignore_labels`.
    max_share
        The largest share of its rows that any source may lose. By default "paper" takes up to a
        fifth, and "auto" as much as is faulty.
    count
        Remove this many rows in all, those that stand out most.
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
        `subject`, `time` and `weight` may also be arrays, or lists with one for each source.
    """
    plan = plan_clip(
        sources, out=out, seed=seed, groups=groups, max_share=max_share, count=count,
        protect=protect, one_by_one=one_by_one, ignore_labels=ignore_labels,
        reference_rows=reference_rows, overwrite=overwrite, rule=rule, task=task, metric=metric,
        client=client, **reading,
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
    settings, arrays = _settings(**own), take_arrays(options)
    reading = ReadOptions.of(options, _KEYWORDS)
    given = open_clip_inputs(sources, groups, reading, settings, out, overwrite, client, arrays)
    several = isinstance(protect, Iterable) and not isinstance(protect, str)
    names, schema = tuple(data.name for data in given.datasets), given.datasets[0].schema
    protect = tuple(protect) if several else (protect,)
    request = ClipRequest(settings, protect, names, given.grouped, schema)
    if not given.grouped:
        request.limits(given.known_names, np.array([data.n_rows for data in given.datasets]))
    elif given.known_names:
        require_sources(given.known_names)
        protected_sources(request.protect, given.known_names, grouped=True)
    notes = [note for data in given.datasets for note in data.notes]
    described = ClipDescription(
        settings=settings,
        grouped=given.grouped,
        by_class=given.by_class,
        schema=schema,
        origins=tuple(data.origin for data in given.datasets),
        notes=tuple(dict.fromkeys([*notes, *_unused(given, settings)])),
        label=reading.label,
        encoder=given.encoder.concealed([np.empty((0, schema.n_features))])
        if schema.derived
        else None,
    )
    return build(given, request, described)


def _settings(
    rule: str | None = None, max_share: float | None = None, **others: Any
) -> ClipSettings:
    """Return the settings. The rule defaults to "paper" if an option that only it has is given."""
    papers = (
        others.get("count") is not None or others.get("one_by_one") or others.get("ignore_labels")
    )
    rule = rule or ("paper" if papers else "auto")
    if max_share is None:
        max_share = PAPER_MAX_SHARE if rule == "paper" else 1
    return ClipSettings(rule=rule, max_share=max_share, **others)


def _unused(given: ClipInputs, settings: ClipSettings) -> Iterator[str]:
    """Yield a note on what became of the options that only the test of the removal uses."""
    roles = list(dict.fromkeys(role for data in given.datasets for role in data.schema.roles))
    if settings.rule == "auto" and given.by_class:
        if "time" in roles:
            yield "Each source was tested with models that were trained on earlier rows only."
        return
    roles += ["metric"] * bool(settings.metric) + ["task"] * bool(
        settings.task and not given.by_class
    )
    if roles:
        yield f"No model was trained or tested, so nothing depends on the {' or the '.join(roles)}."
