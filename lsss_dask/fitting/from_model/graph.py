"""The graph of `fit` from an earlier model: the last steps of the usual one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.explain.leaks import leaks
from lsss_dask.fitting import graph as steps
from lsss_dask.fitting.graph import Fields
from lsss_dask.fitting.ranges import Ranges
from lsss_dask.fitting.result import Model
from lsss_dask.fitting.seen_rows import KeptSource
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import LearntSources
from lsss_dask.settings import Settings

_FEWEST_FOR_RANGES = 20  # target rows: fewer say little of what is usual, and much of themselves


def build(given: TransferInputs, settings: Settings, estimator: Any, earlier: Model) -> Plan[Model]:
    graph, seed = Graph(), settings.seed
    kept, seen_share = _least_seen(given, earlier)
    learnt, classes = graph.constant(LearntSources(kept.model, (), "")), earlier.predictor.classes
    of_model, *fields = steps.add_target_model(graph, given, learnt, None, estimator, seed, classes)
    has_seen_text = kept.model is not earlier.source_model and bool(given.encoder.schema.learnt)
    known = steps.described(given, settings, 0)
    known |= {
        "source_model": kept.model,
        "seen_rows": kept.seen,
        "site_names": earlier.site_names,
        "n_sampled": kept.model.n_rows,
        "more_rows_would_help": False,
        "leaks": leaks([given.target], given.terms),
        "warnings": (*given.warnings, *_warnings(seen_share, has_seen_text)),
        "notes": (*known["notes"], *_notes(given, earlier, kept)),
        "settings": f"seed={seed}, metric={settings.metric}",
    }
    of_model = graph.add(steps.STAGE, _with_ranges, of_model, earlier.predictor.ranges)
    return steps.finish(graph, [of_model, *fields, graph.constant(known)], given.output, ())


def _least_seen(given: TransferInputs, earlier: Model) -> tuple[KeptSource, float]:
    """Return the first source model that saw the fewest of the target's rows, and their share."""
    assert earlier.source_model
    assert earlier.seen_rows
    kept = [KeptSource(earlier.source_model, earlier.seen_rows), *earlier.fold_sources]
    shares = [each.seen.share_of(given.target.X, given.encoder.schema) for each in kept]
    return kept[int(np.argmin(shares))], min(shares)


def _warnings(seen_share: float, has_seen_text: bool) -> Iterator[str]:
    if seen_share:
        yield (
            f"The earlier model has learnt from about {seen_share:.0%} of the target's rows, "
            "so the score below is too good and intervals are too narrow. Fit from the sources' "
            "rows, which leaves those out."
        )
    elif has_seen_text:
        yield (
            "The earlier model's features of text were learnt from the target's rows too, so the "
            "score below may be too good. Fit from the sources' rows to be sure."
        )


def _notes(given: TransferInputs, earlier: Model, kept: KeptSource) -> Iterator[str]:
    if kept.model is not earlier.source_model:
        yield (
            "The earlier model has learnt from the target's rows, so this one starts from its "
            "source model that left their site out."
        )
    if len(given.target) < earlier.n_target:
        yield (
            f"The {earlier.n_target:,} rows of the earlier model's own target are not in this one. "
            "If they are of the same site, give them too."
        )


def _with_ranges(fields: Fields, known: Ranges | None) -> Fields:
    """The target's own ranges, widened to those of the rows that the earlier model learnt from."""
    predictor = fields["predictor"]
    own: Ranges | None = predictor.ranges
    if known and own:
        has_many = own.marginals and own.marginals.n_rows >= _FEWEST_FOR_RANGES
        widens = np.isfinite(own.far) & bool(has_many)
        widens[list(predictor.schema.categories)] = True
        low = np.fmin(known.low, np.where(widens, own.low, np.nan))
        high = np.fmax(known.high, np.where(widens, own.high, np.nan))
        known = replace(own if has_many else known, low=low, high=high, far=known.far)
    return fields | {"predictor": replace(predictor, ranges=known)}
