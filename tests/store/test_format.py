"""The stored format against the classes that jobs work with.

When one of these fails, change the struct in `lsss_dask/store/format` too, as its rules allow.
"""

import pytest
from msgspec import inspect

from lsss_dask.clipping.summary import ClipSummary
from lsss_dask.fitting.summary import FitRecord
from lsss_dask.prediction.result import Predictions
from lsss_dask.selection.summary import SelectRecord
from lsss_dask.store.description import Description
from lsss_dask.store.format.kinds import STRUCTS

INTERNAL = {
    "select": SelectRecord,
    "clip": ClipSummary,
    "fit": FitRecord,
    "predict": Predictions,
    "rows": Description,
}


def leaves(node, way=""):
    """Each plain value's place and type."""
    match node:
        case inspect.StructType() | inspect.DataclassType() | inspect.NamedTupleType():
            inner = {f".{field.name}": field.type for field in node.fields}
        case inspect.VarTupleType():
            inner = {"[]": node.item_type}
        case inspect.TupleType():
            inner = {f"[{place}]": item for place, item in enumerate(node.item_types)}
        case inspect.DictType():
            inner = {"{key}": node.key_type, "{value}": node.value_type}
        case inspect.UnionType():
            return {leaf for each in node.types for leaf in leaves(each, way)}
        case _:
            return {f"{way}: {node}"}
    return {leaf for step, each in inner.items() for leaf in leaves(each, way + step)}


@pytest.mark.parametrize("kind", STRUCTS)
def test_no_class_has_drifted_from_the_format(kind):
    assert leaves(inspect.type_info(INTERNAL[kind])) == leaves(inspect.type_info(STRUCTS[kind]))
