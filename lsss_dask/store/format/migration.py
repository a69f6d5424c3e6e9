"""Turns what format 1 stored into format 2. It sees plain JSON values, and no class of ours.

A field that format 2 added with a default needs nothing here.
"""

from typing import Any, TypeAlias

Plain: TypeAlias = dict[str, Any]

_ROW_ARRAYS = ("mask", "scores", "weights", "codes", "spuriousness", "order", "source")


def upgraded_members(members: tuple[str, ...], n_summary_arrays: int) -> tuple[str, ...]:
    """Format 1 listed only the top of the group."""
    folders = [member for member in members if member.startswith("source_")]
    inner = [f"{folder}/{name}" for folder in folders for name in _ROW_ARRAYS]
    return (*members, *inner, *(f"summary/{number}" for number in range(n_summary_arrays)))


def upgraded_summary(kind: str, summary: Plain) -> Plain:
    """Its arrays keep their names, which are numbers."""
    return {"select": _selection, "clip": _clipping}[kind](summary)


def upgraded_description(description: Plain) -> Plain:
    """That of an ingested or exported store."""
    return description | {
        "origin": _origin(description["origin"]),
        "schema": _schema(description["schema"]),
    }


def _selection(summary: Plain) -> Plain:
    return summary | {"sources": list(map(_source, summary["sources"]))}


def _source(source: Plain) -> Plain:
    origins = {name: _origin(source[name]) for name in ("target_origin", "source_origin")}
    return source | origins | {"auto": source["auto"] and _auto(source["auto"])}


def _auto(outcome: Plain) -> Plain:
    estimates = {name: _estimates(outcome[name]) for name in ("estimates", "together")}
    # Two sets of rows had names of their own, and `choice` still describes them.
    rows = outcome["rows"] if outcome["rows"] in ("none", "all") else "some"
    return outcome | estimates | {"rows": rows}


def _estimates(estimates: Plain | None) -> Plain | None:
    return estimates and {name: _estimate(**each) for name, each in estimates.items()}


def _estimate(auc: float, **errors_and_gain: float) -> Plain:
    return {"metric": "auc", "value": auc, **errors_and_gain}


def _clipping(summary: Plain) -> Plain:
    settings = summary["settings"]
    # Any true value was stored as it had been given.
    switches = {name: bool(settings[name]) for name in ("one_by_one", "ignore_labels")}
    origins = list(map(_origin, summary["origins"]))
    return summary | {
        "settings": settings | switches,
        "origins": origins,
        "schema": _schema(summary["schema"]),
    }


def _schema(schema: Plain) -> Plain:
    """A DataFrame's types were kept, and nothing reads them now."""
    return {name: value for name, value in schema.items() if name != "dtypes"}


def _origin(origin: Plain | None) -> Plain | None:
    return origin and origin | {"format": 1}
