"""Names and numbers, made fit for the little room that a picture has."""

import unicodedata
from collections.abc import Sequence
from dataclasses import fields
from itertools import takewhile
from typing import Any

#: The kinds of difference, for a title or a table.
KINDS = {
    "units": "other units",
    "offset": "an offset",
    "placeholder": "stands for missing",
    "missing": "missing values",
    "categories": "other categories",
    "shift": "other values",
    "relation": "other labels",
    "label": "other balance",
}
_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def without_folder(names: Sequence[str]) -> list[str]:
    """Absolute paths and URLs, less the folder that they all share. Other names stay."""
    levels = zip(*(name.rstrip("/").split("/")[:-1] for name in names), strict=False)
    folder = "/".join(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))
    if not (folder.startswith("/") or "://" in folder):
        return list(names)
    return [name.removeprefix(f"{folder}/") for name in names]


def visible(text: str) -> str:
    """Escape control characters, which would break an SVG or reorder the text around them."""
    return "".join(ascii(c)[1:-1] if _is_control(c) else c for c in text)


def _is_control(character: str) -> bool:
    reorders = unicodedata.bidirectional(character)[:2] in ("LR", "RL", "PD", "FS")
    return reorders or unicodedata.category(character) in ("Cc", "Cs", "Cn")


def shortened(name: object, width: int = 20) -> str:
    """Shorten a name to about `width` letters. Both ends stay, as either may tell names apart."""
    text = visible(str(name))
    breadth = sum(map(_breadth, text))
    if breadth <= width + 1:
        return text
    width = int(width * len(text) / breadth)
    head = (width - 1) // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def _breadth(character: str) -> float:
    if unicodedata.east_asian_width(character) in ("W", "F"):
        return 1.8
    return 1.3 if character.isupper() else 1


def compact(count: float, full_below: int = 100_000) -> str:
    """Format a count in full while it is small, and then like 123k or 4.56M."""
    if count < full_below:
        return f"{count:,.0f}"
    rounded = float(f"{count:.3g}")
    size, unit = next(each for each in _UNITS if rounded >= each[0])
    return f"{rounded / size:g}{unit}"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def share(part: int, whole: int) -> str:
    """A percentage that never rounds to all or nothing."""
    if 0 < part < whole and not 0.001 <= part / whole <= 0.999:
        return "under 0.1%" if 2 * part < whole else "over 99.9%"
    return f"{part / max(whole, 1):.1%}"


def settings_text(settings: Any) -> str:
    values = ((each.name, getattr(settings, each.name)) for each in fields(settings))
    return ", ".join(f"{name}={v}" for name, v in values if v is not None and v is not False)
