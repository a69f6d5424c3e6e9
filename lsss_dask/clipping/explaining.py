"""How each source differs from the others, and where its removed rows are, from the sample."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lsss_dask.arrays import Bools, Ints, rows_by_value
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.summary import shown_names
from lsss_dask.data.rows import Rows
from lsss_dask.explain.differences import differences_of_each
from lsss_dask.explain.findings import Difference, Leak, Rule
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.rules import rules
from lsss_dask.explain.terms import Terms

_MOST_DESCRIBED = 20  # sources whose removed rows get rules: those that lose the most


def differences_in(sample: ScoredSample, label: str | None) -> Sequence[tuple[Difference, ...]]:
    references, rows = sample.references, _as_given(sample)
    by_source = [
        rows[references.uniform(own)] for own in rows_by_value(references.sources).values()
    ]
    names = shown_names(sample.names, references.sizes.sum(axis=1), sample.request.grouped)
    return differences_of_each(None, by_source, _terms(sample, label), names=names)


def leaks_in(sample: ScoredSample, label: str | None) -> tuple[Leak, ...]:
    everyone = sample.references.uniform(np.arange(len(sample.rows)))
    return leaks([_as_given(sample)[everyone]], _terms(sample, label))


def rules_for(
    sample: ScoredSample, removed: Bools, label: str | None
) -> Sequence[tuple[Rule, ...]]:
    """Return for each source short rules that describe its `removed` references."""
    references, rows, terms = sample.references, _as_given(sample), _terms(sample, label)
    weights, n_sources = references.weights, len(sample.names)
    losses = np.bincount(references.sources, weights * removed)
    described = np.argsort(-losses, kind="stable")[:_MOST_DESCRIBED]
    describe = partial(rules, terms=terms, fate="removed", n_sources=n_sources)
    return [
        describe(rows[own], removed[own], scale=weights[own]) if source in described else ()
        for source, own in rows_by_value(references.sources).items()
    ]


def conditions_for(sample: ScoredSample, own: Ints, inside: Bools) -> tuple[str, ...]:
    """Return conditions on the features alone that describe some of one source's references."""
    rows, terms = replace(_as_given(sample)[own], y=None), _terms(sample, None)
    return tuple(rule.condition for rule in rules(rows, inside, terms))


def _as_given(sample: ScoredSample) -> Rows:
    rows = sample.rows
    return Rows(rows.X, rows.y).assign(subject=rows.extra.get("subject"))


def _terms(sample: ScoredSample, label: str | None) -> Terms:
    classes = sample.strata if sample.task and sample.task.n_classes else None
    return Terms(sample.request.schema, classes, label)
