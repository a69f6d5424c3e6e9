"""lsss-dask demo"""

from typing import Any

import click

import lsss_dask
from lsss_dask_cli import options
from lsss_dask_cli.launch import computing
from lsss_dask_cli.printing import notice, print_json, print_table, say

_INTRODUCTION = """\
ours.csv has 40 handwritten digits. theirs.csv has more from two writers, but one's labels were
typed one key to the right. This is what the two commands do with them:

  lsss-dask fit --target ours.csv --source theirs.csv --label digit --group writer --out model.zarr
  lsss-dask predict model.zarr new.csv --to predictions.csv
"""


@click.command()
@click.option("--out", metavar="PATH", help="Also store the model, to try `report` on.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier result there.")
@options.cluster_options
@options.json_option
def demo(
    out: str | None, overwrite: bool, workers: int | None, scheduler: str | None, as_json: bool
) -> None:
    """Fit a model to handwritten digits and predict with it, offline.

    \b
    Example:
      lsss-dask demo --out demo.zarr
    """
    from lsss_dask.examples import digit_tables

    (notice if as_json else say)(_INTRODUCTION)
    ours, theirs, new = digit_tables()
    with computing(workers, scheduler) as client:
        model = lsss_dask.fit(
            ours,
            theirs,
            out,
            client,
            label="digit",
            group="writer",
            overwrite=overwrite,
            progress=True,
        )
    predictions = {
        "LightGBM on the target alone": _boosted([ours], new),
        "LightGBM on everything pooled": _boosted([ours, theirs], new),
        "lsss-dask fit": model.predict(new),
    }
    accuracy = {name: float((each == new.digit).mean()) for name, each in predictions.items()}
    if as_json:
        print_json({"model": model.to_dict(), "accuracy": accuracy})
        return
    say(f"{model.verdict}\n")
    rows = [(name, f"{share:.1%}") for name, share in accuracy.items()]
    print_table(["model", f"accuracy on {len(new)} new digits"], rows)


def _boosted(tables: list[Any], new: Any) -> Any:
    import pandas as pd
    from lightgbm import LGBMClassifier

    rows, pixels = pd.concat(tables), new.columns.drop("digit")
    model = LGBMClassifier(n_jobs=1, verbose=-1)  # threads slow so small a fit
    return model.fit(rows[pixels], rows.digit).predict(new[pixels])
