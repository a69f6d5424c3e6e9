"""One row's prediction, and many rows' contributions, beside LightGBM. Each is on one thread."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

import lsss_dask
import timing
from lsss_dask.models.attribution.tree_shap import TreeShap
from lsss_dask.models.trees import read_booster
from workloads import Workshop, dense

N_TARGET, N_SOURCE, N_NEW = 300, 5_000, 1_000


def microseconds(work: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    """The median processor time of a call."""
    times = []
    for each in inputs:
        start = time.thread_time()
        work(each)
        times.append(time.thread_time() - start)
    return 1e6 * float(np.median(times))


def report(_: Workshop) -> None:
    X, y = dense(N_TARGET + N_SOURCE + N_NEW)
    rows = pd.DataFrame(X).add_prefix("x")
    known, new, y = rows[:-N_NEW], rows[-N_NEW:], y[:-N_NEW]
    ours = lsss_dask.fit((known[:N_TARGET], y[:N_TARGET]), (known[N_TARGET:], y[N_TARGET:]))
    theirs = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(known, y)
    frames, same_trees = [new[i : i + 1] for i in range(300)], read_booster(theirs.booster_)
    kernel = partial(TreeShap(same_trees, np.arange(X.shape[1])), slopes=np.ones((N_NEW, 1)))

    one_row = microseconds(theirs.predict_proba, frames)
    parts = microseconds(partial(theirs.predict, pred_contrib=True), [new] * 3) / N_NEW
    cases = {
        "a dict": (microseconds(ours.predict_proba, new.to_dict("records")), one_row),
        "a frame of one row": (microseconds(ours.predict_proba, frames), one_row),
        "contributions": (microseconds(ours.contributions, [new] * 3) / N_NEW, parts),
        "those of LightGBM's trees": (microseconds(kernel, [X[-N_NEW:]] * 3) / N_NEW, parts),
    }
    timing.header("job", "µs a row", "LightGBM's, on a frame", "times")
    for name, (own, peer) in cases.items():
        timing.row(name, f"{own:,.0f}", f"{peer:,.0f}", f"{peer / own:.1f}")
