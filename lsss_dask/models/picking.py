"""Which of a table's columns a user's model asks for, read from its settings and its code."""

import inspect
import re
from collections.abc import Iterator, Sequence
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from lsss_dask.models.parts import is_custom, library_of, parts_of, settings_of

_MAY_BE_POSITIONS = """categorical_features categorical_feature cat_features text_features
    monotonic_cst monotone_constraints feature_types"""
_NAMED_PARTS = ("steps", "transformers", "transformer_list", "estimators")


def picked(model: Any, frame: Any, identifiers: Sequence[Any]) -> set[Any]:
    """Return the columns that the model names, numbers or selects by type.

    A type never selects an identifier: whoever asks for "the numbers" means no record number.
    """
    found = {word for part in parts_of(model) for word in _words_of(part)}
    selectors = _selectors(model)
    if "skrub" in map(library_of, parts_of(model)):  # it has an encoder for every type
        selectors.append(list)
    for selector in selectors:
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


def fitted_names(model: Any) -> list[str] | None:
    """Return the columns that a model was fitted on, if they had names."""
    names = getattr(model, "feature_names_in_", None)
    names = getattr(model, "feature_names_", None) if names is None else names
    if names is None or all(re.fullmatch(r"(Column_)?\d+", name) for name in names):
        return None
    return list(map(str, names))


def _selectors(model: Any) -> list[Any]:
    """Return the column selectors of the first ColumnTransformer; later ones see its output."""
    first = next((part for part in parts_of(model) if hasattr(part, "transformers")), None)
    return [each[2] for each in getattr(first, "transformers", ())]


def _is_positional(selector: Any) -> bool:
    if isinstance(selector, slice):
        return not isinstance(selector.start, str) and not isinstance(selector.stop, str)
    return np.asarray(selector, object).size > 0 and all(
        isinstance(each, int | np.integer | np.bool_) for each in np.asarray(selector, object).flat
    )


def _words_of(part: Any) -> Iterator[str]:
    """Yield the strings in a part's settings, and in its methods if the user wrote them."""
    values = [
        [each[1:] for each in value] if name in _NAMED_PARTS else value
        for name, value in settings_of(part).items()
    ]
    own = is_custom(part) and library_of(part) != "skrub"
    return _words([values, list(vars(type(part)).values()) if own else ()], set())


def _words(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    inner: Any = ()
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        inner = value.items()
    elif isinstance(value, list | tuple | set | frozenset):
        inner = value
    elif getattr(value, "ndim", 0) == 1 and value.dtype.kind in "OU":
        inner = list(value)
    elif isinstance(value, CodeType):
        inner = value.co_consts, value.co_names  # table["opened"], and table.opened
    elif isinstance(value, FunctionType) and value not in seen:
        seen.add(value)
        used = inspect.getclosurevars(value)
        module = value.__module__
        nearby = [v for v in used.globals.values() if getattr(v, "__module__", module) == module]
        inner = value.__code__, value.__defaults__, list(used.nonlocals.values()), nearby
    elif isinstance(value, partial):
        inner = value.func, value.args, value.keywords
    for each in inner:
        yield from _words(each, seen)
