"""The options of the commands that take a target and its sources."""

import ast
import importlib
from collections.abc import Callable
from typing import Any

import click

from lsss_dask import settings
from lsss_dask_cli.options import together

input_options: Callable[[Any], Any] = together(
    click.option("--target", metavar="PATH", help="The labelled data you care about."),
    click.option(
        "--source",
        "sources",
        required=True,
        multiple=True,
        metavar="PATH",
        help="Repeat for several.",
    ),
    click.option(
        "--target-group",
        metavar="NAME",
        help="Instead of --target: the --group of the source that is the target.",
    ),
)

task_option = click.option(
    "--task",
    type=click.Choice(list(settings.METRICS_OF), case_sensitive=False),
    help="Whether labels are classes or numbers.  [default: judged from the labels]",
)

metric_option = click.option(
    "--metric",
    type=click.Choice(settings.METRICS, case_sensitive=False),
    help="What to validate by.  [default: auc, or r2 for numbers]",
)


def _estimator(context: click.Context, option: click.Parameter, given: str | None) -> Any:
    """A kind's name as it is, or an instance from `package.Class(name=literal, ...)`."""
    if given is None or given.lower() in settings.ESTIMATORS:
        return given and given.lower()
    try:
        parsed = ast.parse(given.strip(), mode="eval").body
        call = parsed if isinstance(parsed, ast.Call) else ast.Call(parsed, [], [])
        module, _, name = ast.unparse(call.func).rpartition(".")
        parameters = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
        kind = getattr(importlib.import_module(module), name)
        if call.args or not hasattr(kind, "fit"):
            raise TypeError("that is not a model with named parameters")
        return kind(**parameters)
    except (SyntaxError, ValueError, TypeError, ImportError, AttributeError) as error:
        raise click.BadParameter(
            f"give {', '.join(settings.ESTIMATORS)}, or a class such as "
            f"'lightgbm.LGBMClassifier(num_leaves=15)' ({error})"
        ) from None


estimator_option = click.option(
    "--estimator",
    metavar="MODEL",
    callback=_estimator,
    help="The model that you will train: boosting, linear, forest, or a class with parameters, "
    "as in 'xgboost.XGBClassifier(max_depth=4)'.  [default: boosting; linear if sparse or wide]",
)


def one_or_several(sources: tuple[str, ...]) -> str | list[str]:
    return sources[0] if len(sources) == 1 else list(sources)
