"""The best model for the target, from the user's arguments to a plan."""

from typing import Any

import numpy as np
from dask.base import is_dask_collection

from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.fitting.from_model import graph as from_model
from lsss_dask.fitting.from_model.inputs import model_among, open_target
from lsss_dask.fitting.graph import build
from lsss_dask.fitting.predictor import WrittenLabel
from lsss_dask.fitting.result import Model
from lsss_dask.fitting.sites import graph as sites
from lsss_dask.fitting.sites.inputs import open_sites
from lsss_dask.learning.inputs import TransferInputs, open_with_settings
from lsss_dask.readers.inputs import is_one_dataset
from lsss_dask.settings import DEFAULT_SAMPLE_ROWS, require_whole
from lsss_dask.store.files import PathLike

_CHOOSING_ROWS = ("rule", "max_rows", "balance")


def fit(
    target: Any,
    source: Any,
    out: PathLike | None = None,
    client: Any = None,
    seed: int = 0,
    *,
    sample_rows: int = DEFAULT_SAMPLE_ROWS,
    progress: bool | None = None,
    **options: Any,
) -> Model:
    """Fit a model of the target that learns from the sources as far as they agree with it.

    Parameters
    ----------
    target
        None for a model of every site of the source, and of a new one.
    source
        As for `select`; or an earlier model, open or stored, which stands for its own sources.
    out, client, seed, progress
        As for `select`. A stored model holds no pickles and no rows; `open_result` opens it.
    sample_rows
        Learn from a random sample of about this many source rows, or of fewer where a row has
        over 512 bytes. The verdict says when more would help.
    **options
        Any other of `select` that chooses no rows, such as `label`, `group`, `task`, `metric`,
        `subject`, `time` and `weight`. `estimator` is what the model is compared with, and
        `scorer`, `method`, `epsilon`, `folds` and `holdout` shape each source's set test.
    """
    given = {"out": out, "client": client, "seed": seed, "sample_rows": sample_rows}
    return run(plan_fit(target, source, **given, **options), client, progress)


def plan_fit(
    target: Any,
    source: Any,
    *,
    sample_rows: int = DEFAULT_SAMPLE_ROWS,
    scorer: Any = None,
    estimator: Any = None,
    **options: Any,
) -> Plan[Model]:
    """Check the inputs and build the graph, having read the target and surveyed the sources."""
    require_whole("sample_rows", sample_rows, 100, 100_000_000)
    if choosing := [name for name in _CHOOSING_ROWS if options.pop(name, None) is not None]:
        name, flag = choosing[0], choosing[0].replace("_", "-")
        raise InputError(f"fit chooses no rows, so it takes no {name} (--{flag}); run select")
    if earlier := model_among(source):
        given, settings = open_target(target, earlier, estimator, options)
        return from_model.build(given, settings, estimator, earlier)
    if target is None and options.get("target_group") is None:
        if scorer is not None or estimator is not None:
            raise InputError("a scorer and an estimator are for one target; give it, or neither")
        given, sizes, settings = open_sites(source, options)
        return sites.build(given, sizes, settings, sample_rows, _as_written(None, given))
    options["source_classes"] = True
    given, settings = open_with_settings(target, source, (scorer, estimator), options)
    classes = _as_written(source if given.skipped else target, given)
    return build(given, settings, scorer, estimator, sample_rows, classes)


def _as_written(data: Any, given: TransferInputs) -> tuple[WrittenLabel, ...]:
    """The classes as the user's own data has them, so that predictions compare equal."""
    if not given.task.n_classes:
        return ()
    written = {c: w for each in given.datasets[::-1] for c, w in each.written_labels.items()}
    is_pair = isinstance(data, tuple | list) and is_one_dataset(data)
    if is_pair and data[1] is not None and not is_dask_collection(data[1]):
        rows, own = given.target_data.load(), np.ravel(data[1])
        codes = given.task.encoded(rows, given.target_data.name).y
        numbers = given.target_data.row_numbers(0, len(rows))
        for code, first in zip(*np.unique(codes, return_index=True), strict=True):
            if code == given.task.n_classes:  # a wild label
                continue
            value = own[numbers[first]]
            value = value.item() if isinstance(value, np.generic) else value
            written[given.task.strata[code]] = (
                value if isinstance(value, WrittenLabel) else str(value)
            )
    if all(isinstance(value, bool) for value in written.values()) and written:
        written |= {0: False, 1: True}  # the target may have only one of them
    return tuple(written.get(label, label) for label in given.task.strata)
