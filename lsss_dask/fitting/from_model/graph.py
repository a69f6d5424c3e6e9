"""The graph of `fit` from an earlier model: the last steps of the usual one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.errors import InputError
from lsss_dask.explain.leaks import leaks
from lsss_dask.fitting import graph as steps
from lsss_dask.fitting.graph import Fields
from lsss_dask.fitting.ranges import Ranges
from lsss_dask.fitting.result import Model
from lsss_dask.fitting.seen_rows import KeptSource
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import LearntSources
from lsss_dask.models.transfer import SourceModel
from lsss_dask.report.words import counted
from lsss_dask.settings import Settings

_FEWEST_FOR_RANGES = 20  # target rows: fewer say little of what is usual, and much of themselves
_FEWEST_NEW, _LEAST_SHARE_NEW = 20, 0.25  # rows that are worth adapting to by themselves


def build(given: TransferInputs, settings: Settings, estimator: Any, earlier: Model) -> Plan[Model]:
    graph, seed = Graph(), settings.seed
    n_given = len(given.target)
    given, kept, source = _without_leakage(given, earlier)
    learnt, classes = graph.constant(LearntSources(source, (), "")), earlier.predictor.classes
    of_model, *fields = steps.add_target_model(graph, given, learnt, None, estimator, seed, classes)
    known = steps.described(given, settings, 0)
    known |= {
        "source_model": kept.model,
        "seen_rows": kept.seen,
        "site_names": earlier.site_names,
        "n_sampled": source.n_rows if source else 0,
        "more_rows_would_help": False,
        "leaks": leaks([given.target], given.terms),
        "warnings": given.warnings,
        "notes": (*known["notes"], *_notes(n_given, earlier, source)),
        "settings": f"seed={seed}, metric={settings.metric}",
    }
    of_model = graph.add(steps.STAGE, _with_ranges, of_model, earlier.predictor.ranges)
    return steps.finish(graph, [of_model, *fields, graph.constant(known)], given.output, ())


def _without_leakage(
    given: TransferInputs, earlier: Model
) -> tuple[TransferInputs, KeptSource, SourceModel | None]:
    """Return the inputs, the source to store, and one to adapt that saw none of the target.

    A source model that had seen target rows would be trusted too much, and give too good a score
    and too narrow intervals. So those rows may be dropped, or the model to adapt may be None.
    """
    assert earlier.source_model
    assert earlier.seen_rows
    schema = given.target_data.schema
    whole = KeptSource(earlier.source_model, earlier.seen_rows)
    # Features that were learnt from labels have seen every fold.
    choices = [whole, *(() if schema.learnt else earlier.fold_sources)]
    shares, marks = zip(*(each.seen.among(given.target, schema) for each in choices), strict=True)
    if 0 in shares:
        kept = choices[shares.index(0)]
        return given, kept, kept.model
    new = ~marks[0]
    seen = f"The earlier model has learnt from about {shares[0]:.0%} of the target's rows"
    if whole.seen.subjects:
        seen += " or subjects (if each site numbers its own subjects, add the site to their names)"
    if new.sum() >= _FEWEST_NEW or new.mean() >= _LEAST_SHARE_NEW:
        source, used = whole.model, f"the {counted(int(new.sum()), 'row')} that it surely has not"
        given = replace(given, target=given.target[new])
    elif schema.learnt:
        raise InputError(f"{seen}, and so have its features of text; fit from the sources' rows")
    else:
        source, used = None, "the target, and not the earlier model"
    warning = (
        f"{seen}, which would make a score too good. So this one uses only {used}. For a better "
        "model, fit from the sources' rows."
    )
    return replace(given, warnings=(*given.warnings, warning)), whole, source


def _notes(n_given: int, earlier: Model, source: SourceModel | None) -> Iterator[str]:
    if source and source is not earlier.source_model:
        yield (
            "The earlier model has learnt from the target's rows, so this one starts from its "
            "source model that left their site out."
        )
    if n_given < earlier.n_target:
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
