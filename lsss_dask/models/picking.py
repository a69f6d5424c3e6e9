"""Which columns of a table a user's model asks for, beyond those that are our own features."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lsss_dask.models.parts import library_of, parts_of, settings_of

_MAY_BE_POSITIONS = """categorical_features categorical_feature cat_features text_features
    monotonic_cst monotone_constraints feature_types"""
_NAMED_PARTS = ("steps", "transformers", "transformer_list", "estimators")


def picked(model: Any, frame: Any, identifiers: Sequence[Any]) -> set[Any]:
    """The columns that its settings name, number or select by type.

    A type never selects an identifier: whoever asks for "the numbers" means no record number.
    """
    found = {text for part in parts_of(model) for text in _texts_in_settings(part)}
    for selector in _selectors(model):
        if callable(selector):
            shown = frame if getattr(selector, "pattern", None) else frame.drop(columns=identifiers)
            chosen = selector(shown)
            found.update(shown.columns[chosen] if _is_positional(chosen) else np.ravel(chosen))
        elif _is_positional(selector):
            found.update(np.ravel(frame.columns[selector]))
        elif isinstance(selector, slice):
            found.update(frame.loc[:, selector].columns)
    return found


def counts_columns(model: Any) -> bool:
    """Whether it knows columns by position, so that taking one away would shift the others."""
    own = (settings_of(part).get(n) for part in parts_of(model) for n in _MAY_BE_POSITIONS.split())
    return any(map(_is_positional, [*_selectors(model), *own]))


def named_in(error: Exception, columns: Sequence[Any]) -> set[Any]:
    """Code that picks its columns itself shows which by failing without them."""
    return {column for column in columns if repr(column) in f"{error} {error.__cause__}"}


def fitted_names(model: Any) -> list[str] | None:
    """The columns that a model was fitted on, if they had names."""
    names = getattr(model, "feature_names_in_", None)
    names = getattr(model, "feature_names_", None) if names is None else names
    if names is None or all(re.fullmatch(r"(Column_)?\d+", name) for name in names):
        return None
    return list(map(str, names))


def reads_text(model: Any) -> bool:
    """Whether it has a part that is made for a table's own columns."""
    return any(
        hasattr(part, "transformers")  # a ColumnTransformer
        or hasattr(part, "inverse_func")  # a FunctionTransformer
        or type(part).__name__.endswith(("Encoder", "SMOTEN", "SMOTENC"))
        or (library_of(part) == "catboost" and "text_features" in settings_of(part))
        for part in parts_of(model)
    )


def _selectors(model: Any) -> list[Any]:
    """Of its first ColumnTransformer. A later one picks among what that one made."""
    first = next((part for part in parts_of(model) if hasattr(part, "transformers")), None)
    return [each[2] for each in getattr(first, "transformers", ())]


def _is_positional(selector: Any) -> bool:
    if isinstance(selector, slice):
        return not isinstance(selector.start, str) and not isinstance(selector.stop, str)
    return np.asarray(selector, object).size > 0 and all(
        isinstance(each, int | np.integer | np.bool_) for each in np.asarray(selector, object).flat
    )


def _texts_in_settings(part: Any) -> Iterator[str]:
    for name, value in settings_of(part).items():
        yield from _texts([each[1:] for each in value] if name in _NAMED_PARTS else value)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.items()))
    elif isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) == 1:
        for each in value:
            yield from _texts(each)
