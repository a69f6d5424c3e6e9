"""Every stored value's place and type, which `layout.txt` pins for the current format."""

from msgspec import inspect

from lsss_dask.clipping.summary import ClipSummary
from lsss_dask.evaluation.summary import EvaluationSummary
from lsss_dask.fitting.summary import ModelSummary
from lsss_dask.prediction.result import Predictions
from lsss_dask.selection.summary import SelectRecord
from lsss_dask.store.description import Description
from lsss_dask.store.marker import Marker
from lsss_dask.store.migration import FORMAT

STORED = {
    "marker": Marker,
    "select": SelectRecord,
    "clip": ClipSummary,
    "fit": ModelSummary,
    "predict": Predictions,
    "evaluate": EvaluationSummary,
    "rows": Description,
}


def layout():
    """A line for each field of each stored class. A default is part of the format too."""
    classes = {}
    roots = [f"{kind}: {spelt(inspect.type_info(cls), classes)}" for kind, cls in STORED.items()]
    fields = [f"{cls.__name__}.{field}" for cls, own in classes.items() for field in own]
    return "\n".join([f"format {FORMAT}", *roots, *sorted(fields), ""])


def spelt(node, classes):
    """The name of a type. The fields of each class within it are added to `classes`."""
    match node:
        case inspect.StructType() | inspect.DataclassType() | inspect.NamedTupleType():
            if node.cls not in classes:
                own = classes[node.cls] = []
                own += [f"tag = {node.tag}"] if getattr(node, "tag", None) else []
                for field in node.fields:
                    default = "" if field.default is inspect.NODEFAULT else f" = {field.default!r}"
                    own.append(f"{field.name}: {spelt(field.type, classes)}{default}")
            return node.cls.__name__
        case inspect.UnionType():
            return " | ".join(spelt(each, classes) for each in node.types)
        case inspect.VarTupleType() | inspect.ListType():
            return f"[{spelt(node.item_type, classes)}, ...]"
        case inspect.TupleType():
            return f"[{', '.join(spelt(each, classes) for each in node.item_types)}]"
        case inspect.DictType():
            return f"{{{spelt(node.key_type, classes)}: {spelt(node.value_type, classes)}}}"
        case inspect.LiteralType():
            return " | ".join(map(repr, node.values))
        case inspect.CustomType():
            return "array"
    return type(node).__name__.removesuffix("Type").lower()
