"""What each member of the model buys: the change in its score when that one is removed.

    python benchmarks/members.py --data FOLDER

FOLDER is as in site_tasks.py. Targets have 20, 100 or 300 rows.
See docs/model.md.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer import SourceModel, TargetModel, adapt, blending, fit_source
from lsss_dask.models.transfer.priors import Priors
from lsss_dask.models.transfer.training import tuning_for
from lsss_dask.tasks.likelihood import Classes, Numbers
from site_tasks import LABEL, SITE, Task, site_tasks

WHOLE = "nothing"


def as_rows(table: pd.DataFrame) -> Rows:
    features = table.drop(columns=[LABEL, SITE], errors="ignore")
    codes = {
        name: c.cat.codes.replace(-1, np.nan)
        for name, c in features.select_dtypes("category").items()
    }
    rows = Rows(features.assign(**codes).to_numpy(np.float32), table[LABEL].to_numpy())
    return rows.assign(site=pd.factorize(table[SITE])[0] if SITE in table else None)


def variants(source: SourceModel, rows: Rows, target: Rows) -> Iterator[tuple[str, TargetModel]]:
    """The model with each thing removed. `rows` are the source's."""
    tuning = tuning_for(source.likelihood)
    sources = {
        WHOLE: source,
        "the source's trees": only(source, rows, unfolded=None),
        "the source's network": only(source, rows, heads=None),
        "the pooled model": replace(source, pooled=None),
        "the priors that the sites set": replace(
            source, priors=Priors.broad(tuning, source.dispersion**0.5)
        ),
    }
    for name, each in sources.items():
        yield name, adapt(each, target).model
    hedges = blending.hedges
    for name in ("forest", "guided forest", "boosted trees"):

        def others(*given, name=name):
            return {key: member for key, member in hedges(*given).items() if key != name}

        with patch.object(blending, "hedges", others):
            yield f"the target's {name}", adapt(source, target).model


def only(source: SourceModel, rows: Rows, **removed: None) -> SourceModel:
    """Without a part, and with the other scaled up to take its place on these rows."""
    whole, rest = (
        each.mixture(source.shares[:, None])(rows.X)
        for each in (source, replace(source, **removed))
    )
    factor = whole.std() / (rest.std() or 1)
    unfolded, heads = source.unfolded, source.heads
    unfolded = replace(unfolded, trees=unfolded.trees.with_values(factor * unfolded.trees.values))
    heads = replace(heads, weights=factor * heads.weights, bias=factor * heads.bias)
    bias = whole.mean(axis=0) - factor * (rest.mean(axis=0) - source.bias)
    return replace(source, **{"unfolded": unfolded, "heads": heads, "bias": bias} | removed)


def score(task: Task, test: Rows, model: TargetModel) -> float:
    predicted = model.predict(test.X)
    if not task.n_classes:
        return r2_score(test.y, predicted)
    return np.mean([roc_auc_score(test.y == c, predicted[:, c]) for c in np.unique(test.y)])


def changes(task: Task) -> Iterator[dict]:
    rows, target, test = map(as_rows, (task.source, task.target, task.test))
    categorical = np.flatnonzero(task.target.drop(columns=LABEL).dtypes == "category")
    source = fit_source(rows, Classes(task.n_classes) if task.n_classes else Numbers(), categorical)
    metric = "AUC" if task.n_classes else "R²"
    target = target[:20] if len(target) == 50 else target
    case = "spoiled" if task.spoiled else "20 rows" if len(target) == 20 else "100 or 300 rows"
    scores = {name: score(task, test, model) for name, model in variants(source, rows, target)}
    for name, value in scores.items():
        yield {"without": name, "metric": metric, "case": case, "change": value - scores[WHOLE]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tasks = (task for task in site_tasks(options.data, options.seed) if len(task.target) <= 300)
    found = pd.DataFrame(change for task in tasks for change in changes(task))
    table = found.pivot_table("change", "without", ["metric", "case"], sort=False)
    print(table.drop(WHOLE).sort_index(axis=1).round(4).to_string())


if __name__ == "__main__":
    main()
