"""Looking inside a user's model, which may be a pipeline, a search or an ensemble of others."""

from copy import deepcopy
from typing import Any

from sklearn.base import clone

BOOSTERS = ("lightgbm", "xgboost", "catboost")


def parts_of(model: Any) -> list[Any]:
    """The model itself, and every estimator inside it."""
    inner = model.get_params().values()
    return [model, *(p for p in inner if hasattr(p, "get_params") and not isinstance(p, type))]


def settings_of(part: Any) -> dict[str, Any]:
    return dict(part.get_params(deep=False))


def library_of(part: Any) -> str:
    """The boosting library that it derives from, or else the package that defines it."""
    packages = [kind.__module__.partition(".")[0] for kind in type(part).__mro__]
    return next((package for package in packages if package in BOOSTERS), packages[0])


def from_library(model: Any, *libraries: str) -> list[Any]:
    return [part for part in parts_of(model) if library_of(part) in libraries]


def unfitted_copy(model: Any) -> Any:
    if library_of(model) == "catboost":
        return type(model)(**model.get_params())
    try:
        return clone(model)
    except RuntimeError:  # CatBoost hands out copies of its lists, which `clone` takes for a fault
        return deepcopy(model)
