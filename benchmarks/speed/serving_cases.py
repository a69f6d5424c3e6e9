"""One row's prediction, and many rows' contributions, beside LightGBM. Each is on one thread."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import lsss_dask
import timing
from lsss_dask.models.attribution.tree_shap import TreeShap
from lsss_dask.models.trees import read_booster
from workloads import Workshop, dense, tickets

N_TARGET, N_SOURCE, N_NEW = 300, 5_000, 1_000


def microseconds(work: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    """The median processor time of a call."""
    times = []
    for each in inputs:
        start = time.thread_time()
        work(each)
        times.append(time.thread_time() - start)
    return 1e6 * float(np.median(times))


def with_text() -> tuple[float, float]:
    """The time a row of a large frame with a text column: ours, and after scikit-learn's tf-idf."""
    known, new = (tickets(n)[["subject", "price", "y"]] for n in (N_TARGET + N_SOURCE, 50 * N_NEW))
    ours = lsss_dask.fit(known[:N_TARGET], known[N_TARGET:], label="y")
    columns = make_column_transformer((TfidfVectorizer(), "subject"), ("passthrough", ["price"]))
    theirs = make_pipeline(columns, lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)).fit(
        known, known.y
    )
    own, peer = (
        microseconds(model.predict_proba, [new] * 3) / len(new) for model in (ours, theirs)
    )
    return own, peer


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
        "many rows with text": with_text(),
        "contributions": (microseconds(ours.contributions, [new] * 3) / N_NEW, parts),
        "those of LightGBM's trees": (microseconds(kernel, [X[-N_NEW:]] * 3) / N_NEW, parts),
    }
    timing.header("job", "µs a row", "LightGBM's, on a frame", "times")
    for name, (own, peer) in cases.items():
        timing.row(name, f"{own:,.1f}", f"{peer:,.1f}", f"{peer / own:.1f}")
