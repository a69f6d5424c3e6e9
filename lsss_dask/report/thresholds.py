"""The table from which a user chooses a threshold."""

from collections.abc import Sequence

from lsss_dask.report.content import Table
from lsss_dask.tasks.thresholds import OperatingPoint


def tables(points: Sequence[OperatingPoint], classes: Sequence[object]) -> list[Table]:
    """Return the table for the second of two classes, or none if there are no points."""
    if not points:
        return []
    caption = (
        f"A row is flagged when its probability of {classes[1]!r} is at least the threshold. "
        "Precision is the share of flagged rows that are of that class, and recall the share of "
        "that class that is flagged. Apply one with predict --threshold."
    )
    rows = [
        [f"{p.threshold:.12g}", f"{p.flagged:.1%}", f"{p.precision:.1%}", f"{p.recall:.1%}"]
        for p in points
    ]
    header = ["threshold", "flagged", "precision", "recall"]
    return [Table("Choosing a threshold", caption, header, rows)]
