"""Looking inside a user's model, which may be a pipeline, a search or an ensemble of others."""

from copy import deepcopy
from typing import Any

from sklearn.base import clone

BOOSTERS = ("lightgbm", "xgboost", "catboost")


def parts_of(model: Any) -> list[Any]:
    """Return the model itself, and every estimator inside it."""
    inner = model.get_params().values()
    return [model, *(p for p in inner if hasattr(p, "get_params") and not isinstance(p, type))]


def settings_of(part: Any) -> dict[str, Any]:
    return dict(part.get_params(deep=False))


def library_of(part: Any) -> str:
    """Return the boosting library that it derives from, or else the package that defines it."""
    packages = [kind.__module__.partition(".")[0] for kind in type(part).__mro__]
    return next((package for package in packages if package in BOOSTERS), packages[0])


def is_custom(part: Any) -> bool:
    """Whether it comes from none of the libraries whose needs we know."""
    return library_of(part) not in ("sklearn", "imblearn", *BOOSTERS)


def reads_tables(part: Any) -> bool:
    """Whether it is made for a table's own columns."""
    return (
        hasattr(part, "transformers")  # a ColumnTransformer
        or hasattr(part, "inverse_func")  # a FunctionTransformer
        or type(part).__name__.endswith(("Encoder", "SMOTEN", "SMOTENC"))
        or (library_of(part) == "catboost" and "text_features" in settings_of(part))
    )


def takes_documents(model: Any) -> bool:
    """Whether its first step is one of scikit-learn's vectorisers of text."""
    first = next((part.steps[0][1] for part in parts_of(model) if hasattr(part, "steps")), None)
    return hasattr(first, "build_analyzer")


def takes_categories(part: Any) -> bool:
    return library_of(part) in BOOSTERS or settings_of(part).get("categorical_features") is not None


def grows_trees(model: Any) -> bool:
    return any(library_of(p) in BOOSTERS or "max_depth" in settings_of(p) for p in parts_of(model))


def from_library(model: Any, *libraries: str) -> list[Any]:
    return [part for part in parts_of(model) if library_of(part) in libraries]


def unfitted_copy(model: Any) -> Any:
    if library_of(model) == "catboost":
        return type(model)(**model.get_params())
    try:
        return clone(model)
    except RuntimeError:  # CatBoost hands out copies of its lists, which `clone` takes for a fault
        return deepcopy(model)
