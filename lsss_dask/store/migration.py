"""Turns what earlier formats stored into today's shape.

A step takes and returns plain dicts and lists, with NumPy arrays at the leaves. A field that was
dropped, or added with a default that suits old data, needs no step.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from lsss_dask.data.schema import Schema
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.store import records

FORMAT = 3

Tree: TypeAlias = dict[str, Any]

_ROW_ARRAYS = ("mask", "scores", "weights", "codes", "spuriousness", "order", "source")
#: The two notes in which format 1 listed values, however rare. Each group is a part that may stay.
_LISTING_NOTES = re.compile(
    r"""(Taken for other spellings, in (?:labels|groups|column (?:'.*?'|".*?"))): .*"""
    r"|(.* rows were kept unjudged, having too few of their kind to compare with): .*",
    re.DOTALL,
)


def upgraded(tree: Tree, kind: str, stored_format: int) -> Tree:
    """Today's tree for a job's summary, or for the description of a store of "rows"."""
    for number in range(stored_format, FORMAT):
        if step := _STEPS[number].get(kind):
            tree = step(tree)
    return tree


def is_model_with_selection(kind: str, stored_format: int) -> bool:
    """Whether an output is of a `fit` that also ran `select`, and kept its result."""
    return kind == "fit" and stored_format == 2


def upgraded_marker(marker: Tree, attributes: Tree) -> Tree:
    """The marker with all of its members: format 1 listed only the top of the group."""
    if marker.get("format") != 1:
        return marker
    members = marker.get("members", [])
    folders = [member for member in members if member.startswith("source_")]
    inner = [f"{folder}/{name}" for folder in folders for name in _ROW_ARRAYS]
    arrays = [f"summary/{number}" for number in range(attributes.get("n_summary_arrays", 0))]
    return marker | {"members": [*members, *inner, *arrays]}


def checksummed(arrays: Tree, stored_format: int) -> Tree:
    """The arrays of a summary that its checksum covers."""
    return arrays if stored_format >= 3 else {}


def without_listed_values(note: str) -> str:
    """A stored note as a report may show it."""
    return _LISTING_NOTES.sub(r"\1\2.", note)


def folder_listing(stored_format: int, fs: Any, root: str) -> tuple[list[str], str] | None:
    """A Parquet folder's parts, and the pattern of a partition's numbers; None if as today.

    Format 1 took every file with a Parquet suffix, sorted as text, and read `site=01` as 1.
    """
    if stored_format != 1:
        return None
    inside = sorted(path[len(root) :] for path in fs.find(root))
    suffix = r"(?i)\.(parquet|parq|pq)(\.(gz|bz2|xz|zst))?$"
    return [p for p in inside if re.search(suffix, p) and not re.search("/[._]", p)], "-?[0-9]{1,9}"


# From format 1 to format 2


def _selection_1(selection: Tree) -> Tree:
    return selection | {"sources": list(map(_source_1, selection["sources"]))}


def _source_1(source: Tree) -> Tree:
    origins = {name: _origin_1(source[name]) for name in ("target_origin", "source_origin")}
    return source | origins | {"auto": source["auto"] and _auto_1(source["auto"])}


def _auto_1(outcome: Tree) -> Tree:
    estimates = {name: _estimates_1(outcome[name]) for name in ("estimates", "together")}
    # Two sets of rows had names of their own, and `choice` still describes them.
    rows = outcome["rows"] if outcome["rows"] in ("none", "all") else "some"
    return outcome | estimates | {"rows": rows}


def _estimates_1(estimates: Tree | None) -> Tree | None:
    return estimates and {
        name: each | {"metric": "auc", "value": each["auc"]} for name, each in estimates.items()
    }


def _clipping_1(clipping: Tree) -> Tree:
    settings = clipping["settings"]
    # Any true value was stored as it had been given.
    switches = {name: bool(settings[name]) for name in ("one_by_one", "ignore_labels")}
    origins = list(map(_origin_1, clipping["origins"]))
    return clipping | {"settings": settings | switches, "origins": origins}


def _rows_1(description: Tree) -> Tree:
    return description | {"origin": _origin_1(description["origin"])}


def _origin_1(origin: Tree | None) -> Tree | None:
    return origin and origin | {"format": 1}


# From format 2 to format 3


def _selection_2(selection: Tree) -> Tree:
    """Add the columns that the job left out to those that its advice says not to train on."""
    if not ((names := selection.get("exported")) and selection.get("schema")):
        return selection
    others = [*selection["schema"]["left_out"], *names["others"]]
    return selection | {"exported": names | {"others": others}}


def _fit_2(fit: Tree) -> Tree:
    """The model's own summary, with what it took from the selection; and that selection."""
    model: Tree = fit["model"]
    selection = fit["selection"]
    sources, first = selection["sources"], selection["sources"][0]
    origin, estimates, predictor = first["target_origin"], model["estimates"], model["predictor"]
    usual_metric = "auc" if predictor["classes"] else "r2"
    is_a_file = origin and not selection["target_in_source"]
    encoder = Encoder.of(records.convert(predictor["schema"], Schema), predictor["missing"])
    encoder = replace(encoder, roles={**encoder.roles, "label": selection["label"] or "y"})
    return model | {
        "predictor": predictor | {"model": _target_model_2(predictor["model"]), "encoder": encoder},
        "label": selection["label"],
        "metric": estimates["chosen"]["metric"] if estimates else usual_metric,
        "target_name": origin["location"].rpartition("/")[2] if is_a_file else "the target",
        "n_target": first["n_target"],
        "pooling": "the sources pooled",
        "sources": _findings_2(sources, selection["grouped"]),
        "leaks": selection["leaks"],
        "notes": list(dict.fromkeys(note for source in sources for note in source["notes"])),
        "selection": _selection_2(selection),
    }


def _findings_2(sources: list[Tree], grouped: bool) -> list[Tree]:
    """Return each source's findings, with small groups numbered: their names are rare values."""
    return [
        source
        | {"n_rows": source["n_source"]}
        | ({"name": f"small source {number}"} if grouped and source["n_source"] < 20 else {})
        for number, source in enumerate(sources, 1)
    ]


def _target_model_2(model: Tree) -> Tree:
    n_classes, errors = model["n_classes"], model["errors"]
    likelihood = {"type": "Classes", "n_classes": n_classes} if n_classes else {"type": "Numbers"}
    return {
        "likelihood": likelihood,
        "margin": model["margin"],
        "forests": [[w, forest | {"likelihood": likelihood}] for w, forest in model["forests"]],
        "average": model["held_out"].mean(axis=0),
        "dispersion": 1.0 if n_classes else float(np.mean(errors**2)),
        "intervals": None if n_classes else {"scores": errors, "coefficients": np.zeros((3, 2))},
    }


#: By the format that a step starts from, and the kind of thing stored.
_STEPS: dict[int, dict[str, Callable[[Tree], Tree]]] = {
    1: {"select": _selection_1, "clip": _clipping_1, "rows": _rows_1},
    2: {"fit": _fit_2, "select": _selection_2},
}
