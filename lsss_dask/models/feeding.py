"""Finding the form in which a user's model takes a table.

Nothing says whether a model can read text, so it is offered each form that it might take, the
nearest to the user's own first, and keeps the first that it does not refuse.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import IDENTIFYING, Schema
from lsss_dask.errors import InputError
from lsss_dask.models import picking
from lsss_dask.models.feed import Feed, FrameFeed, MatrixFeed, Text, frame_of
from lsss_dask.models.parts import BOOSTERS, library_of, parts_of, settings_of
from lsss_dask.names import listing

Result = TypeVar("Result")

_KNOWN = frozenset({"sklearn", "imblearn", *BOOSTERS})


def is_refusal(error: Exception) -> bool:
    """Whether a model objects to its input or its settings, as opposed to failing by mishap."""
    library = type(error).__module__.lstrip("_").partition(".")[0]
    plain = isinstance(error, ValueError | TypeError | LookupError | AttributeError)
    return not isinstance(error, InputError) and (plain or library in (*BOOSTERS, "pandas"))


def with_first_feed(
    model: Any, prefit: bool, schema: Schema, rows: Rows, attempt: Callable[[Feed], Result]
) -> Result:
    """`attempt(feed)`, for the first feed of `rows` that the model takes."""
    if not _wants_frame(model, prefit, schema):
        return attempt(MatrixFeed(schema))
    table = _Table(model, prefit, schema, frame_of(rows, schema))
    picks, texts, errors = table.picks(), table.texts(), []
    while texts:
        try:
            return attempt(table.feed(texts[0], picks) if texts[0] else MatrixFeed(schema))
        except Exception as error:
            if not is_refusal(error):
                raise
            if missed := picking.named_in(error, table.left_out) - picks:
                picks |= missed
            else:
                errors.append(error)
                texts.pop(0)
    first, last = (str(error).strip().partition("\n")[0] for error in (errors[0], errors[-1]))
    if first == last:
        raise errors[0]
    raise ValueError(f"{first}; and with numbers in place of text: {last}") from errors[0]


def _wants_frame(model: Any, prefit: bool, schema: Schema) -> bool:
    if schema.feature_names is None or schema.sparse:
        return False
    if prefit:
        is_opaque = picking.reads_text(model) or not hasattr(model, "n_features_in_")
        return bool(picking.fitted_names(model) or (schema.frame and is_opaque))
    takes_categories = schema.categories and _takes_categories(model)
    return bool(schema.frame or takes_categories or picking.reads_text(model))


def _takes_categories(model: Any) -> bool:
    return any(
        library_of(part) in BOOSTERS or settings_of(part).get("categorical_features") is not None
        for part in parts_of(model)
    )


@dataclass(frozen=True)
class _Table:
    """The training rows' frame, and a model that is to be fed from it."""

    model: Any
    prefit: bool
    schema: Schema
    frame: Any

    @property
    def names(self) -> dict[Any, str]:
        """Each column's name in the schema, by its label in the frame."""
        names = self.schema.frame or self.schema.feature_names or ()
        return dict(zip(self.frame.columns, names, strict=True))

    @property
    def left_out(self) -> list[Any]:
        return [label for label, name in self.names.items() if name in self.schema.left_out]

    @property
    def libraries(self) -> frozenset[str]:
        return frozenset(map(library_of, parts_of(self.model)))

    def texts(self) -> list[Text | None]:
        """The forms to try. None is a matrix, for code that was written for arrays."""
        is_foreign, reads = not self.libraries <= _KNOWN, picking.reads_text(self.model)
        offered: dict[Text | None, bool] = {
            "own": reads or is_foreign or self.prefit,
            "categories": _takes_categories(self.model) or is_foreign,
            "codes": not self.prefit,  # which a prefit model has never seen
            None: not picking.fitted_names(self.model) if self.prefit else not reads,
        }
        return [text for text, suits in offered.items() if suits]

    def picks(self) -> set[Any]:
        if not self.left_out or self.prefit:
            return set()
        why = self.schema.left_out
        identifiers = [label for label, n in self.names.items() if why.get(n) in IDENTIFYING]
        return picking.picked(self.model, self.frame, identifiers)

    def feed(self, text: Text, picks: Collection[Any]) -> FrameFeed:
        columns, blanks = self._columns(picks)
        numbers, categories, places = {}, {}, self._places()
        for label, name in self.names.items():
            if label not in columns or label in blanks:
                continue
            kind, own = self.frame[label].dtype, places.get(name, [])
            is_declared = kind.name == "category"
            is_coded = len(own) == 1 and own[0] in self.schema.categories
            is_number = (kind.categories.dtype if is_declared else kind).kind in "biuf"
            if text == "categories" and is_coded:
                categories[label] = self._categories(self.frame[label], own[0])
            elif text != "own" and own and not (is_number and is_declared == is_coded):
                numbers[label] = own
            elif is_declared and text != "codes":
                categories[label] = kind
        known = self._categories_of_xgboost()
        keeps_new = self.prefit if text == "categories" else "xgboost" not in self.libraries
        return FrameFeed(
            self.schema, text, columns, blanks, numbers, categories | known,
            (keeps_new or self.prefit) and not known, self.libraries,
        )  # fmt: skip

    def _columns(self, picks: Collection[Any]) -> tuple[tuple[Any, ...], frozenset[Any]]:
        if self.prefit and (fitted := picking.fitted_names(self.model)):
            return self._columns_named(fitted), frozenset()
        unwanted = frozenset(self.left_out) - set(picks)
        if unwanted and picking.counts_columns(self.model):
            return tuple(self.frame.columns), unwanted
        return tuple(label for label in self.frame.columns if label not in unwanted), frozenset()

    def _columns_named(self, fitted: Sequence[str]) -> tuple[Any, ...]:
        """LightGBM writes a space as "_". A ColumnTransformer can do without what it dropped."""
        labels = {name.replace(" ", "_"): label for label, name in self.names.items()}
        labels |= {name: label for label, name in self.names.items()}
        lacking = [name for name in fitted if name not in labels]
        if lacking and not picking.reads_text(self.model):
            raise ValueError(f"it was fitted on columns that the data lacks: {listing(lacking)}")
        return tuple(labels[name] for name in fitted if name in labels)

    def _places(self) -> dict[str, list[int]]:
        """Where each column is among our features. A list column "v" is v[0], v[1] and so on."""
        places: dict[str, list[int]] = {}
        whole = set(self.names.values())
        for place, name in enumerate(self.schema.feature_names or ()):
            places.setdefault(name if name in whole else name.rpartition("[")[0], []).append(place)
        return places

    def _categories(self, column: Any, place: int) -> Any:
        """Those of the whole job, so that every fold and block has the same."""
        import pandas as pd

        kind = column.astype("category").dtype
        if column.dtype.name == "category" or kind.categories.inferred_type != "string":
            return kind
        return pd.CategoricalDtype(sorted({*kind.categories, *self.schema.categories[place]}))

    def _categories_of_xgboost(self) -> dict[str, Any]:
        """Once fitted, it refuses a category that it was not shown."""
        import pandas as pd

        if not (self.prefit and hasattr(self.model, "get_booster")):
            return {}
        booster = self.model.get_booster()
        if not hasattr(booster, "get_categories") or "c" not in (booster.feature_types or ()):
            return {}
        stored = booster.get_categories(export_to_arrow=True).to_arrow()
        return {n: pd.CategoricalDtype(pd.Index(v.to_pandas())) for n, v in stored if v is not None}
