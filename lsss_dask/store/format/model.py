"""The summaries of outputs of kinds `fit` and `predict`."""

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.store.format import Stored
from lsss_dask.store.format.inputs import Schema
from lsss_dask.store.format.selection import Estimates, Selection


class Trees(Stored):
    """Nodes, tree after tree. A row goes right if it is above the threshold or not in the set."""

    n_features: int
    roots: Ints
    left: Ints  # -1 at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    missing_right: Bools
    category_set: Ints  # a row of `categories`, or -1
    categories: Bools  # by (set, code)
    weight: Floats
    gain: Floats
    values: Floats  # by (leaf, output)


class Layer(Stored):
    weights: Floats  # by (input, unit)
    bias: Floats


class Features(Stored):
    columns: Ints
    centre: Floats
    scale: Floats
    bend: Floats
    codes: Floats
    sparse: bool
    layers: tuple[Layer, ...]


class LinearMap(Stored):
    features: Features
    weights: Floats  # by (feature, output)


class Margin(Stored):
    """The sum of its parts."""

    bias: Floats
    trees: tuple[Trees, ...]
    maps: tuple[LinearMap, ...]


class Forest(Stored):
    trees: Trees
    logistic: bool


class TargetModel(Stored):
    n_classes: int  # 0 for regression
    margin: Margin  # outputs beyond the model's own are further columns for a forest
    forests: tuple[tuple[float, Forest], ...]  # with their weights
    held_rows: Ints
    held_out: Floats
    errors: Floats  # from which intervals are made


class Ranges(Stored):
    """Of each column in the rows that the model learnt from."""

    low: Floats
    high: Floats
    far: Floats
    complete: Bools


class Predictor(Stored):
    model: TargetModel
    schema: Schema
    classes: tuple[bool | int | float | str, ...]
    ranges: Ranges | None
    missing: tuple[str, ...]


class Model(Stored):
    predictor: Predictor
    estimates: Estimates | None
    lead: tuple[float, float] | None  # over pooling, and its standard error
    estimator: str
    n_validated: int
    importances: tuple[tuple[str, float], ...]
    n_sampled: int
    more_rows_would_help: bool


class Fit(Stored):
    model: Model
    selection: Selection


class Predictions(Stored):
    to: str
    n_rows: int
    columns: tuple[str, ...]
    notes: tuple[str, ...]
