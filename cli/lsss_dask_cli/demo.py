"""lsss-dask demo"""

from typing import Any

import click

import lsss_dask
from lsss_dask_cli import options
from lsss_dask_cli.launch import computing
from lsss_dask_cli.printing import print_json, print_selection, print_table, say


@click.command()
@click.option("--out", metavar="PATH", help="Also store the result, to try `report` on.")
@options.cluster_options
@options.json_option
def demo(out: str | None, workers: int | None, scheduler: str | None, as_json: bool) -> None:
    """Run the main job on handwritten digits, offline, in seconds.

    \b
    Example:
      lsss-dask demo --out demo.zarr
    """
    from lsss_dask.examples import digits

    example = digits()
    with computing(workers, scheduler) as client:
        result = lsss_dask.select(example.target, example.sources, out=out, client=client)
    accuracies = {
        "the target alone": _accuracy(example, [0.0 for _ in result]),
        "the target and every source row": _accuracy(example, [1.0 for _ in result]),
        "the target and the selection": _accuracy(example, [each.weights for each in result]),
    }
    if as_json:
        print_json({**result.to_dict(), "accuracy": accuracies})
        return
    say(
        f"The target is {len(example.target[1])} handwritten digits. Two sources have more of "
        "them,\nbut one source's labels were typed one key to the right.\n"
    )
    print_selection(result)
    say("")
    rows = [(name, f"{accuracy:.1%}") for name, accuracy in accuracies.items()]
    print_table(["a linear SVM trained on", "accuracy on unseen digits"], rows)


def _accuracy(example: Any, source_weights: list[Any]) -> float:
    import numpy as np

    from lsss_dask.models import defaults, training

    pairs = [example.target, *example.sources.values()]
    X, y = (np.concatenate(column) for column in zip(*pairs, strict=True))
    given = zip([1.0, *source_weights], pairs, strict=True)
    weights = np.concatenate([np.broadcast_to(each, len(labels)) for each, (_, labels) in given])
    kept = weights > 0
    model = training.fit(defaults.linear_svm(), X[kept], y[kept], weights[kept])
    return float(model.score(*example.test))
